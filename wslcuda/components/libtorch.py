"""Plan the folder into which one of libtorch's zips is unpacked."""

from collections.abc import Mapping
from typing import TypedDict, cast

from wslcuda.components import steps
from wslcuda.components.base import (
    Change,
    DesiredState,
    DiskNeed,
    Download,
    Expected,
    RoleVariables,
)
from wslcuda.hosts.link import Link
from wslcuda.results import Emit, Step
from wslcuda.sizes import format_size


class LibtorchVariables(TypedDict):
    path: str | None
    url: str
    refresh: bool
    user: str


def is_requested(goal: DesiredState) -> bool:
    return bool(goal.solution.libtorch_url)


def build_variables(goal: DesiredState) -> RoleVariables:
    return {"libtorch": _build_variables(goal)}


def plan(goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
    from wslcuda.target.envs import libtorch

    variables, state = _build_variables(goal), goal.machine.facts["libtorch"]
    assert state is not None
    url, path = variables["url"], state["path"]
    if libtorch.is_current(state, url, variables["refresh"]):
        return Change({"libtorch": variables}, steps.list_cudnn_link_steps("libtorch", state))
    size = link.call(libtorch.fetch_size, url=url)
    note = f"{format_size(size)}, into {path}" if size else f"into {path}"
    earlier = [f"libtorch {state['version']}"] if state["state"] == "libtorch" else []
    return Change(
        {"libtorch": variables},
        steps=steps.drop_empty(
            Step("libtorch", "unpack", [url], note),
            Step("libtorch", "move aside", earlier, f"to {path}.before-DATE"),
        ),
        downloads=[Download("zip", "libtorch", source=url)],
        disk_needs=[DiskNeed(path, size, state["free_bytes"], size)],
    )


def run_directly(variables: Mapping[str, object], link: Link) -> Mapping[str, object]:
    from wslcuda.target.envs import libtorch

    return link.call(libtorch.converge, options=cast(libtorch.Options, variables), check=False)


def _build_variables(goal: DesiredState) -> LibtorchVariables:
    url = goal.solution.libtorch_url
    assert url is not None
    return {
        "path": goal.stack.libtorch,
        "url": url,
        "refresh": goal.request.upgrade and url.endswith("latest.zip"),
        "user": goal.machine.owner.name,
    }
