"""Tell where a toolkit for a home comes from, and whether the one that is there will do."""

from typing import Optional, Sequence

from ..base.system import parse_version
from ..base.typed import TypedDict
from . import store
from .store import Folder, Pins

# Each source with the first series whose nvcc it has. The smallest download comes first.
FIRST_SERIES = {"pypi": "13.0", "conda-forge": "12.0", "nvidia": "11.0"}
TITLES = {"pypi": "PyPI", "conda-forge": "conda-forge", "nvidia": "NVIDIA's archive"}


class Wanted(TypedDict):
    cuda: str
    source: Optional[str]  # None takes the best, and keeps a toolkit from any.
    libraries: bool  # Whether it has to have those that torch's headers include.
    pins: Pins


def has_series(source: str, series: str) -> bool:
    return parse_version(series) >= parse_version(FIRST_SERIES[source])


def choose_source(series: str) -> str:
    return next((source for source in FIRST_SERIES if has_series(source, series)), "nvidia")


def is_current(folders: Sequence[Folder], path: str, wanted: Wanted) -> bool:
    note = store.find_whole(folders, path, wanted["pins"])
    if note is None or wanted["source"] not in (None, note["source"]):
        return False
    return note["has_libraries"] or not wanted["libraries"]
