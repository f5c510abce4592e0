"""The catalog holds facts about CUDA releases, torch builds, GPUs and distros, in data/."""

from pathlib import Path
from typing import TypeVar

import msgspec

DATA = Path(__file__).parent / "data"
T = TypeVar("T")


def load(name: str, kind: type[T]) -> T:
    """Read a JSON file of data/. Keys that `kind` lacks, such as notes, are passed over."""
    return msgspec.json.decode((DATA / f"{name}.json").read_bytes(), type=kind)
