"""Which Python a build goes with."""

from wslcuda.catalog import python_tags
from wslcuda.catalog.torch import Build
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve.listing import Index
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version

_OLDEST_FROM_UV = (3, 8)


def find_requested(request: Request, machine: Machine) -> str | None:
    if not request.python or "/" not in request.python:
        return request.python
    for python in machine.pythons:
        if python.origin == "asked":
            require_native(python.path, python.is_emulated, "Name an arm64 one, or a version.")
            return python.version
    raise Problem("no-such-python", f"{request.python} does not run as a Python 3")


def require_native(path: str, is_emulated: bool, hint: str) -> None:
    if is_emulated:
        evidence = ["Under Rosetta, torch has no MPS and ends at 2.2.2."]
        raise Problem("x86-python-under-rosetta", f"{path} has an Intel Python", evidence, hint)


def require_fitting_wheels(python: str, request: Request) -> None:
    if name := _find_unfit_wheel(python, request):
        hint = "All wheels and --python must agree."
        raise Problem(
            "no-wheel-for-python", f"{name} does not install on Python {python}", hint=hint
        )


def _find_unfit_wheel(python: str, request: Request) -> str | None:
    named = request.steering.python_tags.items()
    return next((name for name, tags in named if not python_tags.is_compatible(tags, python)), None)


def find_preferred(machine: Machine) -> str | None:
    """The machine's own, which outweighs a newer torch. One as old as 3.6 does not."""
    default = machine.default_python
    return default if default and parse_version(default) >= _OLDEST_FROM_UV else None


def choose(build: Build, request: Request, machine: Machine, index: Index | None) -> str | None:
    """The machine's own, else one that is here, else the newest that can be had."""
    usable = [each for each in build.pythons if not _find_unfit_wheel(each, request)]
    if machine.default_python in usable:
        return machine.default_python
    best_first = sorted(
        (each for each in usable if not each.endswith("t")),
        key=lambda each: (each not in build.no_audio, parse_version(each)),
        reverse=True,
    )
    here = {each.version for each in machine.pythons}
    found = next((each for each in best_first if each in here), None)
    if found or request.verb == "pick":
        return found or next(iter(best_first), None)
    if request.installer == "pip":
        return None
    offered = index.python_downloads() if index else None
    return next(
        (
            each
            for each in best_first
            if parse_version(each) >= _OLDEST_FROM_UV and (offered is None or each in offered)
        ),
        None,
    )


def format_span(versions: tuple[str, ...]) -> str:
    """As people say it: 3.9 to 3.12, 3.13t."""
    usual = [each for each in versions if not each.endswith("t")]
    is_unbroken = (
        len(usual) > 2
        and parse_version(usual[-1])[1] - parse_version(usual[0])[1] == len(usual) - 1
    )
    first = [f"{usual[0]} to {usual[-1]}"] if is_unbroken else usual
    return ", ".join([*first, *(each for each in versions if each.endswith("t"))])
