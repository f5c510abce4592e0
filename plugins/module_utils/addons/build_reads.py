"""Find out what a build has read, and tell later whether any of that has changed.

No list of suffixes or variables can know that beforehand, so the build is watched. The compilers
name each header in their dependency files. Every Python of the build loads a module that logs the
files which it opens, and the variables which the package's own code asks for. The environment, the
toolkit and the system's headers are left out: a stored wheel's other inputs stand for those.
"""

import contextlib
import json
import os
import re
import struct
from typing import Dict, Iterable, Iterator, List, Optional, Set

from ..base import files
from .addon_options import Reads

_WATCHER = """\
import json, os, sys
LOG = os.open({folder!a} + "/python.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
Environ, listed_at = type(os.environ), [None]
get, iterate = Environ.__getitem__, Environ.__iter__

def log(kind, name):
    os.write(LOG, (json.dumps([kind, name]) + "\\n").encode())

def find_caller():
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno

def get_variable(self, name):
    caller = find_caller()
    is_own = caller[0] == "<string>" or os.path.abspath(caller[0]).startswith({source!a} + "/")
    # A copy of all of them asks for none.
    if is_own and "/site-packages/" not in caller[0] and caller != listed_at[0]:
        log("variable", os.fsdecode(name))
    return get(self, name)

def list_variables(self):
    listed_at[0] = find_caller()
    return iterate(self)

def audit(event, arguments):
    if event in ("open", "os.rename") and not isinstance(arguments[0], int):
        is_written = event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
        path = os.path.abspath(os.fsdecode(arguments[event != "open"]))
        log("written" if is_written else "read", path)
    elif event == "shutil.rmtree":  # setuptools deletes an editable build's folder.
        for folder, _, names in os.walk(os.fsdecode(arguments[0])):
            if ".ninja_deps" in names:
                kept = {folder!a} + "/%s.ninja_deps" % os.urandom(4).hex()
                os.replace(folder + "/.ninja_deps", kept)

def audit_quietly(event, arguments):
    try:
        audit(event, arguments)
    except (OSError, TypeError, ValueError):
        pass

Environ.__getitem__, Environ.__iter__ = get_variable, list_variables
if hasattr(sys, "addaudithook"):
    sys.addaudithook(audit_quietly)
"""
_OF_THE_SYSTEM = re.compile(
    r"/(dev|etc|proc|run|sys|lib\w*|opt/wslcuda|usr/(include|lib\w*|share|local/cuda[^/]*))/"
    r"|.*/(__pycache__|[^/]*\.egg-info|lib/python3[^/]*|include/python3[^/]*|share/wslcuda)/"
)
# These differ from shell to shell, and from a plan to the role.
_OF_THE_SHELL = re.compile(
    r"_.*|PATH|HOME|USER|LOGNAME|(OLD)?PWD|SHLVL|TERM|LANG.*|(LC|SSH|SUDO|XDG|PIP|UV)_.*|(?i:.*_proxy)"
    r"|CC|CXX|CUDA_HOME|CUDAHOSTCXX|CPATH|VIRTUAL_ENV|TORCH_CUDA_ARCH_LIST|FORCE_CUDA|MAX_JOBS"
)
_CHANGED_MEANWHILE = " or else"


