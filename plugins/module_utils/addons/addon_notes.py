"""Note in each add-on's .dist-info what it was made for, and tell when that no longer holds."""

import glob
import json
import os
from typing import Dict, List, Optional, Sequence

from ..base import distributions, files, notes
from ..base.distributions import Distribution
from ..base.system import parse_version
from . import build_reads, folders
from .addon_options import AddonState, Note


def read_all(venv: str) -> Dict[str, Note]:
    found = {}
    for path in glob.glob(f"{glob.escape(venv)}/lib/python3*/site-packages/*-info/{folders.NOTE}"):
        note = _read(path)
        if note:
            name = os.path.basename(os.path.dirname(path)).partition("-")[0]
            found[distributions.normalize_name(name)] = note
    return found


def observe(venv: str) -> Dict[str, AddonState]:
    return {name: _describe(note) for name, note in sorted(read_all(venv).items())}


def write(package: Distribution, note: Note, origin: Optional[object]) -> None:
    """Write the note, and pip's record of the URL. RECORD lists both, so they go on uninstall."""
    folder, site = f"{package.root}/{package.folder}", os.path.basename(package.folder)
    notes.write(f"{folder}/{folders.NOTE}", "addon", note)
    added = [folders.NOTE]
    if origin and not package.is_from_url():
        files.write(folder + "/direct_url.json", json.dumps(origin).encode())
        added.append("direct_url.json")
    rows = (files.read_text(folder + "/RECORD") or "").splitlines()
    rows += [f"{site}/{name},," for name in added]
    files.write(folder + "/RECORD", files.encode("\n".join([*dict.fromkeys(rows), ""])))


def hash_spec(spec: str) -> str:
    return files.hash_bytes(files.encode(spec))[:16]


def find_staleness(
    addon: AddonState, torch: str, cuda: Optional[str], arch_list: Sequence[str]
) -> Optional[str]:
    """Return why an add-on has to be made again for this torch and these GPUs, if it has."""
    is_other_major = cuda and parse_version(cuda)[:1] != parse_version(addon["cuda"])[:1]
    if addon["torch"] != torch or is_other_major:
        return f"it was made for torch {addon['torch']} with CUDA {addon['cuda']}"
    if addon["is_changed"]:
        return "what it was built from has changed"
    lacking = [arch for arch in arch_list if not _is_served(arch, addon["arch_list"])]
    return f"it was not made for sm_{lacking[0].replace('.', '')}" if lacking else None


def _is_served(arch: str, built: List[str]) -> bool:
    wanted = parse_version(arch)
    return not built or any(wanted[:1] <= parse_version(each) <= wanted for each in built)


def _read(path: str) -> Optional[Note]:
    stored = notes.read(path, "addon")
    if not isinstance(stored, dict):
        return None
    try:
        return {
            "spec": str(stored["spec"]),
            "indexes": list(map(str, stored["indexes"])),
            "find_links": list(map(str, stored["find_links"])),
            "without_pypi": bool(stored.get("without_pypi")),
            "host": str(stored["host"]) if stored["host"] else None,
            "file": str(stored["file"]),
            "source": str(stored["source"]),
            "torch": str(stored["torch"]),
            "cuda": str(stored["cuda"]),
            "arch_list": list(map(str, stored["arch_list"])),
            "variables": {str(key): str(value) for key, value in stored["variables"].items()},
            "reads": build_reads.parse(stored.get("reads")),
        }
    except (KeyError, TypeError, AttributeError):
        return None


def _describe(note: Note) -> AddonState:
    spec, path = note["spec"], folders.parse_path(note["spec"])
    folder = path if path and os.path.isdir(path) else None
    now = folders.hash_sources(folder, spec.startswith("-e ")) if folder else note["source"]
    return {
        "spec_hash": hash_spec(spec),
        "origin": "folder" if folder else "url" if "://" in spec else "index",
        "host": note["host"],
        "file": note["file"],
        "source": note["source"],
        "torch": note["torch"],
        "cuda": note["cuda"],
        "arch_list": note["arch_list"],
        # The user's own flags may hold paths.
        "variables": {key: value for key, value in note["variables"].items() if "/" not in value},
        "is_changed": now != note["source"]
        or bool(folder and not build_reads.are_current(note["reads"], folder)),
    }
