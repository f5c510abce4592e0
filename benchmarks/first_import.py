"""Time a project from its clone to its script's imports, against uv, with PyPI's real packages."""

import contextlib
import statistics
from collections.abc import Iterator

from benchmarks import measuring, real_projects, throttle
from benchmarks.measuring import WSLCUDA, Result
from tests import servers
from tests.lab.host import HOME, RTX_5090, USER, Host

_UV = "~/.local/share/uv/tools/wslcuda/bin/uv"
_PROJECT = {
    "requirements.txt": "torch==2.14.1\ntransformers\npeft\ndatasets\n",
    "train.py": "import torch\nfrom datasets import load_dataset\n"
    "from peft import LoraConfig, get_peft_model\n"
    "from transformers import AutoModelForCausalLM, Trainer\n",
}
_OURS = f"{WSLCUDA} up . --yes --no-gpu-check --torch-mirror pypi"
_THEIRS = f"UV_SYSTEM_CERTS=1 {_UV} pip install -r requirements.txt"
_MAKE = f"{_UV} venv"
_IMPORT = ".venv/bin/python train.py"
_MOST_SECONDS_MORE = 2


def measure(rounds: int) -> Iterator[Result]:
    with Host.start(wsl=False, gpu=RTX_5090) as host:
        measuring.install(host)
        for results in zip(*(list(_measure_round(host)) for _ in range(rounds)), strict=True):
            ours, theirs = (
                statistics.median(getattr(each, side) for each in results)
                for side in ("ours", "theirs")
            )
            yield Result(results[0].work, ours, theirs, results[0].most, note=results[0].note)


def _measure_round(host: Host) -> Iterator[Result]:
    sides = [(_OURS, _OURS), (f"{_MAKE}; {_THEIRS}", _THEIRS)]
    cold, second, added = zip(*(_time_side(host, *side) for side in sides), strict=True)
    yield Result("up . to the imports, empty caches", cold[0], cold[1], 1.15)
    yield Result("A second clone", second[0], second[1], 0.7)
    limit = added[1] + _MOST_SECONDS_MORE
    yield Result("One more line", added[0], limit, 1, note="The other side is uv's time and 2 s.")
    with _throttling() as variables:
        slow = [_time_clone(host, "a", f"{variables}; {first}", is_cold=True) for first, _ in sides]
    yield Result("up . to the imports, at 50 MB/s", slow[0], slow[1], 1)


def _time_side(host: Host, first: str, again: str) -> list[float]:
    times = [
        _time_clone(host, "a", first, is_cold=True),
        _time_clone(host, "b", first, is_cold=False),
    ]
    host.run("echo einops >> b/requirements.txt")
    return [*times, measuring.time_script(host, f"cd b; {again}")]


def _time_clone(host: Host, folder: str, install: str, is_cold: bool) -> float:
    if is_cold:
        host.run(
            "rm -rf a b ~/.cache/uv ~/.cache/wslcuda/{bytecode,proofs} ~/.local/state/wslcuda; sync"
        )
    for name, text in _PROJECT.items():
        host.write(f"{HOME}/{folder}/{name}", text, USER)
    return measuring.time_script(host, f"cd {folder}; {install}; {_IMPORT}")


@contextlib.contextmanager
def _throttling() -> Iterator[str]:
    with servers.running(throttle.Throttle(real_projects.list_registries())) as url:
        yield f"export https_proxy={url}"
