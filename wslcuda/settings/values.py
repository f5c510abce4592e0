"""Read each kind of value as people type it. A bad one raises ValueError with the reason."""

import os
import re
from pathlib import Path

from wslcuda.catalog import cuda as cuda_catalog
from wslcuda.catalog import distros, gpus
from wslcuda.target import Problem, numbers, repository, torch_checks

FORMATS = ("pip", "uv", "conda", "requirements", "pyproject", "dockerfile", "libtorch")


def _text(value: object) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"expected one value, not {type(value).__name__}")
    text = str(value).strip()
    if not text or not text.isprintable():
        raise ValueError("it is empty, or holds a character that cannot be printed")
    return text


def _matching(value: object, pattern: str, expected: str) -> re.Match[str]:
    text = _text(value)
    match = re.fullmatch(pattern, text, re.ASCII | re.IGNORECASE)
    if match is None:
        raise ValueError(f"{text!r} is not {expected}")
    return match


def cuda(value: object) -> str:
    pattern = r"([1-9]\d?)[.-](\d\d?)(?:\.\d+)?|cu([1-9]\d?)(\d)"
    match = _matching(value, pattern, "a CUDA version such as 11.7, 11-7 or cu117")
    return ".".join(filter(None, match.groups()))


def torch(value: object) -> str:
    _refuse_float(value)
    pattern = r"none|any|\d+\.\d+(\.\d+)?(\.dev\d{8})?(\+cu[1-9]\d\d?|\+cpu)?"
    return (
        _matching(value, pattern, "a version such as 1.13.1 or 1.13.1+cu117, or none")
        .group()
        .lower()
    )


def torch_series(version: str | None) -> str | None:
    """The CUDA series that a version such as 1.13.1+cu117 names."""
    variant = (version or "").partition("+")[2]
    return cuda_catalog.series_of(variant) if variant.startswith("cu") else None


def python(value: object) -> str:
    _refuse_float(value)
    if "/" in _text(value):
        return path(value)
    match = _matching(value, r"(3\.\d\d?)(?:\.\d+)?(t?)", "a version such as 3.10, or a path")
    return "".join(match.groups()).lower()


def _refuse_float(value: object) -> None:
    if isinstance(value, float):
        raise ValueError(f"write it in quotes: as a number, {value}0 and {value} are the same")


def path(value: object) -> str:
    text = _text(value)
    if ":" in text:
        raise ValueError(f"{text!r} has a colon, which PATH cannot hold; in WSL, C:\\ is /mnt/c/")
    if re.match(r"~[^/]", text):
        raise ValueError(f"{text!r}: only ~ and ~/ are understood, as the owner's home")
    return text


def anchored(text: str, folder: Path | None) -> str:
    """A relative path made absolute from `folder`. `~` is left for the target to expand."""
    if text.startswith(("~", "/")):
        return text
    if folder is None:
        raise ValueError(f"{text!r} must begin with / or ~")
    return os.path.normpath(folder.absolute() / text)


def user(value: object) -> str:
    return _matching(value, r"\w[\w.@-]*\$?", "a user name").group()


def purge(value: object) -> str:
    return _matching(value, "conflicts|all|none", "one of conflicts, all and none").group().lower()


def switch(value: object) -> bool:
    if isinstance(value, bool):
        return value
    match = _matching(value, "(1|true|yes|on)|0|false|no|off", "true or false")
    return bool(match.group(1))


def url(value: object) -> str:
    try:
        return repository.checked_mirror(_text(value))
    except Problem as problem:
        raise ValueError(problem.message) from None


def torch_mirror(value: object) -> str:
    return "pypi" if _text(value).lower() == "pypi" else url(value)


def fingerprint(value: object) -> str:
    try:
        return repository.checked_fingerprint(_text(value))
    except Problem as problem:
        raise ValueError(problem.message) from None


def gpu_names(value: object) -> tuple[str, ...]:
    given = value if isinstance(value, list | tuple) else _text(value).split(",")
    names = tuple(map(_text, given))
    for name in names:
        chips = gpus.capabilities(name)
        if not chips:
            near = gpus.similar_names(name)
            guess = f"did you mean {' or '.join(near)}? Else " if near else ""
            raise ValueError(
                f"{name!r} is not a known GPU; {guess}give its capability, such as sm_86"
            )
        # Kernels for the oldest chip also serve the others of its major.
        if len({numbers(each)[0] for each in chips}) > 1:
            choices = " or ".join(map(torch_checks.sm, chips))
            raise ValueError(f"{name!r} was sold with several chips; give {choices}")
    return names


def driver(value: object) -> str:
    _refuse_float(value)
    return _matching(value, r"\d{3}(\.\d+){0,2}", "a driver version such as 551.61").group()


def os_name(value: object) -> str:
    expected = "one of wsl2, linux, windows and macos"
    name = _matching(value, "wsl2?|linux|windows|macos", expected).group().lower()
    return "wsl2" if name == "wsl" else name


def distro(value: object) -> str:
    match = _matching(value, r"([a-z]+)[: -]?(\d+(?:\.\d+)?)", "a distro such as ubuntu:24.04")
    name = ":".join(match.groups()).lower()
    if name not in distros.known() and not name.startswith("macos:"):
        known = ", ".join(distros.known())
        raise ValueError(f"{name} is none of {known}; for any other, give --os linux alone")
    return name


def arch(value: object) -> str:
    match = _matching(value, "(x86[_-]64|amd64|x64)|aarch64|arm64|sbsa", "x86_64 or aarch64")
    return "x86_64" if match.group(1) else "aarch64"


def format_name(value: object) -> str:
    return _matching(value, "|".join(FORMATS), "one of " + ", ".join(FORMATS)).group().lower()
