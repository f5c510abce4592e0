"""These causes lie in an environment that is absent, half made, or moved."""

import shlex

from wslcuda.diagnosis import fixes
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import Cause, Detection


@Cause(
    "run-in-progress",
    "Another wslcuda run is going on",
    tell="wslcuda status says so.",
    remedy="# Once it has ended, look again:\nwslcuda doctor",
    severity="warning",
)
def run_in_progress(case: Case) -> Detection | None:
    if not case.machine.is_busy:
        return None
    skipped = "apt, the toolkit and the environment" if case.is_half_made else "apt and the toolkit"
    return Detection(f"What it may be changing was not judged: {skipped}.")


@Cause(
    "not-set-up",
    "Nothing is set up here yet",
    tell="wslcuda status lists no torch, and no environment is active.",
    remedy="wslcuda up",
    severity="warning",
    explains=("pep-668", "torch-missing", "no-wheel-for-python"),
)
def not_set_up(case: Case) -> Detection | None:
    machine, request = case.machine, case.request
    is_bare = case.lacks_torch and case.python.kind == "system" and not machine.environments
    if not is_bare or request.python or request.venv or case.is_half_made:
        return None
    evidence = f"wslcuda has set up no environment, and {case.python.path} has no torch."
    return Detection(
        evidence,
        fixes.format_up(case, no_system=machine.system.os == "linux" and not machine.system.apt),
    )


@Cause(
    "environment-moved",
    "The environment was moved or copied, and its scripts still lead to the old place",
    tell="the first line of its bin/pip names another folder.",
    remedy="# Move it back, or make a new environment:\nwslcuda up --venv PATH",
    explains=("nvcc-not-on-path",),
)
def environment_moved(case: Case) -> Detection | None:
    venv = case.python.prefix
    origin = case.machine.get_venv_state(venv).get("moved_from")
    if not origin:
        return None
    # -T: into a folder that is there, mv would nest it.
    back = shlex.join(["mv", "-T", "--no-clobber", venv, origin])
    command = fixes.format_up(case, cuda=case.torch_cuda, venv=venv + "-new", no_system=True)
    fix = f"# Make a new environment:\n{command}"
    if case.python.os == "linux":
        fix += f"\n# Or move it back: {back}"
    return Detection(f"{venv} was made as {origin}.", fix)
