"""Time `doctor --explain` on a log at its limit, against an eighth of that."""

import statistics
import time
from collections.abc import Iterator

import wslcuda
from benchmarks.measuring import Result
from wslcuda.diagnosis.explaining import MOST_CHARACTERS

_LINES = (
    'app-1  |   File "/srv/v/lib/python3.12/site-packages/torch/nn/modules/module.py", line {}\n'
    "app-1  | step {}: could not load the checkpoint, so cuda:0 starts anew\n"
)


def measure(rounds: int) -> Iterator[Result]:
    log = "".join(_LINES.format(number, number) for number in range(MOST_CHARACTERS // 150))
    whole, part = (_time(log[: MOST_CHARACTERS // share], rounds) for share in (1, 8))
    yield Result("--explain on 8 MiB, against 8 times 1", whole, 8 * part, 1.2)


def _time(text: str, rounds: int) -> float:
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        wslcuda.explain(text)
        times.append(time.perf_counter() - started)
    return statistics.median(times)
