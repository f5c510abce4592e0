"""A user's record: what they last asked for, and which stacks passed their checks.

It never says what is installed. That is always observed.
"""

import json
import re
from typing import Optional

from . import files, system
from .problem import Json, Problem

FORMAT = 1
_MOST_CHARACTERS = 1 << 20
_SERIES = r"\d+\.\d"
_PATH = "([A-Za-z]:)?/.*"


def path(owner: Json) -> str:
    return f"{owner['home']}/.local/state/wslcuda/record.json"


def read(owner: Json) -> Json:
    """An empty record where there is none; one marked `damaged` where it cannot be read."""
    empty: Json = {"format": FORMAT, "cuda": None, "venv": None, "environments": {}, "proofs": {}}
    text = files.read_text(path(owner))
    if text is None:
        return empty
    try:
        stored = {**empty, **json.loads(text[:_MOST_CHARACTERS])}
        if stored["format"] > FORMAT:
            raise Problem(
                "newer-format",
                f"{path(owner)} was written by a newer wslcuda (format {stored['format']})",
                hint="Upgrade wslcuda.",
            )
        if _is_well_formed(stored):
            return stored
    except (ValueError, TypeError, AttributeError, RecursionError):
        pass
    return {**empty, "damaged": True}


def write(user: Optional[str], content: Json) -> None:
    owner = system.owner(user)
    system.become(owner)
    if read(owner).get("damaged"):
        files.write(path(owner) + ".damaged", files.read_bytes(path(owner)) or b"")
    files.write(path(owner), json.dumps({**content, "format": FORMAT}, indent=1).encode())


def _is_well_formed(stored: Json) -> bool:
    def fits(value: Optional[str], pattern: str) -> bool:
        return value is None or bool(re.fullmatch(pattern, value))

    return (
        fits(stored["cuda"], _SERIES)
        and fits(stored["venv"], _PATH)
        and all(isinstance(proof, str) for proof in stored["proofs"].values())
        and all(
            fits(venv, _PATH)
            and fits(asked.get("cuda"), _SERIES)
            and fits(asked.get("torch"), r"\d[\w.]*(\+cu\d+|\+cpu)?")
            and all(fits(name, "torch[a-z]*") for name in asked.get("packages") or [])
            and fits(asked.get("python"), r"3\.\d+t?")
            and isinstance(asked.get("nightly", False), bool)
            for venv, asked in stored["environments"].items()
        )
    )
