"""Read each kind of value as people type it. A bad one raises ValueError with the reason."""

import os
import re
from pathlib import Path

from wslcuda.catalog import cuda as cuda_catalog
from wslcuda.catalog import gpus
from wslcuda.target import Problem, repository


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
    pattern = r"none|any|\d+\.\d+(\.\d+)?(\.dev\d{8})?(\+cu\d{2,3})?"
    return (
        _matching(value, pattern, "a version such as 1.13.1 or 1.13.1+cu117, or none")
        .group()
        .lower()
    )


def torch_series(version: str | None) -> str | None:
    """The CUDA series that a version such as 1.13.1+cu117 names."""
    variant = (version or "").partition("+")[2]
    return cuda_catalog.series_of(variant) if variant else None


def python(value: object) -> str:
    _refuse_float(value)
    if "/" in _text(value):
        return path(value)
    return _matching(value, r"3\.\d\d?t?", "a version such as 3.10, or a path").group().lower()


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
        if gpus.by_name(name) is None:
            raise ValueError(f"{name!r} is not a known GPU; give its capability, such as sm_86")
    return names


def driver(value: object) -> str:
    _refuse_float(value)
    return _matching(value, r"\d{3}(\.\d+){0,2}", "a driver version such as 551.61").group()
