"""Walk and hash a package's source folder, passing over data sets and what builds leave behind."""

import os
import re
from typing import Dict, Iterator, Optional, Set
from urllib.parse import unquote

from ..base import files

NOTE = "wslcuda.json"  # In an add-on's .dist-info.
_NO_SOURCE = re.compile(r"\..*|__pycache__|.*\.egg-info|node_modules")
# At the top, unless it is a Python package.
_OUTPUT = re.compile(r"_?(sk)?build|dist|data(sets?)?|checkpoints|outputs?|runs|logs|wandb")
_COMPILED = re.compile(
    r".*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|inc|inl|pyx|pxd|cmake)"
    r"|(.*/)?CMakeLists\.txt|setup\.(py|cfg)|pyproject\.toml"
)
_BUILT = re.compile(r".*\.(so(\.\d+)*|o|a|pyc|log)")
_MAX_PACKAGE_DATA_BYTES = 1 << 20


def parse_path(spec: str) -> Optional[str]:
    """Return the file or folder on this host that a spec names."""
    match = re.match(r"(?:-e |[\w.-]+(?:\[.*?\])? *@ *)?file://(/[^\s\[#]*)", spec)
    return unquote(match.group(1)) if match else None


def walk(root: str) -> Iterator[str]:
    """Yield the path of each file, relative to `root`, in a fixed order."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if _is_source(root, folder, name))
        yield from (os.path.join(folder[len(root) :].lstrip("/"), name) for name in sorted(names))


def hash_sources(root: str, is_editable: bool) -> str:
    return combine(hash_each(root, is_editable))


def combine(digests: Dict[str, str]) -> str:
    return files.hash_bytes(files.encode("\n".join(map(" ".join, digests.items()))))


def hash_each(root: str, is_editable: bool) -> Dict[str, str]:
    """Hash what may go into a build. An editable install takes its Python files as they are.

    A new file shows only here. What else a build turns out to read, `build_reads` records.
    """
    paths = list(walk(root))
    packages = tuple(path[: -len("__init__.py")] for path in paths if path.endswith("/__init__.py"))

    def counts(path: str) -> bool:
        if is_editable or _COMPILED.fullmatch(path):
            return bool(_COMPILED.fullmatch(path))
        if path.endswith(".py") or not path.startswith(packages) or _BUILT.fullmatch(path):
            return path.endswith(".py")
        return os.lstat(f"{root}/{path}").st_size <= _MAX_PACKAGE_DATA_BYTES

    return {path: str(files.hash_file(f"{root}/{path}")) for path in paths if counts(path)}


def hash_as_built(root: str, is_editable: bool, before: Dict[str, str], written: Set[str]) -> str:
    """Hash the sources as a build has found them, but with what it wrote, such as a version.py.

    So an edit that was made while it ran is still a change afterwards.
    """
    now = hash_each(root, is_editable)
    as_built = {path: now[path] if path in written else before.get(path) for path in now}
    gone = {path: digest for path, digest in before.items() if path not in now}
    return combine({path: digest for path, digest in {**as_built, **gone}.items() if digest})


def _is_source(root: str, folder: str, name: str) -> bool:
    path = f"{folder}/{name}"
    if _NO_SOURCE.fullmatch(name) or os.path.exists(path + "/pyvenv.cfg"):
        return False
    is_output = folder == root and _OUTPUT.fullmatch(name)
    return not is_output or os.path.exists(path + "/__init__.py")
