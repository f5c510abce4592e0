"""Hold the download of a toolkit for a home against that of NVIDIA's cuda-toolkit-X-Y."""

import json
from collections.abc import Iterator

from benchmarks.measuring import Result
from tests.lab.host import Host

# NVIDIA's repository is out of the lab's reach. This is the sum of the Size fields of
# cuda-toolkit-12-8 (12.8.1) and all that it depends on, from a public copy of its package list.
_WHOLE_TOOLKIT_MB = 3659
_COUNT_RECEIVED = (
    'awk \'$1 != "lo:" && NR > 2 { sum += $2 } END { printf "%.0f", sum }\' /proc/net/dev'
)


def measure(rounds: int) -> Iterator[Result]:
    """Count what the network card receives during a real install on a bare host."""
    for series in ("12.8", "13.0"):
        with Host.start() as host:
            host.run("/src/run --version")
            before = int(host.run(_COUNT_RECEIVED))
            words = f"up --yes --json --rootless --cuda {series} --torch none --no-gpu-check"
            [report] = json.loads(host.run("/src/run " + words))["hosts"]
            received = (int(host.run(_COUNT_RECEIVED)) - before) / 10**6
            compiled = {check["name"]: check["result"] for check in report["checks"]}
            assert compiled["nvcc compiles"] == "passed"
            work = f"--rootless toolkit {series}, with a gcc"
            yield Result(work, received, _WHOLE_TOOLKIT_MB, 0.25, "MB")
