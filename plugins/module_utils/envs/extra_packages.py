"""The user's further packages in an environment: `additions` are specs, `files` are wheels.

Only an installer can tell whether a spec is met, so each is noted with the versions that met it.
"""

import json
import re
from typing import Dict, List, Optional, Sequence

from ..base import distributions, files
from ..base.problem import Json, Problem

_NOTE = "wslcuda/additions.json"
_FORMAT = 1
_NAME = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:$|[\[<>=!~@;( ])")


def observe(venv: str) -> Dict[str, Json]:
    try:
        stored = json.loads(files.read_text(f"{venv}/{_NOTE}") or "")
        specs = stored["specs"] if stored["format"] == _FORMAT else {}
        return {str(key): dict(each) for key, each in specs.items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}  # Only a cache: without it the installer is asked again.


def list_missing(state: Json, wanted: Json) -> List[str]:
    have, noted = state.get("packages", {}), state.get("additions", {})

    def is_met(spec: str) -> bool:
        met_by = noted.get(_hash_spec(spec))
        return met_by is not None and all(have.get(name) == met_by[name] for name in met_by)

    wheels = [
        f"{name} {each['version']}"
        for name, each in find_missing_files(state, wanted).items()
        if name not in wanted["packages"]
    ]
    return [*wheels, *(spec for spec in wanted.get("additions", []) if not is_met(spec))]


def find_missing_files(state: Json, wanted: Json) -> Dict[str, Json]:
    have = state.get("packages", {})
    named = wanted.get("files", {}).items()
    return {name: each for name, each in named if have.get(name) != each["version"]}


def strip_hashes(spec: str) -> str:
    return spec.partition(" --hash")[0]


def parse_name(spec: str) -> Optional[str]:
    """None for a bare URL or path."""
    match = _NAME.match(spec)
    return distributions.normalize_name(match.group(1)) if match else None


def require_plain(specs: Sequence[str]) -> None:
    """Each becomes a line of a requirements file, where an option could name another index."""
    for spec in specs:
        if not spec.isprintable() or not re.match(r"-e [^-\s]|[^-\s]", spec):
            raise Problem("bad-setting", f"{spec!r} is not a requirement")


def write_note(venv: str, specs: Sequence[str]) -> None:
    present = distributions.list_installed(venv)
    from_urls = [name for name, each in present.items() if each.is_from_url()]
    noted = observe(venv)
    for spec in specs:
        names = list(filter(None, [parse_name(spec)])) or from_urls
        noted[_hash_spec(spec)] = {name: present[name].version for name in names if name in present}
    files.write(f"{venv}/{_NOTE}", json.dumps({"format": _FORMAT, "specs": noted}).encode())


def _hash_spec(spec: str) -> str:
    """Not the spec itself, which may name a private server, and would get into a snapshot."""
    return files.hash_bytes(files.encode(spec))[:16]
