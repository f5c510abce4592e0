"""Keep what a project's solve came to in its environment, and compare that with what is wanted."""

import json
from typing import List, Optional

from ..base import notes
from .states import VenvState
from .venv_options import Contents, ResolutionNote

PATH = "wslcuda/resolution.json"
_HELD_KEYS = ("name", "specifier", "why")
_RELAXED_KEYS = ("name", "wanted", "got", "why")


def read(venv: str) -> Optional[ResolutionNote]:
    stored = notes.read(f"{venv}/{PATH}", "resolution")
    if not isinstance(stored, dict):
        return None
    try:
        note: ResolutionNote = {
            "key": str(stored["key"]),
            "as_of": str(stored["as_of"]) if stored["as_of"] else None,
            "relaxed": [{key: str(pin[key]) for key in _RELAXED_KEYS} for pin in stored["relaxed"]],
            "left_out": list(map(str, stored["left_out"])),
            "names": list(map(str, stored["names"])),
        }
        if "origins" in stored:
            note["origins"] = {name: str(each) for name, each in stored["origins"].items()}
        if "unlocked" in stored:
            note["unlocked"] = {name: str(each) for name, each in stored["unlocked"].items()}
        if "held" in stored:
            note["held"] = [{key: str(each[key]) for key in _HELD_KEYS} for each in stored["held"]]
        if "held_for" in stored:
            note["held_for"] = str(stored["held_for"])
        if "asked" in stored:
            note["asked"] = {name: list(map(str, each)) for name, each in stored["asked"].items()}
        if "overridden" in stored:
            note["overridden"] = list(map(str, stored["overridden"]))
    except (KeyError, TypeError, AttributeError):
        return None
    return note


def render(state: VenvState, wanted: Contents) -> Optional[str]:
    """Return the note's new text, or None if there is to be none or it is right already."""
    note = wanted.get("resolution", {}).get("note")
    if not note:
        return None
    note = {**note, "names": [name for name in note["names"] if name in state["packages"]]}
    is_right = note == state.get("resolution")
    return None if is_right else json.dumps({"format": notes.FORMAT, "resolution": note})


def list_unmet_pins(state: VenvState, wanted: Contents) -> List[str]:
    """List the pins that the environment has another version of, or has lost."""
    pins, installed = wanted.get("resolution", {}).get("pins", {}), state.get("packages", {})
    had = state["resolution"]["names"] if "resolution" in state else []
    moved = list_moved(state, wanted)
    return [
        f"{name}=={version}"
        for name, version in sorted(pins.items())
        if name in moved or not meets(installed.get(name, "" if name in had else version), version)
    ]


def list_moved(state: VenvState, wanted: Contents) -> List[str]:
    """List the installed packages that are now to come from another index than they did."""
    note = wanted.get("resolution", {}).get("note")
    if not note:
        return []
    before = state["resolution"].get("origins", {}) if "resolution" in state else {}
    now = note.get("origins", {})
    installed = state.get("packages", {})
    return [
        name for name in note["names"] if name in installed and before.get(name) != now.get(name)
    ]


def meets(installed: str, pin: str) -> bool:
    """Compare as == does: a build with a label, such as 2.8.3+cu12, meets a pin without one."""
    return pin.lower() in (installed.lower(), installed.lower().partition("+")[0])
