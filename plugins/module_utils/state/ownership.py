"""Record which files of a folder wslcuda has written, and prove that before one is given up.

A file is ours if its content is one that was recorded for its path. Neither a date nor a name
counts. The record is the folder's manifest, which each install adds to. An environment has two
more that are as good: each wheel's RECORD, and the journal, which is all that an install from
before the manifest has.
"""

import base64
import contextlib
import os
import posixpath
import re
from typing import Dict, Iterable, Iterator, List, NamedTuple, Optional, Set

from ..base import background, distributions, files, layout, notes
from ..base.problem import Problem
from . import journal
from .backups import format_file_state, format_link_state, read_state

MANIFEST = "wslcuda/manifest.json"
SAVED = "wslcuda/saved"
# Where two threads write each copy before they rename it. A kill may leave one there.
SCRATCH = ("wslcuda/copy-1", "wslcuda/copy-2")
# By path, each content that is ours, as `read_state` gives it. One outside the folder is absolute.
Claims = Dict[str, Set[str]]
# For a file that only describes others, as a RECORD or a journal does.
_ANY = "any"
_BYTECODE = re.compile(r"(.*/)?__pycache__/([^/.]+)\.[\w.-]+\.pyc")


class Sorted(NamedTuple):
    """These paths are relative to the folder. Both lists have links and empty folders too."""

    ours: List[str]
    others: List[str]


def add(root: str, paths: Iterable[str]) -> None:
    """Record that these, as they are now, are ours."""
    claims, listed = _read_own_claims(root), list(paths)
    for path, state in zip(listed, _read_states(root, listed)):
        if state:
            claims.setdefault(path, set()).add(state)
    recorded = {path: sorted(states - {_ANY}) for path, states in claims.items() if states - {_ANY}}
    notes.write(f"{root}/{MANIFEST}", "files", recorded)


def add_installed(venv: str, paths: Iterable[str]) -> None:
    """Record those of an install's files that their RECORD does not describe rightly.

    Only a wrong size gives that away without reading gigabytes: torch up to 1.12 had such files.
    """
    described = {}
    for package in distributions.list_installed(venv).values():
        described.update({path: row.size for path, row in package.read_rows().items() if row.hash})
    add(
        venv,
        (
            path
            for path in paths
            if ".dist-info/" in path or described.get(path, -1) != _read_size(f"{venv}/{path}")
        ),
    )


def walk(root: str) -> Iterator[str]:
    """Yield each file, link and empty folder under `root`."""
    top = layout.to_extended_path(root)
    for folder, subfolders, names in os.walk(top):
        inside = layout.to_slashes(folder[len(top) + 1 :])
        links = [name for name in subfolders if os.path.islink(os.path.join(folder, name))]
        yield from (posixpath.join(inside, name) for name in [*names, *links])
        if inside and not (names or subfolders):
            yield inside


def sort(root: str, with_wheels: bool = True) -> Sorted:
    """Sort all that is in a folder. Without `with_wheels`, no RECORD proves anything."""
    present = sorted(walk(root))
    others = select_unproven(root, present, with_wheels=with_wheels)
    if with_wheels:  # Old wheels have empty folders, such as MarkupSafe.libs, that no RECORD lists.
        others = [path for path in others if not _is_empty_in_site(root, path)]
    return Sorted(sorted(set(present) - set(others)), others)


def _is_empty_in_site(root: str, path: str) -> bool:
    return "/site-packages/" in path and read_state(_locate(root, path)) == "folder"


def select_unproven(
    root: str, paths: Iterable[str], copy: Optional[str] = None, with_wheels: bool = True
) -> List[str]:
    """Return those that are there and not provably ours. `copy` is a backup to look at instead."""
    paths = list(paths)
    claims = _read_own_claims(root, any(journal.ENVIRONMENT_ROOT in path for path in paths))
    for path, states in _read_wheel_claims(copy or root).items() if with_wheels else ():
        claims.setdefault(path, set()).update(states)
    doubtful: List[str] = []
    claimed = []
    for path in paths:
        states = _look_up(claims, root, path)
        if _ANY not in states and os.path.lexists(_locate(copy or root, path)):
            claimed += [path] if states else []
            doubtful += [] if states else [path]
    for path, state in zip(claimed, _read_states(copy or root, claimed)):
        if state not in _look_up(claims, root, path):
            doubtful.append(path)
    return sorted(doubtful)


def select_recorded(root: str, paths: Iterable[str]) -> List[str]:
    """Return those at which wslcuda itself has ever written something."""
    return sorted(set(paths) & set(_read_own_claims(root)))


def list_outside(root: str) -> List[str]:
    """List the unchanged files that were written for this folder, and lie elsewhere."""
    claims = _read_own_claims(root)
    return [path for path in claims if os.path.isabs(path) and read_state(path) in claims[path]]


def delete(root: str, paths: Iterable[str]) -> None:
    """Delete these, and each folder that this empties. The proofs go last, in case of a kill."""
    ordered = sorted(paths, key=lambda path: (_rank(path), path))
    for path in ordered:
        place = _locate(root, path)
        with contextlib.suppress(FileNotFoundError):
            is_folder = os.path.isdir(place) and not os.path.islink(place)
            (os.rmdir if is_folder else os.unlink)(place)
    for folder in sorted({posixpath.dirname(path) for path in ordered}, reverse=True):
        while folder:
            with contextlib.suppress(OSError):
                os.rmdir(_locate(root, folder))
            folder = posixpath.dirname(folder)


