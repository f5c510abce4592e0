"""Use the torch of the system's or the active Python, where that fits the project and the GPU.

The solver already keeps an installed torch that fits. So it is shown the environment as that would
be on the image, and its answer counts if it has kept torch and cost the project nothing.
"""

import datetime
from collections.abc import Callable
from dataclasses import replace

import msgspec

from wslcuda.catalog import packages
from wslcuda.inputs import specs
from wslcuda.inputs.declared import Declared, Line
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve import remembered
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.addons import known
from wslcuda.target.base import distributions
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import layer
from wslcuda.target.envs.states import VenvState
from wslcuda.target.envs.venv_options import Image

_Solve = Callable[[Request, Constraints, Machine], Solution]
# A torch of so much later than a project's last change is likelier to break it than its own is.
_MOST_LATER = datetime.timedelta(days=366)


def solve(
    request: Request, constraints: Constraints, machine: Machine, solve_on: _Solve
) -> Solution:
    path = remembered.find_venv(request, machine)
    state = machine.get_venv_state(path or "")

    def solve_alone() -> Solution:
        return solve_on(request, constraints, _show(machine, state, None))

    for image in _list_candidates(request, constraints.declared, machine, state):
        held = replace(constraints, declared=_add_constraints(constraints.declared, image))
        may_relax = request.relax and "layer" in state
        try:
            solution = solve_on(
                replace(request, relax=may_relax), held, _show(machine, state, image)
            )
        except Problem as problem:
            if problem.code in ("not-confirmed", "mirror-unreachable", "interrupted"):
                raise
            continue
        if not (solution.choice and solution.choice.is_kept and solution.stack.venv == path):
            continue
        # The image's Python may be too new for the wheels of the project's pins.
        builds = set(solution.stack.builds) - set(known.ADDONS)
        if builds and "layer" not in state:
            alone = solve_alone()
            if not builds <= set(alone.stack.builds):
                return alone
        return replace(solution, request=request, image=image, python=image["python"])
    return solve_alone()


def _list_candidates(
    request: Request, declared: Declared, machine: Machine, state: VenvState
) -> list[Image]:
    # Each of these asks for certain files, or for a set that stands alone.
    if request.fresh or request.upgrade or request.lock or request.bundle or request.bundle_output:
        return []
    images = machine.facts.get("images", [])
    if "layer" in state:
        return [image for image in images if image["python"] == state["layer"]["python"]]
    is_hashed = declared.lock or any(line.hashes for line in declared.lines)
    if state["state"] != "absent" or not request.path or request.conda or is_hashed:
        return []
    day = None if request.as_of == "none" else request.as_of or declared.idle_since
    return [
        image
        for image in images
        if "/" not in (request.python or "") or request.python == image["python"]
        if _meets_lines(image, declared, machine) and _is_of_its_time(image, day)
    ]


def _meets_lines(image: Image, declared: Declared, machine: Machine) -> bool:
    lines = [*declared.lines, *declared.constraints, *(declared.advice or Declared()).lines]
    return all(
        specs.admits(specs.parse(line).specifier, image["packages"]["torch"])
        for line in lines
        if line.name == "torch" and line.is_from_index and "+" not in line.text
        if specs.applies(line, image["version"], machine.system)
    )


def _is_of_its_time(image: Image, day: str | None) -> bool:
    if not day:
        return True
    last = (datetime.date.fromisoformat(day) + _MOST_LATER).isoformat()
    minor = parse_version(image["packages"]["torch"])[:2]
    releases = packages.load_releases().items()
    return any(parse_version(name)[:2] >= minor and each.day <= last for name, each in releases)


def _add_constraints(declared: Declared, image: Image) -> Declared:
    """Keep what the image's PIP_CONSTRAINT pins beneath its torch, such as NumPy 1."""
    held = [
        Line(text, "PIP_CONSTRAINT", distributions.parse_name(text))
        for text in image["constraints"]
    ]
    return msgspec.structs.replace(declared, constraints=[*declared.constraints, *held])


def _show(machine: Machine, state: VenvState, image: Image | None) -> Machine:
    """Return the machine with the environment as it would be on that image, or on none."""
    shown = layer.predict(state, image)
    others = [each for each in machine.facts["environments"] if each["path"] != state["path"]]
    remembered = dict(machine.record.environments)
    if image and not layer.is_current(state, image):  # Its series was of another torch.
        remembered.pop(state["path"], None)
    if shown == state:
        return machine
    return msgspec.structs.replace(
        machine,
        facts=machine.facts | {"environments": [*others, shown]},
        record=msgspec.structs.replace(machine.record, environments=remembered),
    )
