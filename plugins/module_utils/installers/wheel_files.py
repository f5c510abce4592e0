"""Read and fetch the wheels that the user names by a file or a URL."""

import contextlib
import os
import shutil
import tempfile
import zipfile
from typing import Dict, Iterator

from ..base import files, layout, system
from ..base.problem import Problem
from ..base.system import Account
from ..net import downloader
from .installer_options import WheelFile
from .wheel_names import WheelFacts, normalize_hyphens, parse_cuda_series, parse_file_name


def observe(source: str, owner: Account) -> WheelFacts:
    """Look into a wheel that is a file on this host."""
    path = _find_file(source, owner)
    try:
        with zipfile.ZipFile(path) as wheel:
            is_torch = "torch/version.py" in wheel.namelist()
            text = wheel.open("torch/version.py").read(1 << 16) if is_torch else b""
    except (zipfile.BadZipFile, OSError, RuntimeError, EOFError) as error:
        hint = "If its download was cut short, download it again."
        raise Problem("bad-setting", f"{path} is no wheel: {error}", hint=hint) from None
    return {"cuda": parse_cuda_series(text.decode("utf-8", "replace"))}


@contextlib.contextmanager
def obtain(wheels: Dict[str, WheelFile], owner: Account) -> Iterator[Dict[str, str]]:
    """Yield a requirement for each wheel. Downloads stay until an install has succeeded."""
    if not wheels:
        yield {}
        return
    cache = system.get_cache(owner["home"]) + "/downloads"
    os.makedirs(cache, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as links:
        paths = {
            name: _obtain_file(wheel["source"], cache, layout.to_slashes(links), owner)
            for name, wheel in wheels.items()
        }
        yield {name: f"{name} @ {layout.to_url(path)}" for name, path in paths.items()}
    for name, path in paths.items():
        if downloader.is_url(wheels[name]["source"]):
            shutil.rmtree(os.path.dirname(path), ignore_errors=True)


def _obtain_file(source: str, cache: str, links: str, owner: Account) -> str:
    name = parse_file_name(source)
    if downloader.is_url(source):
        url, _, sha256 = source.partition("#sha256=")
        path = f"{cache}/{files.hash_bytes(source.encode())[:16]}/{name}"
        if not os.path.exists(path):
            downloader.download(url, path, sha256 or None)
        return path
    path = _find_file(source, owner)
    if os.path.basename(path) == name:
        return path
    # Installers read the tags from the name.
    try:
        os.link(path, f"{links}/{name}")
    except OSError:
        shutil.copyfile(path, f"{links}/{name}")
    return f"{links}/{name}"


def _find_file(source: str, owner: Account) -> str:
    named = system.expand_path(source, owner)
    folder = os.path.dirname(named)
    for path in (named, f"{folder}/{parse_file_name(named)}", normalize_hyphens(named)):
        if os.path.isfile(path):
            return path
    raise Problem("bad-setting", f"--wheel: there is no file {named}")
