"""Plan the checks. They run after any change, and whenever the record holds no proof of a pass."""

import hashlib
import json
import posixpath
from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

from wslcuda.components.base import Change, DesiredState, Expected, ExtraChecks, RoleVariables
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, Stack, Step
from wslcuda.settings import values
from wslcuda.solve import solver
from wslcuda.target.checks import known_limits
from wslcuda.target.envs import venv_state

if TYPE_CHECKING:
    from wslcuda.target.checks.project_checks import Project

MENDING_ROUNDS = 4


class _OptionalVariables(ExtraChecks, total=False):
    imports: list[str]
    project: "Project"
    accepts_limits: bool
    proof: str


class VerifyVariables(_OptionalVariables):
    cuda: str | None
    toolkit: bool
    cuda_home: str | None
    extra_toolkits: dict[str, list[str]]
    venv: str | None
    conda: str | None
    libtorch: str | None
    user: str
    packages: dict[str, str]
    arch_list: list[str]
    capabilities: list[str]
    gpu: bool
    devices: list[int]
    mps: bool


def is_requested(goal: DesiredState) -> bool:
    has_environment = goal.stack.venv or goal.solution.conda or goal.solution.libtorch_url
    return bool(has_environment or goal.installs_toolkit) and not goal.request.no_verify


def build_variables(goal: DesiredState) -> RoleVariables:
    return {"verify": _build_variables(goal, {})}


