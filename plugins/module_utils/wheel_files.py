"""Wheels that are named by a file or a URL."""

import contextlib
import os
import shutil
import tempfile
import zipfile
from typing import Dict, Iterator

from . import fetching, files, layout, system
from .problem import Json, Problem
from .wheel_text import cuda_in, file_name, mended


def observe(source: str, owner: Json) -> Json:
    """Of a file."""
    path = _found(source, owner)
    try:
        with zipfile.ZipFile(path) as wheel:
            is_torch = "torch/version.py" in wheel.namelist()
            text = wheel.open("torch/version.py").read(1 << 16) if is_torch else b""
    except (zipfile.BadZipFile, OSError, RuntimeError, EOFError) as error:
        hint = "If its download was cut short, download it again."
        raise Problem("bad-setting", f"{path} is no wheel: {error}", hint=hint) from None
    return {"cuda": cuda_in(text.decode("utf-8", "replace"))}


@contextlib.contextmanager
def obtained(wanted: Dict[str, Json], owner: Json) -> Iterator[Dict[str, str]]:
    """A requirement for each. Downloads stay until an install has succeeded."""
    if not wanted:
        yield {}
        return
    cache = owner["home"] + "/.cache/wslcuda/downloads"
    os.makedirs(cache, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as links:
        paths = {
            name: _obtain(each["source"], cache, layout.slashed(links), owner)
            for name, each in wanted.items()
        }
        yield {name: f"{name} @ {layout.as_url(path)}" for name, path in paths.items()}
    for name, path in paths.items():
        if fetching.is_url(wanted[name]["source"]):
            shutil.rmtree(os.path.dirname(path), ignore_errors=True)


def _obtain(source: str, cache: str, links: str, owner: Json) -> str:
    name = file_name(source)
    if fetching.is_url(source):
        url, _, sha256 = source.partition("#sha256=")
        path = f"{cache}/{files.digest(source.encode())[:16]}/{name}"
        if not os.path.exists(path):
            fetching.download(url, path, sha256 or None)
        return path
    path = _found(source, owner)
    if os.path.basename(path) == name:
        return path
    # Installers read the tags from the name.
    try:
        os.link(path, f"{links}/{name}")
    except OSError:
        shutil.copyfile(path, f"{links}/{name}")
    return f"{links}/{name}"


def _found(source: str, owner: Json) -> str:
    typed = system.in_home(source, owner)
    folder = os.path.dirname(typed)
    for path in (typed, f"{folder}/{file_name(typed)}", mended(typed)):
        if os.path.isfile(path):
            return path
    raise Problem("bad-setting", f"--wheel: there is no file {typed}")
