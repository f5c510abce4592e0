"""Choose the Python that runs Ansible's modules on a host."""

from wslcuda.machine.model import Machine
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version

# From each ansible-core on, the oldest Python that a host may have.
_MINIMUM_PYTHONS = (((2, 20), "3.9"), ((2, 18), "3.8"), ((2, 17), "3.7"))
# The Python here with which the newest ansible-core that manages each older one is installed.
_CONTROLLERS = {"3.8": "3.11", "3.7": "3.10"}


def choose(usual: tuple[str, str], machine: Machine, core: str, ours: str | None) -> str:
    """Return the first Python that ansible-core `core` can manage.

    `usual` is the path and version of the host's usual one. `ours` is the path of this program's,
    if the host is this machine.
    """
    minimum = next(
        (version for first, version in _MINIMUM_PYTHONS if parse_version(core) >= first), "3.7"
    )
    others = [
        (python.path, python.version) for python in machine.pythons if python.origin == "system"
    ]
    for path, version in (usual, *others):
        if parse_version(version) >= parse_version(minimum):
            return path
    if ours:
        return ours
    older = _CONTROLLERS.get(usual[1])
    hint = f"Install python{minimum} or later there, beside its own"
    if older:
        hint += f", or install wslcuda with Python {older}, which has an older ansible-core"
    raise Problem(
        "python-too-old",
        f"ansible-core {core} cannot manage this host's Python",
        [f"It has {usual[1]}, and needs {minimum} or later."],
        hint + ".",
    )