def plan(goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
    variables = _build_variables(goal, before.checks)
    project = variables.get("project")
    if not (before.has_changes or goal.request.command) and _is_proven(goal, variables):
        return Change({"verify": variables})
    if project and _may_share_proof(goal, project, variables):
        variables["proof"] = _hash([_hash_stack(goal.machine, variables), variables["devices"]])
    conda = goal.solution.conda
    is_checked = {
        "nvcc": variables["toolkit"] or (conda and "cuda-nvcc" in conda["after"]),
        "cuDNN": variables.get("cudnn"),
        "torch": variables["venv"] or variables["conda"],
        "the other packages": variables.get("imports"),
        "the project's imports": project and project["needs"],
        "libtorch": variables["libtorch"],
        "a container": variables.get("containers"),
        "each GPU": variables["gpu"],
        "your command": goal.request.command,
    }
    why = None if before.has_changes else "they have not passed with this stack, driver and GPUs"
    planned = [Step("verify", "check", [name for name in is_checked if is_checked[name]], why)]
    if project and project["builds"]:
        note = "in place, if a module that it writes is missing; this runs the project's code"
        scripts = [posixpath.join(*step) for step in project["builds"]]
        planned.insert(0, Step("verify", "build", scripts, note))
    if may_mend(goal):
        note = f"with other versions of what is not pinned, up to {MENDING_ROUNDS} times"
        planned.append(Step("verify", "retry", ["an import that fails"], note))
    return Change({"verify": variables}, planned)


def run_directly(variables: Mapping[str, object], link: Link) -> Mapping[str, object]:
    from wslcuda.target.checks import stack_checks

    options = cast(stack_checks.Options, variables)
    return link.call(stack_checks.converge, options=options, check=False)


def build_proofs(goal: DesiredState, checks: ExtraChecks, link: Link) -> dict[str, str]:
    """Return what the record keeps once the checks have passed."""
    variables, venv = _build_variables(goal, checks), goal.stack.venv
    is_read = venv and variables.get("project")
    installed = (
        link.call(venv_state.list_versions, path=venv, user=variables["user"])
        if is_read and venv
        else {}
    )
    return _build_proofs(goal, variables, installed)


def build_project(goal: DesiredState) -> "Project | None":
    code, stack = goal.constraints.declared.code, goal.stack
    if not (code and (code["needs"] or code["generated"] or code["command"]) and stack.packages):
        return None
    return code | {"packages": [*stack.requested, *(each.name for each in stack.inferred)]}


def may_mend(goal: DesiredState) -> bool:
    """Tell whether a failed import may lead to other versions. A lock or a bundle has only one."""
    request, project = goal.request, build_project(goal)
    is_fixed = goal.constraints.declared.lock or request.bundle or request.conda or request.offline
    return bool(project and project["needs"]) and not is_fixed


def get_proof_key(stack: Stack) -> str:
    """Return the first line of the keys under which the record keeps a stack's proofs."""
    return stack.venv or stack.conda or stack.libtorch or f"cuda-{stack.cuda}"


def _build_variables(goal: DesiredState, checks: ExtraChecks) -> VerifyVariables:
    stack, machine = goal.stack, goal.machine
    project, names = build_project(goal), stack.requested
    if project and project["needs"]:
        typed = {line.name for line in goal.constraints.declared.lines if line.is_typed}
        names = [name for name in names if name in typed]
    optional: _OptionalVariables = {"imports": names} if names else {}
    if project:
        optional["project"] = project
    if _has_unchosen_limit(goal):
        optional["accepts_limits"] = False
    # A toolkit that happens to be there is not this project's to prove.
    is_unneeded = goal.constraints.on_demand and not (
        goal.solution.toolkit_need or goal.installs_toolkit
    )
    return {
        "cuda": stack.cuda,
        "toolkit": goal.will_have_nvcc and not is_unneeded,
        "cuda_home": None if is_unneeded else goal.cuda_home_in_home,
        "extra_toolkits": {
            series: solver.list_architectures(series, None, machine)
            for series in stack.extra_toolkits
        },
        "venv": stack.venv,
        "conda": stack.conda,
        "libtorch": stack.libtorch,
        "user": machine.owner.name,
        "packages": stack.packages,
        "arch_list": goal.solution.arch_list,
        **machine.select_check_gpus(goal.request.no_gpu_check),
        **checks,
        **optional,
    }


def _may_share_proof(goal: DesiredState, project: "Project", variables: VerifyVariables) -> bool:
    """Tell whether the checks of a new environment depend on nothing but its wheels."""
    is_new = goal.machine.get_venv_state(goal.stack.venv or "")["state"] == "absent"
    has_own = project["command"] or project["generated"] or goal.constraints.declared.only_in_conda
    # An import may lead into a folder that is installed in place, other than the project's own.
    has_more = variables["toolkit"] or goal.solution.image or set(goal.stack.folders) - {"."}
    return is_new and goal.constraints.on_demand and not (has_own or has_more)


def _has_unchosen_limit(goal: DesiredState) -> bool:
    """Tell whether a torch or a project has led to a CUDA with a known limit on these GPUs."""
    request, built_for = goal.request, values.find_torch_series(f"+{goal.stack.variant}")
    is_chosen = request.cuda or values.find_torch_series(request.torch)
    has_limit = any(known_limits.find(built_for, gpu.capability) for gpu in goal.machine.gpus)
    return bool(has_limit and (request.names_packages or request.torch) and not is_chosen)


def _is_proven(goal: DesiredState, variables: VerifyVariables) -> bool:
    # A pass on the GPUs also answers a run that does not ask for them.
    installed = goal.machine.get_venv_state(goal.stack.venv or "").get("packages", {})
    asked = _build_proofs(goal, variables, installed)
    on_gpus = _build_proofs(goal, variables | {"gpu": True}, installed)
    recorded = goal.machine.record.proofs
    return all(recorded.get(key) in (asked[key], on_gpus[key]) for key in asked)


def _build_proofs(
    goal: DesiredState, variables: VerifyVariables, installed: Mapping[str, str]
) -> dict[str, str]:
    """Give each optional part its own proof, so that leaving it out needs no new one."""
    parts = list(variables["extra_toolkits"])
    if variables.get("cudnn"):
        parts.append(f"cudnn {variables['cudnn']}")
    parts += variables.get("containers", [])
    if variables["libtorch"]:
        parts.append(f"libtorch {variables['libtorch']}")
    key = get_proof_key(goal.stack)
    keys = [key, *(f"{key}\n{part}" for part in parts)]
    proofs = dict.fromkeys(keys, _hash_stack(goal.machine, variables))
    if project := variables.get("project"):  # A line that has only moved needs no new proof.
        needs = sorted([need["module"], need["name"]] for need in project["needs"])
        proofs[f"{key}\nproject"] = _hash(
            [proofs[key], needs, sorted(project["generated"]), installed]
        )
    return proofs


def _hash_stack(machine: Machine, variables: VerifyVariables) -> str:
    """Hash what was checked and where. Any change to this has every host verify again."""
    toolkit = "in the home" if variables["cuda_home"] else variables["toolkit"]
    what = [variables["cuda"], toolkit, variables["packages"], variables["gpu"]]
    where = [machine.driver.version if machine.driver else None, [gpu.name for gpu in machine.gpus]]
    return _hash([what, where])


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
