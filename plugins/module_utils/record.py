"""A user's record: what they last asked for, and which stacks passed their checks.

It never says what is installed. That is always observed.
"""

import json
from typing import Optional

from . import files, system
from .problem import Json, Problem

FORMAT = 1
_TEXT = (str, type(None))


def path(owner: Json) -> str:
    return f"{owner['home']}/.local/state/wslcuda/record.json"


def read(owner: Json) -> Json:
    """An empty record where there is none; one marked `damaged` where it cannot be read."""
    empty: Json = {"format": FORMAT, "cuda": None, "venv": None, "environments": {}, "proofs": {}}
    text = files.read_text(path(owner))
    if text is None:
        return empty
    try:
        stored = {**empty, **json.loads(text)}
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
    requests = stored["environments"].values()
    texts = [stored["cuda"], stored["venv"], *stored["proofs"].values()]
    texts += [each.get(key) for each in requests for key in ("cuda", "torch", "python")]
    return (
        all(isinstance(text, _TEXT) for text in texts)
        and all(isinstance(each.get("nightly", False), bool) for each in requests)
        and all(venv.startswith("/") for venv in stored["environments"])
    )
