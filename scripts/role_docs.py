"""Write the files that repeat what the roles and modules declare.

They are each role's README.md, defaults/main.yml and meta/main.yml, the table of roles in the
Ansible guide, the action group in meta/runtime.yml, and the files that the roles copy.
"""

import json
import re
from pathlib import Path
from typing import TypedDict, cast

import yaml
from wslcuda.target.nvidia import driver, pins, toolkit_state

ROOT = Path(__file__).resolve().parents[1]
ROLES = ROOT / "roles"
_YAML_HEAD = "---\n# Generated from meta/argument_specs.yml by ./run docs.\n"
_PLATFORMS = {"Debian": ["bullseye", "bookworm", "trixie"], "Ubuntu": ["all"]}


class Option(TypedDict, total=False):
    description: str
    type: str
    elements: str
    choices: list[str]
    required: bool
    default: object


class Spec(TypedDict):
    short_description: str
    description: list[str]
    options: dict[str, Option]


class Task(TypedDict):
    name: str
    tags: list[str]


class _IndentingDumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def build_files(role: Path) -> dict[Path, str]:
    """Return the text of each generated file of a role."""
    spec = _read_spec(role)
    files = {
        role / "README.md": _format_page(role, spec),
        role / "meta/main.yml": _format_meta(spec),
    }
    defaults = {
        name: option["default"] for name, option in spec["options"].items() if "default" in option
    }
    if defaults:
        files[role / "defaults/main.yml"] = _format_yaml(defaults)
    return files


def build_shared_files() -> dict[Path, str]:
    """Return the text of each file that lists all roles or modules, with that list renewed."""
    guide, runtime = ROOT / "docs/guides/ansible.md", ROOT / "meta/runtime.yml"
    rows = [
        f"| [{role.name}](../../roles/{role.name}/README.md) "
        f"| {_read_spec(role)['short_description']} | {_format_tags(role)} |\n"
        for role in sorted(ROLES.iterdir())
    ]
    modules = [
        f"    - {path.stem}\n"
        for path in sorted(ROOT.glob("plugins/modules/*.py"))
        if "common.network" in path.read_text()
    ]
    return {
        guide: _replace_lines(guide, "| Role | Does | Tags |\n|---|---|---|\n", rows),
        runtime: _replace_lines(runtime, "  downloading:\n", modules),
    }


def build_copied_files() -> dict[Path, str]:
    """Return the files that the roles copy. A plan and `undo` know them by the same texts."""
    texts = {
        "cuda_repo/files/cuda-repository-pin-600": pins.PRIORITY_TEXT,
        "cuda_toolkit/files/wslcuda.sh": toolkit_state.PROFILE_TEXT,
        "driver/files/wslcuda-nouveau.conf": driver.NOUVEAU_TEXT,
    }
    for name, text in pins.list_driver_pins().items():
        texts["cuda_repo/files/driver-pins/" + name] = text
    return {ROLES / name: text for name, text in texts.items()}


def _replace_lines(path: Path, head: str, lines: list[str]) -> str:
    """Return a file's text with new lines between `head` and the next blank line."""
    before, after = path.read_text().split(head)
    return before + head + "".join(lines) + re.sub(r"\A(.+\n)*", "", after)


def _read_spec(role: Path) -> Spec:
    specs = yaml.safe_load((role / "meta/argument_specs.yml").read_text())
    return cast(Spec, specs["argument_specs"]["main"])


def _read_tasks(role: Path) -> list[Task]:
    return cast(list[Task], yaml.safe_load((role / "tasks/main.yml").read_text()))


def _format_tags(role: Path) -> str:
    tags = dict.fromkeys(tag for task in _read_tasks(role) for tag in task["tags"])
    return ", ".join(f"`{tag}`" for tag in tags)


def _format_yaml(document: object) -> str:
    return _YAML_HEAD + yaml.dump(document, Dumper=_IndentingDumper, sort_keys=False, width=120)


def _format_meta(spec: Spec) -> str:
    galaxy = yaml.safe_load((ROOT / "galaxy.yml").read_text())
    runtime = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())
    info = {
        "author": galaxy["authors"][0],
        "description": spec["short_description"],
        "license": galaxy["license"][0],
        "min_ansible_version": runtime["requires_ansible"].removeprefix(">="),
        "platforms": [{"name": name, "versions": names} for name, names in _PLATFORMS.items()],
    }
    return _format_yaml({"galaxy_info": info, "dependencies": []})


def _format_page(role: Path, spec: Spec) -> str:
    tasks = _read_tasks(role)
    rows = [_format_row(name, option) for name, option in spec["options"].items()]
    head = ["| Variable | Type | Default | Meaning |", "|---|---|---|---|"]
    paragraphs = [
        "<!-- Generated from meta/argument_specs.yml and tasks/main.yml by ./run docs. -->",
        f"# wslcuda.gpu.{role.name}",
        spec["short_description"] + ".",
        *spec["description"],
        "## Steps",
        "\n".join(f"{number}. {task['name']}." for number, task in enumerate(tasks, 1)),
        f"Tags: {_format_tags(role)}.",
        "## Variables",
        "\n".join([*head, *rows]) if rows else "It has none.",
        "[The Ansible guide](../../docs/guides/ansible.md) shows how to use it.",
    ]
    return "\n\n".join(paragraphs) + "\n"


def _format_row(name: str, option: Option) -> str:
    kind = " or ".join(f"`{choice}`" for choice in option.get("choices", [])) or option["type"]
    if "elements" in option:
        kind += f" of {option['elements']}"
    default = ""
    if option.get("required"):
        default = "required"
    elif "default" in option:
        default = f"`{json.dumps(option['default'])}`"
    meaning = option["description"].replace("|", "\\|")
    return f"| `{name}` | {kind} | {default} | {meaning} |"


def main() -> None:
    for files in [
        build_shared_files(),
        build_copied_files(),
        *map(build_files, sorted(ROLES.iterdir())),
    ]:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


if __name__ == "__main__":
    main()
