"""`lock`'s way through: plan as `up` would, then pin the outcome."""

from wslcuda.components import drafting, variables
from wslcuda.engine.planning import Plan, Work
from wslcuda.hosts.link import Link
from wslcuda.inputs import locked
from wslcuda.lockfile import Lock
from wslcuda.target import Json, Problem
from wslcuda.target.apt import package_names
from wslcuda.target.envs import extra_packages, wheel_lock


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
    lock = locked.build_lock(plan.solution, plan.machine, plan.installed, build_deps, wheels)
    nvcc = package_names.add_series("cuda-nvcc", lock.cuda)
    if lock.toolkit is not None and nvcc not in lock.toolkit:
        warnings.append("The toolkit here came from no package, so only its series is locked.")
    if plan.request.cudnn or plan.request.extra_toolkits:
        warnings.append("cuDNN and further toolkits are not locked.")
    if any(step.action == "install" for step in plan.steps):
        warnings.append("Not all of this is installed here yet; wslcuda up --locked installs it.")
    return lock


def _require_lockable(plan: Plan) -> None:
    stack, steering = plan.solution.stack, plan.request.steering
    from_urls = [
        each for each in steering.additions if "@" in each or not extra_packages.parse_name(each)
    ]
    if stack.conda or stack.libtorch or steering.files or from_urls or not stack.cuda:
        message = "a lock holds a CUDA stack from indexes: no conda, libtorch, wheel files or URLs"
        raise Problem("bad-setting", message)
    if steering.project and not stack.venv:
        raise Problem("bad-setting", "in a uv project, uv.lock is the lock", hint="Or add --venv.")
