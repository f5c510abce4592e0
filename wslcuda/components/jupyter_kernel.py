"""Plan the Jupyter kernel of the environment."""

from collections.abc import Mapping
from typing import TypedDict

from wslcuda.components.base import Change, DesiredState, Expected, RoleVariables
from wslcuda.hosts.link import Link
from wslcuda.results import Emit, Step


class KernelVariables(TypedDict):
    venv: str | None
    user: str


def is_requested(goal: DesiredState) -> bool:
    return goal.request.kernel and bool(goal.stack.venv)


def build_variables(goal: DesiredState) -> RoleVariables:
    variables: KernelVariables = {"venv": goal.stack.venv, "user": goal.machine.owner.name}
    return {"jupyter_kernel": variables}


def plan(goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
    from wslcuda.target.envs import jupyter_kernel

    venv, note = str(goal.stack.venv), None
    if not link.is_replay:
        state = link.call(jupyter_kernel.observe, venv=venv, user=goal.machine.owner.name)
        if state["is_current"] and not before.has_changes:
            return Change(build_variables(goal))
        note = "in " + state["path"].rpartition("/")[0]
    title = f"the kernel {jupyter_kernel.get_title(venv)} (wslcuda)"
    return Change(build_variables(goal), [Step("jupyter_kernel", "register", [title], note)])


def run_directly(variables: Mapping[str, object], link: Link) -> Mapping[str, object]:
    from wslcuda.target.envs import jupyter_kernel

    options: jupyter_kernel.Options = {"venv": str(variables["venv"])}
    return link.call(jupyter_kernel.converge, options=options, check=False)
