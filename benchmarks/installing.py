"""Time the first `up`, a second environment, and `doctor`, with real cu117 wheels."""

import contextlib
import re
import statistics
import sys
from collections.abc import Iterator

from benchmarks import mirror
from benchmarks.measuring import WSLCUDA, Result, install, measure_medians, time_script
from tests import servers
from tests.lab import cache
from tests.lab.host import Host

_GUIDE = "bash /src/benchmarks/guide.sh"
_IMPORT = "{}/bin/python -c 'import torch'"


def measure(rounds: int) -> Iterator[Result]:
    with cache.temporary_folder() as kept:
        server = mirror.Mirror(kept)
        with servers.running(server) as url:
            with _start_bare_host(url) as host:  # So that the mirror has Debian's packages.
                host.run(f"{_GUIDE} download {host.url}/cuda")
            by_work: dict[str, list[Result]] = {}
            for number in range(1, rounds + 1):
                for result in _measure_round(server, url):
                    by_work.setdefault(result.work, []).append(result)
                    # A round is long, so a later failure must not take its figures along.
                    print(f"round {number}: {result}", file=sys.stderr)
    for same in by_work.values():
        ours, theirs = (
            statistics.median(getattr(result, side) for result in same)
            for side in ("ours", "theirs")
        )
        middle = sorted(same, key=lambda result: result.ours)[len(same) // 2]
        yield Result(middle.work, ours, theirs, middle.most, note=middle.note)


def _measure_round(server: mirror.Mirror, url: str) -> Iterator[Result]:
    # PyPI's mirror is in pip.conf, which both sides read.
    stack = f"--cuda 11.7 --cuda-mirror {url}/cuda --torch-mirror {url}/whl"
    up = f"{WSLCUDA} up --yes --no-gpu-check {stack}"
    with _start_bare_host(url) as host:
        before = server.bandwidth.sent
        first = time_script(host, f"{up} --venv ~/a; {_IMPORT.format('a')}")
        sent, steps = server.bandwidth.sent - before, _read_steps(host)
        second = time_script(host, f"{up} --venv ~/b; {_IMPORT.format('b')}")
        # collect_env runs pip and nvcc, so the environment is activated for both.
        scripts = [f"{WSLCUDA} doctor --no-gpu-check", "python -m torch.utils.collect_env"]
        doctor, collect = measure_medians(
            host, [f". a/bin/activate; {script}" for script in scripts], 5
        )
    with _start_bare_host(url) as host:
        system = f"{_GUIDE} system {url}/cuda"
        by_hand = time_script(host, f"{system}; {_GUIDE} wheels a {url}/whl; {_IMPORT.format('a')}")
        before = server.bandwidth.sent
        by_pip = time_script(host, f"{_GUIDE} wheels b {url}/whl; {_IMPORT.format('b')}")
        if server.bandwidth.sent - before > 50e6:
            raise RuntimeError("pip's cache was not warm")
    floor = f"That is {sent / 1e6:.0f} MB at 50 MB/s."
    yield Result("First up to import torch", first, by_hand, 0.5, note=steps)
    yield Result("  against its bytes", first, sent / mirror.BYTES_PER_S, 1.4, note=floor)
    yield Result("A second environment", second, by_pip, 1 / 3)
    yield Result("doctor", doctor, collect, 0.5)
    from_bundle, bundles_steps = _time_bundle(url, stack)
    yield Result("up --bundle, against a first up", from_bundle, first, 0.8, note=bundles_steps)


def _time_bundle(url: str, stack: str) -> tuple[float, str]:
    """Return the seconds of `up --bundle`, and of its steps. Making the bundle is not timed."""
    with _start_bare_host(url) as host:
        # A bundle holds wslcuda's own requirements, which the mirror's PyPI lacks.
        host.use_real_pypi()
        host.run(f"{WSLCUDA} bundle -o stack.tar {stack}; rm -r ~/.cache/wslcuda/files")
        up = f"{WSLCUDA} up --yes --no-gpu-check --bundle stack.tar --venv ~/a"
        return time_script(host, f"{up}; {_IMPORT.format('a')}"), _read_steps(host)


def _read_steps(host: Host) -> str:
    """Return the seconds of each step, as the `up` that was timed last has printed them."""
    steps = re.findall(r"(?m)^ +ok +(.+?) +(\d+) s$", host.run("cat /tmp/timed"))
    if not steps:
        raise RuntimeError("up has printed no step with its seconds")
    return "; ".join(f"{title}: {seconds} s" for title, seconds in steps)


@contextlib.contextmanager
def _start_bare_host(url: str) -> Iterator[Host]:
    with Host.start() as host:
        install(host)
        host.run("rm -rf ~/.cache/uv ~/.cache/pip")
        proxy = f'Acquire::http::Proxy "{url}";\nAcquire::http::Proxy::127.0.0.1 "DIRECT";\n'
        host.write("/etc/apt/apt.conf.d/mirror", proxy)
        # pip keeps nothing from plain HTTP, unless the host is trusted.
        settings = f"[global]\nindex-url = {url}/simple\ntrusted-host = 127.0.0.1\n"
        host.write("/etc/pip.conf", settings)
        yield host
