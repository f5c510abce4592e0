"""Write wslcuda/settings/keywords.py, the library's typed keywords, from the settings."""

from collections.abc import Callable
from pathlib import Path

from wslcuda.settings import locations, values
from wslcuda.settings.request import SETTINGS, Setting, list_settings

FILE = Path(__file__).resolve().parents[1] / "wslcuda/settings/keywords.py"
_HEAD = '''\
# Generated from request.py by ./run docs.
"""The settings as the library's keywords, typed so that an editor completes and checks them.

Import this under TYPE_CHECKING only, and annotate with `**settings: "Unpack[Settings]"`.
None means not given.
"""

from collections.abc import Sequence
from datetime import date
from os import PathLike
from typing import Literal, TypedDict

_Path = str | PathLike[str]
# A version that could end in a zero, such as 3.10, cannot be a float.
_Version = str | int
_Series = str | int | float
'''
_BY_READER: dict[Callable[[object], object], str] = {
    values.parse_cuda_list: "_Series",
    values.parse_torch: "_Version",
    values.parse_driver: "_Version",
    values.parse_driver_branch: "_Version",
    values.parse_cudnn: "_Version",
    values.parse_day: "str | date",
    values.parse_count: "int",
    values.parse_count_from_zero: "int",
    locations.parse_conda: "_Path",
}


def render() -> str:
    up, pick, doctor = (set(list_settings(verb)) for verb in ("up", "pick", "doctor"))
    every, use = up & pick & doctor, up - {"cuda"}
    classes = {
        "_ForEveryVerb(TypedDict": ("", every),
        "_ForUseAndPick(_ForEveryVerb": ("", use & pick - every),
        "UseSettings(_ForUseAndPick": ("`use`, whose `cuda` is its own", use - pick),
        "Settings(UseSettings": ("`up`, `plan` and the other verbs", {"cuda"}),
        "PickSettings(_ForUseAndPick": ("`pick`", pick - use),
        "DoctorSettings(_ForEveryVerb": ("`doctor` and `verify`", doctor - every),
    }
    text = _HEAD
    for head, (verbs, names) in classes.items():
        text += f"\n\nclass {head}, total=False):\n"
        text += f'    """The keywords of {verbs}."""\n\n' if verbs else ""
        text += "".join(
            _format_line(name, _format_type(setting) + " | None")
            for name, setting in SETTINGS.items()
            if name in names
        )
    return text


def _format_line(name: str, kind: str) -> str:
    line = f"    {name}: {kind}\n"
    return (
        line if len(line) <= 101 else f"    {name}: (\n        {kind}\n    )\n"
    )  # As ruff has it.


def _format_type(setting: Setting) -> str:
    if not setting.metavar:
        return "bool"
    if isinstance(setting.read, values.OneOf):
        return "Literal[" + ", ".join(f'"{word}"' for word in setting.read.list_spellings()) + "]"
    is_path = any(word in setting.metavar for word in ("PATH", "FILE", "DIR", "INVENTORY"))
    kind = _BY_READER.get(setting.read, "_Path" if is_path else "str")
    kind += f" | Sequence[{kind}]" if setting.repeats else ""
    return "bool | " + kind if setting.bare else kind


if __name__ == "__main__":
    FILE.write_text(render())