class Watch:
    """This watches one build of the source in `folder`, whose scratch folder is `work`."""

    def __init__(self, folder: str, work: str) -> None:
        self._source, self._work, self._logs = folder, work, work + "/watch"
        watcher = _WATCHER.format(folder=self._logs, source=folder)
        files.write(self._logs + "/sitecustomize.py", watcher.encode())
        self._started = os.stat(self._logs + "/sitecustomize.py").st_ctime_ns

    def add_variables(self, variables: Dict[str, str]) -> Dict[str, str]:
        return {
            **variables,
            "PYTHONPATH": f"{self._logs}:{variables['PYTHONPATH']}",
            "DEPENDENCIES_OUTPUT": self._logs + "/compilers.d",  # gcc appends to it.
        }

    def list_written(self) -> Set[str]:
        """List what the build's Pythons have written, relative to the source."""
        return {os.path.relpath(path, self._source) for path in self._read_log("written")}

    def finish(self, known: Dict[str, str], flags: Iterable[str], left_out: List[str]) -> Reads:
        """Return what was read. `known` has the digests that some files had before the build."""
        digests, written = {}, self.list_written()
        skipped = tuple(folder + "/" for folder in (self._work, *left_out))
        for path in {*self._read_log("read"), *self._list_compiled()}:
            name = os.path.relpath(path, self._source)
            is_own = not name.startswith("../") and not re.search(r"__pycache__/|\.egg-info/", name)
            is_foreign = not is_own and _OF_THE_SYSTEM.match(path)
            digest = None if is_foreign or path.startswith(skipped) else files.hash_file(path)
            if digest is None or name in written:
                continue
            # Who can say which of its contents the compiler saw?
            is_new = os.stat(path).st_ctime_ns > self._started and not known.get(
                name, ""
            ).startswith(digest)
            digests[name if is_own or not self._source.startswith(self._work) else path] = (
                digest + _CHANGED_MEANWHILE if is_new else digest
            )
        names = {*self._read_log("variable"), *flags}
        variables = sorted(name for name in names if not _OF_THE_SHELL.fullmatch(name))
        return {"files": digests, "variables": variables, "values": _hash_values(variables)}

    def _read_log(self, wanted: str) -> Iterator[str]:
        for line in set((files.read_text(self._logs + "/python.log") or "").splitlines()):
            with contextlib.suppress(ValueError):
                kind, name = json.loads(line)
                if kind == wanted:
                    yield name

    def _list_compiled(self) -> Iterator[str]:
        for folder, subfolders, names in os.walk(self._work):
            subfolders[:] = [name for name in subfolders if name != "requires"]
            for name in names:
                if name.endswith((".d", ".ninja_deps")):
                    parse = parse_rules if name.endswith(".d") else parse_ninja_log
                    yield from map(self._locate, parse(files.read_bytes(f"{folder}/{name}") or b""))

    def _locate(self, name: str) -> str:
        """Keep a link in the path, as it may come to lead elsewhere, unless `..` follows one."""
        path = os.path.join(self._source, name)
        plain, real = os.path.normpath(path), os.path.realpath(path)
        return plain if os.path.realpath(plain) == real else real


def parse_rules(rules: bytes) -> Set[str]:
    """Return the words of a dependency file in make's format."""
    words = re.findall(r"(?:\\[ #]|[^\s\\])+", os.fsdecode(rules))
    return {re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in set(words)}


def parse_ninja_log(log: bytes) -> Set[str]:
    """Return the paths in the log into which ninja moves each dependency file."""
    paths, place = set(), len(b"# ninjadeps\n") + 4
    while place + 4 <= len(log):
        # Each record begins with its size, whose top bit is clear for a path and its checksum.
        [size] = struct.unpack_from("=I", log, place)
        if not size >> 31:
            paths.add(os.fsdecode(log[place + 4 : place + size].rstrip(b"\0")))
        place += 4 + (size & 0x7FFFFFFF)
    return paths


def are_current(reads: Optional[Reads], folder: Optional[str]) -> bool:
    """Tell whether a build of `folder` would read the same now. An older one has no `reads`."""
    if reads is None:
        return True
    return reads["values"] == _hash_values(reads["variables"]) and all(
        files.hash_file(os.path.join(folder or "/", name)) == digest
        for name, digest in reads["files"].items()
    )


def parse(stored: object) -> Optional[Reads]:
    if not (isinstance(stored, dict) and isinstance(stored.get("files"), dict)):
        return None
    return {
        "files": {name: str(digest) for name, digest in stored["files"].items()},
        "variables": list(map(str, stored.get("variables") or ())),
        "values": str(stored.get("values")),
    }


def _hash_values(names: List[str]) -> str:
    """Hash all the values together, because one may be a secret."""
    return files.hash_bytes(json.dumps([os.environ.get(name) for name in names]).encode())
