"""Read a snapshot: a machine in a file, for a bug report, which replays anywhere."""

from typing import Final, Literal

import msgspec
from msgspec import Struct

from wslcuda import stored
from wslcuda.machine import model
from wslcuda.machine.examined import Diagnostics
from wslcuda.results import UsageError
from wslcuda.target.facts.probe import Facts

FORMAT: Final = 1


class Snapshot(Struct, frozen=True):
    format: Literal[1]
    evidence: dict[str, object]
    """The probe's `Facts`, kept as they were saved: decoding them would drop unknown keys."""
    examination: Diagnostics


def read(path: str) -> Snapshot:
    snapshot = stored.read(path, Snapshot, "snapshot", FORMAT, was_typed=True)
    try:
        model.from_facts(msgspec.convert(snapshot.evidence, Facts))
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} is no snapshot: in its evidence, {str(error)[:200]}") from None
    return snapshot
