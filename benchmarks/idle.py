"""Time `up` on one host, and `plan --check` on a fleet, with nothing to do."""

import contextlib
import json
from collections.abc import Iterator

from benchmarks.measuring import ANSIBLE, WSLCUDA, Result, install, measure_medians
from tests.lab import cache
from tests.lab.controller import Controller
from tests.lab.host import HOME, USER, Host

_CROWD, _FLEET, _FEW = 250, 30, 3
# No checks on either side: an idle `up` runs none, and the playbook would.
_SETTINGS = {"cuda": "11.7", "no_gpu_check": True, "no_verify": True}
_PEAK_KB = (
    "python3 -c 'import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]);"
    " print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)'"
)


def measure(rounds: int) -> Iterator[Result]:
    with contextlib.ExitStack() as stack:
        first, here = stack.enter_context(Host.start()), stack.enter_context(Controller.start())
        variables = {
            f"wslcuda_{name}": value for name, value in (first.settings() | _SETTINGS).items()
        }
        variables["ansible_python_interpreter"] = "/usr/bin/python3"
        for host in (first, here):
            install(host)
        _write_inventory(first, "local", {"here": {"ansible_connection": "local"}}, variables)
        first.run(f"{WSLCUDA} up --yes --cuda 11.7 --no-gpu-check --no-verify")
        ours = f"{WSLCUDA} up --no-gpu-check --no-verify"
        yield _measure_idle("up with nothing to do, local", first, ours, "local", rounds)

        here.prepare().add("h0", first)
        _write_inventory(here, "one", {"h0": {}}, variables)
        flags = " ".join(
            f"--{name.replace('_', '-')} {value}" for name, value in first.settings().items()
        )
        yield _measure_idle(
            "up with nothing to do, SSH", here, f"{ours} -H h0 {flags}", "one", rounds
        )

        root = stack.enter_context(cache.temporary_folder())
        first.copy_out(root)
        for number in range(1, _FLEET):
            here.add(f"h{number}", stack.enter_context(Host.start(copy_of=root)))
        for count in (_FLEET, _FEW):
            _write_inventory(here, f"fleet{count}", {f"h{n}": {} for n in range(count)}, variables)
        # Each name has a connection and a process of its own, on one of the fleet's containers.
        crowd = {f"n{n}": {"ansible_host": f"h{n % _FLEET}"} for n in range(_CROWD)}
        _write_inventory(here, f"fleet{_CROWD}", crowd, variables)
        yield from _measure_fleet(here, rounds)


def _measure_idle(work: str, host: Host, ours: str, inventory: str, rounds: int) -> Result:
    theirs = f"{ANSIBLE} -i {inventory}.json wslcuda.gpu.site | grep 'changed=0 .*failed=0'"
    mine, other = measure_medians(host, [f"{ours} | grep 'Nothing to do'", theirs], 2 * rounds + 1)
    return Result(work, mine, other, 0.04)


def _measure_fleet(here: Host, rounds: int) -> Iterator[Result]:
    crowd, many, few = (
        f"{WSLCUDA} plan --check -i fleet{count}.json" for count in (_CROWD, _FLEET, _FEW)
    )
    played = f"{ANSIBLE} -i fleet{_FLEET}.json wslcuda.gpu.site --check --forks {_FLEET}"
    theirs = f"[ $({played} | grep -c 'changed=0 .*unreachable=0 .*failed=0') = {_FLEET} ]"
    ours_crowd, ours, ours_few, other = measure_medians(here, [crowd, many, few, theirs], rounds)
    yield Result(f"plan --check on {_FLEET} SSH hosts", ours, other, 1 / 15)
    yield Result(f"  per host, against that at {_FEW} hosts", ours / _FLEET, ours_few / _FEW, 1)
    yield Result(
        f"{_CROWD} hosts, per host, against {_FLEET}", ours_crowd / _CROWD, ours / _FLEET, 1
    )
    peak = int(here.run(f"{_PEAK_KB} {crowd}")) / 1000
    yield Result("  the controller's peak, against 300", peak, 300, 1, "MB")


def _write_inventory(
    host: Host, name: str, hosts: dict[str, dict[str, str]], variables: object
) -> None:
    host.write(
        f"{HOME}/{name}.json", json.dumps({"all": {"hosts": hosts, "vars": variables}}), USER
    )
