"""Record what wslcuda's installs add to uv's cache, which the user's other projects share."""

import contextlib
import glob
import os
from typing import Iterator, List, Set

from ..base import layout, notes, path_lock

# Each entry stands by itself: without one, uv fetches or builds that package again.
_ENTRIES = (
    "archive-v*/*",
    *(f"{kind}-v*/{source}/*/*" for kind in ("wheels", "sdists") for source in ("pypi", "index/*")),
    *(f"{kind}-v*/{source}/*" for kind in ("wheels", "sdists") for source in ("url", "path")),
    "sdists-v*/git/*/*",
    "sdists-v*/editable/*",
    "simple-v*/pypi/*",
    "simple-v*/index/*/*",
    "git-v*/*/*",
)


def find_folder() -> str:
    """Return the cache as uv finds it with no settings file."""
    usual = os.environ.get("LOCALAPPDATA", "") + "/uv/cache" if os.name == "nt" else None
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return layout.to_slashes(os.environ.get("UV_CACHE_DIR") or usual or caches + "/uv")


@contextlib.contextmanager
def recording() -> Iterator[None]:
    before = _list_entries()
    try:
        yield
    finally:
        new = _list_entries() - before
        with contextlib.suppress(OSError):  # Then they merely stay.
            if new:
                os.makedirs(os.path.dirname(_get_note()), exist_ok=True)
                with path_lock.hold(os.path.dirname(_get_note())):
                    notes.write(_get_note(), "entries", sorted({*list_ours(), *new}))


def list_ours() -> List[str]:
    return list(filter(os.path.lexists, notes.read_strings(_get_note(), "entries")))


def forget_deleted() -> None:
    """Give up each entry that is gone: whoever brings it back owns it."""
    if os.path.exists(_get_note()):
        notes.write(_get_note(), "entries", list_ours())


def _list_entries() -> Set[str]:
    root = glob.escape(find_folder())
    return {layout.to_slashes(path) for each in _ENTRIES for path in glob.glob(f"{root}/{each}")}


def _get_note() -> str:
    return layout.to_slashes(os.path.expanduser("~/.local/state/wslcuda/uv-cache.json"))
