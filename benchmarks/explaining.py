"""Time `doctor --explain` and `run` through the command line, against their limits in seconds."""

from collections.abc import Iterator

from benchmarks import measuring
from benchmarks.measuring import WSLCUDA, Result
from tests.lab.host import HOME, USER, Host
from wslcuda.diagnosis.explaining import MOST_CHARACTERS

_LINES = (
    'app-1  |   File "/srv/v/lib/python3.12/site-packages/torch/nn/modules/module.py", line {}\n'
    "app-1  | step {}: could not load the checkpoint, so cuda:0 starts anew\n"
)
_LARGE = "".join(_LINES.format(number, number) for number in range(MOST_CHARACTERS // 150))
# Each with its limit.
_LOGS = {
    "without a wheel": ("RuntimeError: no kernel image is available", 0.5),
    "with wheels": ("ImportError: cannot import name 'AdamW' from 'transformers'", 5),
    "on 8 MiB": (_LARGE[:MOST_CHARACTERS], 3),
}


def measure(rounds: int) -> Iterator[Result]:
    with Host.start() as host:
        measuring.install(host)
        for name, (text, limit) in _LOGS.items():
            host.write(f"{HOME}/log", text, USER)
            [ours] = measuring.measure_medians(host, [f"{WSLCUDA} doctor --explain log"], rounds)
            yield Result(f"--explain {name}, against its limit", ours, limit, 1)
        host.write(f"{HOME}/paper/requirements.txt", "six\n", USER)
        host.run(f"{WSLCUDA} up paper --no-gpu-check --no-system --cuda 11.7 --yes")
        scripts = [
            f"cd paper; {start}python -c pass" for start in (f"{WSLCUDA} run ", ".venv/bin/")
        ]
        ours, plain = measuring.measure_medians(host, scripts, 5 * rounds)
        yield Result("what run adds, against its limit", ours - plain, 0.1, 1)
