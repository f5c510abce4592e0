"""Time the build of torch-scatter against pip's, and a second environment against the first."""

import statistics
from collections.abc import Iterator

from benchmarks import measuring
from benchmarks.measuring import WSLCUDA, Result
from tests.lab.host import Host

_UP = (
    f"{WSLCUDA} up --rootless --cuda 13.0 --torch-mirror pypi --packages torch --yes --no-verify"
    " --venv"
)
# The first is the list that torch itself is published with for CUDA 13.0.
_LISTS = {"published": "7.5;8.0;8.6;9.0;10.0;12.0+PTX", "same": "8.9"}


def measure(rounds: int) -> Iterator[Result]:
    with Host.start() as host:
        measuring.install(host)
        host.run("""sed -i 's/, "no_build_deps": true//' ~/.config/wslcuda/wslcuda.yml""")
        times = [_measure_round(host) for _ in range(rounds)]
    first, second, published, same = map(statistics.median, zip(*times, strict=True))
    yield Result("torch-scatter; pip has the usual GPUs", first, published, 0.5)
    yield Result("torch-scatter; pip has the same GPU", first, same, 1)
    yield Result("second environment against the first", second, first, 0.05)


def _measure_round(host: Host) -> list[float]:
    """Each environment has its torch before the clock starts."""
    names = ["first", "second", *_LISTS]
    host.run(f"rm -rf {' '.join(names)} ~/.cache/wslcuda/wheels")
    for name in names:
        host.run(f"{_UP} ./{name}")
    ours = [f"{_UP} ./{name} --with torch-scatter==2.1.2" for name in names[:2]]
    theirs = [
        f". {name}/bin/activate; TORCH_CUDA_ARCH_LIST='{gpus}' FORCE_CUDA=1 "
        "pip install --no-cache-dir --no-build-isolation torch-scatter==2.1.2"
        for name, gpus in _LISTS.items()
    ]
    return [measuring.time_script(host, script) for script in [*ours, *theirs]]