def _rank(path: str) -> int:
    """Order the files that prove others ours, and then those that mark a folder as wslcuda's."""
    if path in ("pyvenv.cfg", "wslcuda/constraints.txt", "wslcuda.json", MANIFEST):
        return 3 if path == MANIFEST else 2
    return int(path.endswith(("/RECORD", "/environment.json")))


def _look_up(claims: Claims, root: str, path: str) -> Set[str]:
    """Return the contents with which a path is ours."""
    if path in claims:
        return claims[path]
    if path in SCRATCH:
        return {_ANY}
    bytecode = _BYTECODE.fullmatch(path)
    if bytecode:  # Python makes it from a file of ours, by merely running.
        return {_ANY} if f"{bytecode.group(1) or ''}{bytecode.group(2)}.py" in claims else set()
    if path.startswith(SAVED + "/"):  # A copy of a file that was itself ours.
        original = path.partition(os.path.splitdrive(root)[1] + "/")[2]
        return claims.get(original, set()) - {_ANY}
    return set()


def _read_own_claims(root: str, with_backups: bool = False) -> Claims:
    """A backup has as many files as its environment, so few callers ask for those."""
    recorded = notes.read(f"{root}/{MANIFEST}", "files")
    claims: Claims = {}
    if isinstance(recorded, dict):
        lists = {path: states for path, states in recorded.items() if isinstance(states, list)}
        claims = {path: set(map(str, states)) for path, states in lists.items()}
        claims[MANIFEST] = {_ANY}
    for run in journal.list_runs(f"{root}/{journal.ENVIRONMENT_ROOT}"):
        with contextlib.suppress(Problem):
            _add_journal(claims, root, run, with_backups)
    return claims


def _add_journal(claims: Claims, root: str, run: str, with_backup: bool) -> None:
    """Add what one run's journal says that it wrote, and the journal itself."""
    part, start = journal.open_environment_part(root, run), len(root) + 1
    noted = part.read()
    created = noted["created"]
    for path, digest in created.get("digests", {}).items() if created else ():
        claims.setdefault(path, set()).add(f"file {digest}")
    if created:
        _add_scaffolding(claims, root)
    for whole, entry in noted["files"].items():
        path = whole[start:] if whole.startswith(root + "/") else whole
        # What was only added to is ours if it was before.
        if entry["was"] in (None, *claims.get(path, ())) or path.startswith("wslcuda/"):
            claims.setdefault(path, set()).update(filter(None, entry["becomes"]))
    folder, backup = part.folder[start:], part.folder + "/before"
    # Once an install has ended, each edit in its backup has a copy in SAVED.
    kept = _read_wheel_claims(backup) if with_backup and not noted["install"] else None
    for path in walk(backup) if with_backup else ():
        own = {_ANY} if kept is None else {*kept.get(path, ()), *claims.get(path, ())}
        claims[f"{folder}/before/{path}"] = own
    for name in ("environment.json", "folder.json", "before"):
        claims[f"{folder}/{name}"] = {_ANY}


def _add_scaffolding(claims: Claims, venv: str) -> None:
    """Add what a run that created an environment has always made, and no journal has listed."""
    home = re.search(r"(?m)^home *= *(.*)", files.read_text(venv + "/pyvenv.cfg") or "")
    python = files.read_link(venv + "/bin/python")
    links = {"lib64": "lib", "bin/python3": "python"}
    if home and python and os.path.dirname(python) == home.group(1):
        links["bin/python"] = python
    for name in os.listdir(venv + "/lib") if os.path.isdir(venv + "/lib") else ():
        links["bin/" + name] = "python"
    for path, target in links.items():
        claims.setdefault(path, set()).add(format_link_state(target))
    claims.setdefault(".lock", set()).add(format_file_state(b""))
    if notes.read(venv + "/wslcuda/additions.json", "specs") is not None:
        claims.setdefault("wslcuda/additions.json", set()).add(_ANY)
    claims["wslcuda/installing"] = {_ANY}


def _read_wheel_claims(venv: str) -> Claims:
    claims: Claims = {}  # Two wheels may bring one file, as OpenCV's do.
    for package in distributions.list_installed(venv).values():
        for path, row in package.read_rows().items():
            states = claims.setdefault(path, set())
            is_derived = path.startswith(package.folder + "/")
            if _BYTECODE.fullmatch(path):  # Even with a hash, as NumPy 1.26 has: Python renews it.
                states.add(_ANY)
            elif row.hash.startswith("sha256="):
                states.add("file " + _to_hex(row.hash[len("sha256=") :]))
            elif is_derived or (row.size is None and os.path.islink(f"{venv}/{path}")):
                states.add(_ANY)
    return claims


def _to_hex(digest: str) -> str:
    if len(digest) == 64:  # Some build tools write it in hex.
        return digest
    try:
        return base64.urlsafe_b64decode(digest + "==").hex()
    except ValueError:
        return digest


def _read_states(root: str, paths: List[str]) -> List[Optional[str]]:
    return background.map_in_threads(lambda path: read_state(_locate(root, path)), paths)


def _read_size(path: str) -> Optional[int]:
    with contextlib.suppress(OSError):
        return os.lstat(layout.to_extended_path(path)).st_size
    return None


def _locate(root: str, path: str) -> str:
    return layout.to_extended_path(path if os.path.isabs(path) else f"{root}/{path}")
