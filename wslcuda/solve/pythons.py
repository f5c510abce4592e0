"""Choose the Python that a build goes with."""

from wslcuda.catalog import python_tags, torch
from wslcuda.catalog.torch import Build
from wslcuda.index.listing import Index
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve.constraints import Constraints
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version

_OLDEST_FROM_UV = (3, 8)


def find_requested(constraints: Constraints, machine: Machine) -> str | None:
    """Return the version of the Python that is asked for, by version or by path."""
    if not constraints.python or "/" not in constraints.python:
        return constraints.python
    for python in machine.pythons:
        if python.origin == "asked":
            require_native(python.path, python.is_emulated, "Name an arm64 one, or a version.")
            return python.version
    raise Problem("no-such-python", f"{constraints.python} does not run as a Python 3")


def require_native(path: str, is_emulated: bool, hint: str) -> None:
    if is_emulated:
        evidence = ["Under Rosetta, torch has no MPS and ends at 2.2.2."]
        raise Problem("x86-python-under-rosetta", f"{path} has an Intel Python", evidence, hint)


def require_fitting_wheels(python: str, constraints: Constraints) -> None:
    if name := _find_unfit_wheel(python, constraints):
        hint = "All wheels and --python must agree."
        raise Problem(
            "no-wheel-for-python", f"{name} does not install on Python {python}", hint=hint
        )


def _find_unfit_wheel(python: str, constraints: Constraints) -> str | None:
    for name, tags in constraints.python_tags.items():
        if not python_tags.is_compatible(tags, python):
            return name
    return None


def find_preferred(machine: Machine) -> str | None:
    """Return the machine's own Python, which outweighs a newer torch unless it is before 3.8."""
    default = machine.default_python
    return default if default and parse_version(default) >= _OLDEST_FROM_UV else None


def choose(
    build: Build, request: Request, constraints: Constraints, machine: Machine, index: Index | None
) -> str | None:
    """Take the machine's own Python, else one that is here, else the newest that can be had."""
    usable = [python for python in build.pythons if not _find_unfit_wheel(python, constraints)]
    if machine.default_python in usable:
        return machine.default_python
    best_first = sorted(
        (python for python in usable if not python.endswith("t")),
        key=lambda python: (python not in build.no_audio, parse_version(python)),
        reverse=True,
    )
    here = {python.version for python in machine.pythons}
    for python in best_first:
        if python in here:
            return python
    if request.verb == "pick":
        return next(iter(best_first), None)
    if request.installer == "pip":
        return None
    offered = index.list_python_downloads() if index else None
    for python in best_first:
        if parse_version(python) >= _OLDEST_FROM_UV and (offered is None or python in offered):
            return python
    return None


def list_obtainable(request: Request, machine: Machine, index: Index | None) -> list[str]:
    """List the Pythons that an environment can have, in the order of `choose`.

    The last are those that only conda-forge provides, and that are taken only where pins need them.
    """
    known = {
        python for build in torch.load_builds(machine.system.platform) for python in build.pythons
    }
    newest_first = sorted(known, key=parse_version, reverse=True)
    usual = [python for python in newest_first if parse_version(python) >= _OLDEST_FROM_UV]
    here = [python for python in usual if any(found.version == python for found in machine.pythons)]
    offered = index.list_python_downloads() if index and request.verb == "up" else None
    downloads = [python for python in usual if offered is None or python in offered]
    if machine.system.os == "linux" or request.verb == "pick":
        downloads += ["3.7", "3.6"]
    others = [*here, *([] if request.installer == "pip" else downloads)]
    pythons = [machine.default_python, *(python for python in others if not python.endswith("t"))]
    return list(dict.fromkeys(filter(None, pythons)))


def format_span(versions: tuple[str, ...]) -> str:
    """Format versions as people say them: 3.9 to 3.12, 3.13t."""
    usual = [version for version in versions if not version.endswith("t")]
    free_threaded = [version for version in versions if version.endswith("t")]
    minors = [parse_version(version)[1] for version in usual]
    if len(usual) > 2 and minors[-1] - minors[0] == len(usual) - 1:
        usual = [f"{usual[0]} to {usual[-1]}"]
    return ", ".join(usual + free_threaded)
