"""Count the bytes that the mirrors send for eight hosts with --via-controller, and for one."""

import contextlib
import statistics
import subprocess
from collections.abc import Iterator

from benchmarks.measuring import Result
from tests.lab import cache
from tests.lab.isolated import Fleet, start_isolated


def measure(rounds: int) -> Iterator[Result]:
    many, one = (statistics.median(_count(size) / 1e6 for _ in range(rounds)) for size in (8, 1))
    yield Result("Bytes for 8 hosts, against one's", many, one, 1.05, "MB")


def _count(size: int) -> int:
    """Count what the lab's index of torch sends. PyPI's files take the same way."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(cache.temporary_folder())
        hosts = {f"host{number}": stack.enter_context(start_isolated()) for number in range(size)}
        fleet = Fleet(folder, hosts)
        url = stack.enter_context(fleet.serve())
        words = f"--cuda 11.7 --no-system --no-verify --torch-mirror {url}/torch/whl"
        reports = fleet.up(words, stderr=subprocess.DEVNULL)  # Its plans would bury the table.
        if any(report["result"] != "ok" for report in reports.values()):
            raise RuntimeError(reports)
        return sum(size for _, size in fleet.sent)
