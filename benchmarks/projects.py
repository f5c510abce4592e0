"""Time a project's whole solve against one run of uv, and an idle `up .` against an idle `up`."""

import json
from collections.abc import Iterator

from benchmarks import measuring
from benchmarks.measuring import WSLCUDA, Result
from tests.lab.host import HOME, USER, Host

_UV = "~/.local/share/uv/tools/wslcuda/bin/uv"
_CACHES = "~/.cache/wslcuda/resolver ~/.cache/uv"
_SETS = {
    "a paper": "torch==2.4.1 transformers==4.46.3 diffusers==0.31.0 scikit-learn==1.2.2 einops",
    "vllm": "vllm",
}


def measure(rounds: int) -> Iterator[Result]:
    with Host.start() as host:
        measuring.install(host)
        for name, lines in _SETS.items():
            yield from _measure_solve(host, name, lines.split(), rounds)
        yield _measure_idle(host, rounds)


def _measure_solve(host: Host, name: str, lines: list[str], rounds: int) -> Iterator[Result]:
    """uv alone is told the right torch and Python, which is what wslcuda has to find."""
    host.write(f"{HOME}/set/requirements.txt", "\n".join(lines) + "\n", USER)
    ours = f"{WSLCUDA} pick set --torch-mirror pypi --json"
    stack = json.loads(host.run(ours))["stack"]
    pins = [f"{package}=={version}" for package, version in stack["packages"].items()]
    host.write(f"{HOME}/right.txt", "\n".join([*lines, *pins]) + "\n", USER)
    theirs = (
        f"UV_SYSTEM_CERTS=1 {_UV} pip compile right.txt --no-python-downloads "
        f"--python-version {stack['python']}"
    )
    cold: list[list[float]] = []
    for _ in range(rounds):
        host.run("rm -rf " + _CACHES)
        cold.append(measuring.measure_medians(host, [ours, theirs], 1))
    medians = [sorted(column)[len(column) // 2] for column in zip(*cold, strict=True)]
    note = f"{len(stack['resolved'])} packages"
    yield Result(f"solve {name}, cold", medians[0], medians[1], 3, note=note)
    warm = measuring.measure_medians(host, [ours, theirs], 3 * rounds)
    yield Result(f"solve {name}, warm", warm[0], warm[1], 3)


def _measure_idle(host: Host, rounds: int) -> Result:
    lines = ["torch==2.0.1", "einops", "tqdm", "pyyaml>=6", "six==1.16.0"]
    host.write(f"{HOME}/paper/requirements.txt", "\n".join(lines) + "\n", USER)
    up = f"{WSLCUDA} up --no-gpu-check --no-system"
    host.run(f"{up} paper --cuda 11.7 --yes; {up} --cuda 11.7 --yes")
    scripts = [f"{up} {words} | grep 'Nothing to do'" for words in ("paper", "")]
    with_path, bare = measuring.measure_medians(host, scripts, 5 * rounds)
    return Result("idle `up .` against idle `up`", with_path, bare, 1.2)
