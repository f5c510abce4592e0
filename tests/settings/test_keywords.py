"""The library takes what its keywords' types allow, and names a keyword in an error."""

import os
import subprocess
import sys
import typing
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import pytest

import wslcuda
from wslcuda import UsageError
from wslcuda.settings import keywords
from wslcuda.settings.request import SETTINGS

BY_VERB = {
    "up": keywords.Settings,
    "pick": keywords.PickSettings,
    "doctor": keywords.DoctorSettings,
}
TYPES = {name: kind for typed in BY_VERB.values() for name, kind in typed.__annotations__.items()}
WHEEL = "/w/x-1-py3-none-any.whl"
URL = "https://a.invalid/x"
TEXTS = {
    **dict.fromkeys([name for name in SETTINGS if name.endswith("_mirror")], URL),
    "proxy": URL,
    "cuda": "11.7",
    "as_of": "2023-04-17",
    "torch": "2.0.1",
    "python": "3.10",
    "packages": "torch",
    "build_deps": "jpeg",
    "install_driver": "580",
    "driver": "551.61",
    "cudnn": "8",
    "wheel": WHEEL,
    "gpu": "sm_86",
    "distro": "debian:12",
    "arch": "arm64",
    "cuda_key": "A" * 40,
    "local_installer_sha256": "a" * 64,
    "bundle_sha256": "a" * 64,
    "addon_mirror": "none",
}
NUMBERS = {"cuda": 12, "torch": 2, "install_driver": 580, "driver": 551, "cudnn": 8}


def list_samples(name, kind):
    """List one value of each alternative of a keyword's type."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Literal:
        return list(parts)
    if origin is Sequence:
        return [[sample] for sample in list_samples(name, parts[0])]
    if origin is os.PathLike:
        return [Path(WHEEL)]
    if kind is date:
        return [date(2023, 4, 17)]
    if origin:
        return [sample for part in parts for sample in list_samples(name, part)]
    samples = {str: TEXTS.get(name, "x"), int: NUMBERS.get(name, 1), float: 11.7, bool: True}
    return [] if kind is type(None) else [samples[kind]]


@pytest.mark.parametrize("name", SETTINGS)
def test_a_setting_takes_whatever_its_type_allows(name):
    setting, samples = SETTINGS[name], list_samples(name, TYPES[name])
    for sample in samples:
        assert setting.read(sample) is not None
    assert any(isinstance(sample, list) for sample in samples) == setting.repeats
    assert any(sample is True for sample in samples) == bool(setting.bare or not setting.metavar)


def test_the_types_are_not_imported_at_run_time():
    code = (
        "import sys, wslcuda; [getattr(wslcuda, name) for name in wslcuda.__all__]; "
        "sys.exit('wslcuda.settings.keywords' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("settings", "for_library", "for_cli"),
    [
        ({"cuda": "--os"}, "`cuda`: '--os' is not", "--cuda: '--os' is not"),
        ({"no_sytem": True}, "`no_sytem` is not a setting. Did you", "--no-sytem is not a setting"),
        ({"with_": "six", "torch": "none"}, "`with_` needs", "--with needs"),
        (
            {"locked": True, "upgrade": True},
            "`locked` cannot go with `upgrade`. Try: wslcuda lock --upgrade",
            "--locked cannot go with --upgrade",
        ),
    ],
)
def test_an_error_names_the_keyword_and_keeps_the_flag_for_the_cli(settings, for_library, for_cli):
    with pytest.raises(UsageError) as caught:
        wslcuda.plan(**settings)
    assert str(caught.value).startswith(for_library)
    assert caught.value.error.message.startswith(for_cli)
