"""Time `pick` against rigsolve, for a described machine and for the lab host itself."""

from collections.abc import Iterator

from benchmarks.measuring import WSLCUDA, Result, install, measure_medians
from tests.lab.host import Host

_RIGSOLVE = "~/.local/bin/rigsolve solve --want torch torchvision torchaudio"
_MACHINES = {
    "described": (
        "--os linux --gpu 'RTX 4090' --driver 580.65 --python 3.12",
        "--target 'RTX 4090,driver=580.65,python=3.12,linux'",
    ),
    "this machine": ("", ""),
}


def measure(rounds: int) -> Iterator[Result]:
    with Host.start(wsl=False) as host:
        install(host)
        install(host, "rigsolve==1.0.0")
        host.run("rm ~/.config/wslcuda/wslcuda.yml")  # The lab's mirrors: neither side asks one.
        for name, (ours, theirs) in _MACHINES.items():
            scripts = [f"{WSLCUDA} pick --offline {ours}", f"{_RIGSOLVE} {theirs}"]
            mine, other = measure_medians(host, scripts, 10 * rounds + 1)
            yield Result(f"pick --offline, {name}", mine, other, 0.6)
