"""Collect wslcuda itself, with its dependencies and the script that starts it on a bare host."""

import hashlib
import importlib.metadata
import json
from pathlib import Path

import msgspec

from wslcuda import collection
from wslcuda.bundles import archive, manifest
from wslcuda.bundles.archive import Contents
from wslcuda.bundles.wheels import Fetcher
from wslcuda.inputs import reader
from wslcuda.target import Problem

_OF_THE_COLLECTION = ("galaxy.yml", "meta", "playbooks", "plugins", "roles")


def collect(fetcher: Fetcher, python: str, own_python: Path | None, scratch: Path) -> Contents:
    """`own_python` is the archive of that Python, for a host whose own is too old."""
    here = {each.name.lower(): each.version for each in importlib.metadata.distributions()}
    chosen = fetcher.resolve(_list_dependencies(), python, here)
    if sources := [name for name, file in chosen.items() if not file.name.endswith(".whl")]:
        message = f"wslcuda needs {', '.join(sources)}, of which this host can have no wheel"
        raise Problem("no-solution", message)
    contents = {f"program/{Path(name).name}": path for name, path in fetcher.fetch(chosen).items()}
    contents |= _list_files(collection.PACKAGE, "program/wslcuda")
    for name in _OF_THE_COLLECTION:
        contents |= _list_files(collection.ROOT / name, f"program/wslcuda/_collection/{name}")
    if own_python:
        contents["program/python.tar"] = own_python
    hashes = {name: file.sha256 for name, file in archive.describe(contents).items()}
    digest = hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()
    script = Path(__file__).with_name("start.txt").read_text().replace("@PROGRAM@", digest)
    (scratch / manifest.START).write_text(script)
    return {manifest.START: scratch / manifest.START, **contents}


def _list_dependencies() -> list[str]:
    pyproject = collection.ROOT / "pyproject.toml"
    if not pyproject.exists():
        return importlib.metadata.requires("wslcuda") or []
    project = reader.parse_toml(pyproject.read_text(), "pyproject.toml")["project"]
    return msgspec.convert(msgspec.convert(project, dict[str, object])["dependencies"], list[str])


def _list_files(root: Path, name: str) -> Contents:
    if root.is_file():
        return {name: root}
    inner = (path.relative_to(root) for path in sorted(root.rglob("*")) if path.is_file())
    return {
        f"{name}/{path.as_posix()}": root / path
        for path in inner
        if not any(part.startswith(".") or part == "__pycache__" for part in path.parts)
    }
