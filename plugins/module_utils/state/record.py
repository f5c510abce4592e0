"""Keep a user's record: what they last asked for, and which stacks passed their checks.

It never says what is installed. That is always observed.
"""

import glob
import json
import os
import re
from typing import Dict, List, Optional

from ..base import as_user, files, layout, system, user_files
from ..base.problem import Problem
from ..base.system import Account
from ..base.typed import TypedDict

FORMAT = 1
_MAX_BYTES = 1 << 20
_SERIES = r"\d+\.\d"
_MIRROR = r"(https?|file)://.+|[0-9A-Fa-f]{40}"  # Or the key of one.
_PATH = "(?s)([A-Za-z]:)?/.*"


class Remembered(TypedDict, total=False):
    """This is what was last asked of one environment."""

    cuda: Optional[str]
    torch: Optional[str]
    nightly: bool
    python: Optional[str]
    packages: List[str]
    project: Optional[str]
    indexes: List[str]
    files: Dict[str, str]


class Record(TypedDict, total=False):
    format: int
    cuda: Optional[str]
    venv: Optional[str]
    rootless: bool
    mirrors: Dict[str, str]
    environments: Dict[str, Remembered]
    proofs: Dict[str, str]
    damaged: bool


def get_path(owner: Account) -> str:
    return f"{owner['home']}/.local/state/wslcuda/record.json"


def read(owner: Account) -> Record:
    """Return the record. It is empty if there is none, and also `damaged` if it is unreadable."""
    return as_user.call(owner, _read, owner)


def _build_empty() -> Record:
    return {"format": FORMAT, "cuda": None, "venv": None, "environments": {}, "proofs": {}}


def _read(owner: Account) -> Record:
    empty = _build_empty()
    if not os.path.exists(get_path(owner)):
        return empty
    try:
        parsed: Record = json.loads(files.read_regular(get_path(owner), _MAX_BYTES).decode())
        stored: Record = {**empty, **parsed}
        if stored["format"] > FORMAT:
            raise Problem(
                "newer-format",
                f"{get_path(owner)} was written by a newer wslcuda (format {stored['format']})",
                hint="Upgrade wslcuda.",
            )
        if _is_well_formed(stored):
            return stored
    except (OSError, ValueError, TypeError, AttributeError, RecursionError):
        pass
    return {**empty, "damaged": True}


def list_environments(owner: Account, remembered: Record) -> List[str]:
    """List the remembered environments, and those in the usual places."""
    usual = (
        layout.to_slashes(path)
        for name in ("cuda-*", "*-cuda-*", "mps")
        for path in glob.glob(f"{glob.escape(owner['home'])}/.venvs/{name}")
    )
    return sorted({*remembered["environments"], *usual})


def write(user: Optional[str], content: Record) -> None:
    owner = system.find_owner(user)
    system.become(owner)
    if not _is_well_formed({**_build_empty(), **content}):  # All that it holds would be forgotten.
        raise Problem("internal-error", "wslcuda has a bug: it could not read this record again")
    if read(owner).get("damaged"):
        user_files.set_aside(get_path(owner), ".damaged")
    files.write(get_path(owner), json.dumps({**content, "format": FORMAT}, indent=1).encode())


def _is_well_formed(stored: Record) -> bool:
    def fits(value: Optional[str], pattern: str) -> bool:
        return value is None or bool(re.fullmatch(pattern, value))

    return (
        fits(stored["cuda"], _SERIES)
        and fits(stored["venv"], _PATH)
        and isinstance(stored.get("rootless", False), bool)
        and all(isinstance(proof, str) for proof in stored["proofs"].values())
        and all(fits(url, _MIRROR) for url in stored.get("mirrors", {}).values())
        and all(
            fits(venv, _PATH)
            and fits(asked.get("cuda"), _SERIES)
            and fits(asked.get("torch"), r"\d[\w.]*(\+cu\d+|\+cpu)?")
            and all(fits(name, "torch[a-z]*") for name in asked.get("packages") or [])
            and all(fits(digest, r"\w+") for digest in asked.get("indexes") or [])
            and all(fits(digest, r"\w+") for digest in asked.get("files", {}).values())
            and fits(asked.get("python"), r"3\.\d+t?")
            and fits(asked.get("project"), _PATH)
            and isinstance(asked.get("nightly", False), bool)
            for venv, asked in stored["environments"].items()
        )
    )
