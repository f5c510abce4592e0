"""Plan a conda environment with a CUDA build of torch from conda-forge."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypedDict, cast

from wslcuda.components import project_steps, steps
from wslcuda.components.base import (
    UNPACKED_RATIO,
    Change,
    DesiredState,
    DiskNeed,
    Download,
    Expected,
    RoleVariables,
)
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, Step
from wslcuda.sizes import format_size
from wslcuda.target import Problem
from wslcuda.target.envs import extra_packages
from wslcuda.target.envs.venv_options import Resolution

if TYPE_CHECKING:
    from wslcuda.target.envs.states import CondaPackage, CondaState


class CondaVariables(TypedDict):
    prefix: str | None
    specs: list[str]
    cuda: str | None
    approved: list[str]
    additions: list[str]
    sources: Resolution
    pypi_mirror: str | None
    user: str


def is_requested(goal: DesiredState) -> bool:
    return bool(goal.solution.conda)


def build_variables(goal: DesiredState) -> RoleVariables:
    return {"conda": _build_variables(goal)}


def plan(goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
    variables, state = _build_variables(goal), _get_state(goal.machine)
    transaction = goal.solution.conda
    assert transaction is not None
    additions = extra_packages.list_unmet_specs(state, variables["additions"])
    planned, warnings = _list_steps(goal, state, additions), []
    if additions:
        from wslcuda.components import pip_packages

        mirror = pip_packages.choose_pypi_mirror("conda", goal, state["path"], True, link)
        variables["pypi_mirror"] = mirror.url
        replacements = pip_packages.list_replacement_steps(
            "conda", state, variables["additions"], {}
        )
        indexes = project_steps.list_index_steps("conda", goal.constraints.declared.indexes)
        planned = [*indexes, *mirror.steps, *planned, *replacements]
        if state["packages"]:
            warnings.append(pip_packages.warn_of_unknown_replacements(state["path"]))
    downloads = [
        *(
            Download("conda", name, _format_build(package))
            for name, package in transaction["link"].items()
        ),
        *(Download("wheel", spec, source=variables["pypi_mirror"]) for spec in additions),
    ]
    size = UNPACKED_RATIO * transaction["download_bytes"]
    need = DiskNeed(state["path"], size, state["free_bytes"], transaction["download_bytes"])
    return Change({"conda": variables}, planned, warnings, downloads, [need])


def run_directly(variables: Mapping[str, object], link: Link) -> Mapping[str, object]:
    from wslcuda.target.envs import conda

    return link.call(conda.converge, options=cast(conda.Options, variables), check=False)


def _get_state(machine: Machine) -> "CondaState":
    state = machine.facts["conda"]
    assert state is not None
    return state


def _build_variables(goal: DesiredState) -> CondaVariables:
    transaction = goal.solution.conda
    assert transaction is not None
    sources = project_steps.build_resolution(goal)
    if tied := sources.get("origins"):
        message = f"with --conda, pip installs {next(iter(tied))}, and cannot tie it to its index"
        raise Problem("bad-setting", message, hint="Name that index with --index-url instead.")
    return {
        "sources": sources,
        "prefix": goal.stack.conda,
        "specs": transaction["specs"],
        "cuda": goal.stack.cuda,
        "approved": transaction["unlink"],
        "additions": list(goal.constraints.additions),
        "pypi_mirror": goal.request.pypi_mirror,
        "user": goal.machine.owner.name,
    }


def _list_steps(goal: DesiredState, state: "CondaState", additions: list[str]) -> list[Step]:
    from wslcuda.target.envs import conda

    transaction = goal.solution.conda
    assert transaction is not None
    old, new = state["conda_packages"], transaction["link"]
    named = {spec.partition("=")[0] for spec in transaction["specs"]}
    installs = [
        steps.format_change(
            name, _format_build(old[name]) if name in old else None, _format_build(package)
        )
        for name, package in new.items()
        if name in named or name in old
    ]
    note = f"from conda-forge; {len(new)} packages in all"
    if transaction["download_bytes"]:
        note += f", {format_size(transaction['download_bytes'])} to download"
    is_pinned = state["pinned"] == conda.build_pinned_lines(state["pinned"], transaction["after"])
    created = [state["path"]] if state["state"] == "absent" else []
    pin_files = [] if is_pinned else ["conda-meta/pinned"]
    added = list(map(extra_packages.strip_hashes, additions))
    return steps.drop_empty(
        Step("conda", "create", created, "with " + state["program"]),
        Step("conda", "remove", [name for name in transaction["unlink"] if name not in new]),
        Step("conda", "install", installs, note),
        Step("conda", "add", added, "with pip; torch stays as it is"),
        Step("conda", "write", pin_files, "so that conda keeps this torch"),
        *steps.list_cudnn_link_steps("conda", state),
    )


def _format_build(package: "CondaPackage") -> str:
    return f"{package['version']} {package['build']}"
