"""Read --with and requirements files, as pip would, into one requirement a line."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from wslcuda import stored
from wslcuda.catalog import cuda
from wslcuda.results import UsageError
from wslcuda.target.base import layout, user_files
from wslcuda.target.envs import extra_packages

MAX_BYTES = 4 << 20
_MAX_FILES = 50
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[ =]?\s*(.*)")
_INDEXES = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links")
# Of environment.yml, conda list --export and conda list --explicit.
_CONDA_LINE = re.compile(
    r"(name|channels|dependencies|prefix):.*|[\w.-]+(::[\w.-]+)?=[\w.*!+]+(=\S+)?|@EXPLICIT"
)
_PYTORCH_INDEX = re.compile(
    r"\S+/whl(?:/nightly|/test|/lts/[\d.]+)?(?:/(cu\d{2,3})|/cpu)?(?:/(?:torch\w*(?:\.html|/)?)?)?"
)


def read(
    specs: Sequence[str], paths: Sequence[str], was_typed: bool = False
) -> tuple[dict[str, str], str | None]:
    """Return each requirement with its source, and the series of any PyTorch index they name."""
    lines = [(spec, "--with", Path()) for spec in specs]
    opened: list[str] = []
    for path in paths:
        lines += _read_lines(Path(user_files.expand_home(path)), opened, was_typed)
    sources: dict[str, str] = {}
    series = None
    for line, where, folder in lines:
        option = _OPTION.fullmatch(line)
        if not option:
            sources.setdefault(_normalize_line(line, False, where, folder), where)
        elif option[1] in ("-e", "--editable"):
            sources.setdefault(_normalize_line(option[2], True, where, folder), where)
        elif option[1] in _INDEXES and (index := _PYTORCH_INDEX.fullmatch(option[2])):
            series = cuda.parse_variant(index[1]) if index[1] else series
        elif option[1] not in ("--pre", "--prefer-binary"):
            hint = "Name an index with --pypi-mirror." if option[1] in _INDEXES else "Take it out."
            raise UsageError(f"{where}: the option {option[1]} is not followed", hint)
    return sources, series


def parse_line(line: str) -> Requirement | None:
    """Parse a line that `read` returned. A bare URL or path gives None."""
    if not extra_packages.parse_name(line):
        return None
    return Requirement(extra_packages.strip_hashes(line))


def _read_lines(
    path: Path, opened: list[str], was_typed: bool = False
) -> Iterator[tuple[str, str, Path]]:
    """Yield each logical line with its source and its file's folder, following -r."""
    real = user_files.call(os.path.realpath, str(path))
    if real in opened:
        return
    opened.append(real)
    if len(opened) > _MAX_FILES:
        raise UsageError(f"{path} is one of over {_MAX_FILES} files")
    raw = stored.read_bytes(path, MAX_BYTES, was_typed)
    text = raw.decode(json.detect_encoding(raw), "replace")  # PowerShell's pip freeze is UTF-16.
    pending = ""
    for number, line in enumerate([*text.splitlines(), ""], 1):
        pending += re.sub(r"(^|\s)#.*", "", line).rstrip()
        if pending.endswith("\\"):
            pending = pending[:-1]
            continue
        whole, pending = " ".join(pending.split()), ""
        option = _OPTION.fullmatch(whole)
        if option and option[1] in ("-r", "--requirement"):
            yield from _read_lines(path.parent / option[2], opened)
        elif whole:
            yield whole, f"{path}, line {number}", path.parent


def _normalize_line(text: str, is_editable: bool, where: str, folder: Path) -> str:
    if not text.isprintable():
        raise UsageError(f"{where}: it holds a character that cannot be printed")
    if re.search(r"https?://[^/\s]*@", text):
        raise UsageError(f"{where}: a URL has a login", "Put that in ~/.netrc on the host.")
    prefix = "-e " if is_editable else ""
    if re.match(r"[./~]|[A-Za-z]:[/\\]", text) or (is_editable and ":" not in text):
        path, bracket, extras = text.partition("[")
        place = layout.make_absolute(str(folder / user_files.expand_home(path)))
        return prefix + layout.to_url(place) + bracket + extras
    if re.fullmatch(r"[a-z+]+://\S+", text):
        return prefix + text
    try:
        if parse_line(text):
            return text
    except InvalidRequirement:
        pass
    raise UsageError(f"{where}: {text[:100]!r} is not a requirement", _suggest_spelling(text))


def _suggest_spelling(text: str) -> str:
    if _CONDA_LINE.fullmatch(text):
        return (
            "That is conda's way to write it, and -r takes pip's. For a conda environment, use "
            "--conda NAME, and name further packages with --with."
        )
    if re.search(r" -(-[a-z-]+|[if])[ =]", text):
        return "An option such as --index-url goes on a line of its own in a requirements file."
    return "Write it as pip takes it, such as Pillow==9.1.1; a wheel's file goes with --wheel."
