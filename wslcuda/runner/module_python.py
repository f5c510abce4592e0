"""Which Python on a host runs Ansible's modules."""

from wslcuda.machine.model import Machine
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version

# From each ansible-core on, the oldest Python that a host may have.
_MINIMUM_PYTHONS = (((2, 20), "3.9"), ((2, 18), "3.8"), ((2, 17), "3.7"))
# The Python here with which the newest ansible-core that manages each older one is installed.
_CONTROLLERS = {"3.8": "3.11", "3.7": "3.10"}


def choose(own: tuple[str, str], machine: Machine, core: str, ours: str | None) -> str:
    """`own` is the path and version of the usual one; `ours` is this program's, on this machine."""
    floor = next((each for first, each in _MINIMUM_PYTHONS if parse_version(core) >= first), "3.7")
    others = [(each.path, each.version) for each in machine.pythons if each.origin == "system"]
    for path, version in (own, *others):
        if parse_version(version) >= parse_version(floor):
            return path
    if ours:
        return ours
    older = _CONTROLLERS.get(own[1])
    alternative = f", or install wslcuda with Python {older}, which has an older ansible-core"
    raise Problem(
        "python-too-old",
        f"ansible-core {core} cannot manage this host's Python",
        [f"It has {own[1]}, and needs {floor} or later."],
        f"Install python{floor} or later there, beside its own{alternative * bool(older)}.",
    )
