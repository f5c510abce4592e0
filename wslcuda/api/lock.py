"""`lock`'s way through: plan as `up` would, then pin the outcome."""

import msgspec

from wslcuda.components import drafting, variables
from wslcuda.engine.planning import Plan, Work
from wslcuda.hosts.link import Link
from wslcuda.inputs import locked
from wslcuda.lockfile import FORMAT, Lock, Wheel
from wslcuda.machine.model import Machine
from wslcuda.solve.solver import Solution
from wslcuda.target import Json, Problem
from wslcuda.target.apt import package_names
from wslcuda.target.envs import extra_packages, wheel_lock
from wslcuda.target.nvidia import compiler

# Outside WSL these depend on the driver, and are never ours.
_WITH_DRIVER = ("cuda", "cuda-runtime", "cuda-demo-suite", "nvidia-gds")


def build_lock(plan: Work, link: Link, warnings: list[str]) -> Lock:
    if link.is_replay:
        raise Problem("bad-setting", "a lock needs the machine itself, not a snapshot")
    if not isinstance(plan, Plan):
        message = "dpkg is busy, or an earlier install was cut short"
        raise Problem("dpkg-interrupted", message, hint="Try: wslcuda up")
    _require_lockable(plan)
    wheels: Json = {}
    if torch := plan.roles.get("torch"):
        if not torch["pypi_mirror"]:
            drafting.take_own_mirror(torch, torch["venv"], torch["installer"] == "pip", link)
        wanted = drafting.for_uv(torch, plan.solution, link)
        resolved = link.call(wheel_lock.resolve, wanted=wanted, user=plan.machine.owner.name)
        wheels = resolved["wheels"]
        if unhashed := [name for name, each in wheels.items() if not each["sha256"]]:
            raise Problem("wrong-hash", "the index gives no sha256 for " + ", ".join(unhashed))
        if others := resolved["others"]:
            listed = ", ".join(others[:10]) + " and more" * bool(others[10:])
            warnings.append(f"Your own packages in the environment are not locked: {listed}.")
    build_deps = variables.build_deps(plan.roles) if "build_deps" in plan.roles else None
    lock = _pin_stack(plan.solution, plan.machine, plan.installed, build_deps, wheels)
    nvcc = package_names.add_series("cuda-nvcc", lock.cuda)
    if lock.toolkit is not None and nvcc not in lock.toolkit:
        warnings.append("The toolkit here came from no package, so only its series is locked.")
    if plan.request.cudnn or plan.request.extra_toolkits:
        warnings.append("cuDNN and further toolkits are not locked.")
    if any(step.action == "install" for step in plan.steps):
        warnings.append("Not all of this is installed here yet; wslcuda up --locked installs it.")
    return lock


def _require_lockable(plan: Plan) -> None:
    stack, constraints = plan.solution.stack, plan.solution.constraints
    from_urls = [
        each for each in constraints.additions if "@" in each or not extra_packages.parse_name(each)
    ]
    if stack.conda or stack.libtorch or constraints.wheel_files or from_urls or not stack.cuda:
        message = "a lock holds a CUDA stack from indexes: no conda, libtorch, wheel files or URLs"
        raise Problem("bad-setting", message)
    if constraints.uv_project and not stack.venv:
        raise Problem("bad-setting", "in a uv project, uv.lock is the lock", hint="Or add --venv.")


def _pin_stack(
    solution: Solution,
    machine: Machine,
    installed: dict[str, str],
    build_deps: list[str] | None,
    wheels: Json,
) -> Lock:
    """`installed` is as it will be after `up`."""
    series, stack = solution.series, solution.stack
    others = [package_names.add_series(stem, series) for stem in _WITH_DRIVER]
    gcc = f"g++-{compiler.choose(series, installed)}"
    toolkit = {
        name: version
        for name, version in sorted(installed.items())
        if name == gcc
        or (
            package_names.parse_toolkit_series(name) == series
            and not name.endswith("-local")
            and (machine.system.wsl or name not in others)
        )
    }
    return Lock(
        format=FORMAT,
        platform=locked.read_platform(machine),
        cuda=series,
        toolkit=None if solution.constraints.no_system else toolkit,
        build_deps=None
        if build_deps is None
        else {name: installed[name] for name in build_deps if name in installed},
        python=stack.python,
        torch_from=None if not stack.python else "index" if stack.index_url else "pypi",
        wheels=msgspec.convert(wheels, dict[str, Wheel]),
    )
