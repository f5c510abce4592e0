"""Write a lock file: the verb `lock`. It plans as `up` would, then pins the outcome."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from wslcuda import lockfile, stored
from wslcuda.api import projects
from wslcuda.api.common import Call, observe_host
from wslcuda.components import conda_packages, cuda, home_toolkit, locked_addons, locked_urls
from wslcuda.engine import planning
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.engine.work import InstallPlan, Plan
from wslcuda.hosts.link import Link
from wslcuda.lockfile import HomeToolkit, Lock, Package, Wheel
from wslcuda.results import Emit, HostLock, Report
from wslcuda.settings import values
from wslcuda.settings.sources import Config
from wslcuda.solve.joint import export
from wslcuda.solve.joint.uv import open_resolver
from wslcuda.solve.pins import locked
from wslcuda.target import Problem
from wslcuda.target.apt import package_names
from wslcuda.target.base import distributions, user_files
from wslcuda.target.nvidia import compiler

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import Settings

# Outside WSL these depend on the driver, and are never ours.
_WITH_DRIVER = ("cuda", "cuda-runtime", "cuda-demo-suite", "nvidia-gds")


def lock(
    *,
    output: str | os.PathLike[str] | None = None,
    yes: bool = False,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[Settings]",
) -> Report[HostLock]:
    """Write one host's stack, as it is or as `up` would make it, to `output` or wslcuda.lock.

    An `output` named pylock.toml gets the Python packages alone, in that format.
    `yes` consents to asking the indexes and the URLs that the project names.
    """
    call = Call(config, on_event, sudo_password, vault_password)
    settings["locked"] = False

    def write(host: FleetHost[HostLock]) -> None:
        report, project = host.report, host.request.path if host.link.is_local else None
        path = os.fspath(
            output or os.path.join(user_files.expand_home(project or ""), lockfile.NAME)
        )
        request = replace(host.request, index_consent="given" if yes else "ask")
        work = planning.plan(request, observe_host(host, sees_places=True), host.link, call.emit)
        if lockfile.is_pylock(path):
            text = _render_whole_pylock(_require_lockable(work, host.link), host.link)
            report.lock_file = stored.write_text(path, text, _is_pylock, True, report.warnings)
        else:
            content = build_lock(work, host.link, report.warnings)
            report.lock_file = stored.write(path, content, bool(output), report.warnings)
        report.stack = work.stack

    return call.look(projects.add_path(settings, config), HostLock, write, takes_one_host=True)


def build_lock(work: Plan, link: Link, warnings: list[str]) -> Lock:
    """Return the lock for a plan's outcome, and add to `warnings` what it leaves out."""
    plan = _require_lockable(work, link)
    solution, stack = plan.solution, plan.solution.stack
    pins = {
        name: msgspec.convert(packages, dict[str, Package])
        for change in plan.changes
        for name, packages in change.pins.items()
        if packages
    }
    urls = locked_urls.describe(plan.goal, link)
    wheels = _pin_wheels(plan, link, urls.needed, warnings)
    addons = locked_addons.describe(plan.goal, wheels)
    content = Lock(
        format=lockfile.FORMAT if "conda_packages" in pins else 2,
        platform=locked.read_platform(plan.machine),
        cuda=solution.series,
        toolkit=None if solution.constraints.no_system else _pin_toolkit(plan),
        build_deps=_pin_build_deps(plan),
        python=stack.python,
        torch_from=("index" if stack.index_url else "pypi") if stack.python else None,
        wheels=wheels | locked_addons.pin_absent(addons, wheels),
        addons=addons,
        slim=_is_slim(plan),
        urls=urls.urls,
        relaxed={pin.name: pin.wanted for pin in stack.relaxed},
        home_toolkit=_pin_home_toolkit(plan, pins.get("home_toolkit")),
        compiler=pins.get("compiler"),
        python_headers=pins.get("python_headers"),
        conda=pins.get("conda_packages"),
    )
    nvcc = package_names.add_series("cuda-nvcc", content.cuda)
    if content.toolkit is not None and not content.home_toolkit and nvcc not in content.toolkit:
        warnings.append("The toolkit here came from no package, so only its version X.Y is locked.")
    if plan.request.cudnn or plan.request.extra_toolkits:
        warnings.append("cuDNN and additional toolkits are not locked.")
    if any(step.action in ("install", "build") for step in plan.steps):
        warnings.append("Not all of this is installed here yet; wslcuda up --locked installs it.")
    return content


def _require_lockable(plan: Plan, link: Link) -> InstallPlan:
    if link.is_replay:
        raise Problem("bad-setting", "a lock needs the machine itself, not a snapshot")
    if not isinstance(plan, InstallPlan):
        message = "dpkg is busy, or an earlier install was cut short"
        raise Problem("dpkg-interrupted", message, hint="Try: wslcuda up")
    stack, constraints = plan.solution.stack, plan.solution.constraints
    # With PATH, the project's own files bring those beside the lock.
    has_urls = not plan.request.path and any(
        ("@" in spec or not distributions.parse_name(spec))
        and not locked_addons.covers(plan.goal, spec)
        for spec in constraints.additions
    )
    if stack.conda or stack.libtorch or constraints.wheel_files or has_urls or not stack.cuda:
        message = "a lock holds a CUDA stack from indexes: no conda, libtorch, wheel files or URLs"
        raise Problem("bad-setting", message)
    label = stack.packages.get("torch", "").partition("+")[2]
    if plan.solution.image and label and not values.find_torch_series("+" + label):
        message = f"no index has torch {stack.packages['torch']}, which came with this image"
        hint = "For a torch that can be locked, try: " + plan.request.format_command(fresh=True)
        raise Problem("not-lockable", message, hint=hint)
    if constraints.uv_project and not stack.venv:
        raise Problem("bad-setting", "in a uv project, uv.lock is the lock", hint="Or add --venv.")
    return plan


def _render_pylock(plan: InstallPlan, link: Link, needed: list[str]) -> str:
    with open_resolver(plan.request, plan.machine, link, lambda _: None) as uv:
        return export.render_pylock(plan.solution, plan.machine, uv, needed)


def _render_whole_pylock(plan: InstallPlan, link: Link) -> str:
    """Return a pylock.toml that has the URLs too."""

    if not plan.solution.stack.venv:
        raise Problem("bad-setting", "a pylock.toml holds an environment, and this stack has none")
    if conda_packages.is_requested(plan.goal):
        message = "a pylock.toml cannot hold the packages that only conda has"
        raise Problem("not-lockable", message, hint=f"Leave out -o, for a {lockfile.NAME}.")
    if hosted := [line for line in export.list_elsewhere(plan.solution) if line.is_from_index]:
        message = f"a pylock.toml cannot hold {hosted[0].name}, which no index has"
        raise Problem("not-lockable", message, hint=f"Leave out -o, for a {lockfile.NAME}.")
    urls = locked_urls.describe(plan.goal, link)
    return "\n".join(
        [_render_pylock(plan, link, urls.needed), *map(export.format_url_entry, urls.lines)]
    )


def _is_pylock(content: bytes) -> bool:
    return b'created-by = "uv"' in content


def _pin_toolkit(plan: InstallPlan) -> dict[str, str]:
    """Return the versions that the toolkit's packages and its g++ will have after `up`."""
    series = plan.solution.series
    major = compiler.choose_usable(series, plan.machine.facts["system"], plan.after.packages)
    gcc = f"g++-{major}"
    with_driver = [package_names.add_series(stem, series) for stem in _WITH_DRIVER]

    def is_part(name: str) -> bool:
        return (
            package_names.parse_toolkit_series(name) == series
            and not name.endswith("-local")
            and (bool(plan.machine.system.wsl) or name not in with_driver)
        )

    return {
        name: plan.after.packages[name]
        for name in sorted(plan.after.packages)
        if name == gcc or is_part(name)
    }


def _is_slim(plan: InstallPlan) -> bool:
    """Tell whether apt's toolkit lacks its profilers and debuggers, as after --slim."""
    parts = [] if plan.solution.constraints.no_system else _pin_toolkit(plan)
    series = plan.solution.series
    nvcc, whole = (package_names.add_series(stem, series) for stem in ("cuda-nvcc", "cuda-toolkit"))
    is_partial = nvcc in parts and whole not in parts
    return is_partial and all(map(package_names.is_needed_to_build, parts))


def _pin_home_toolkit(plan: InstallPlan, packages: dict[str, Package] | None) -> HomeToolkit | None:
    if not packages:
        return None
    pinned = {
        "source": home_toolkit.find_source(plan.goal),
        "packages": msgspec.to_builtins(packages),
    }
    return msgspec.convert(pinned, HomeToolkit)


def _pin_build_deps(plan: InstallPlan) -> dict[str, str] | None:
    names = cuda.list_build_deps(plan.goal)
    if names is None or plan.solution.constraints.on_demand:
        return None
    return {name: plan.after.packages[name] for name in names if name in plan.after.packages}


def _pin_wheels(
    plan: InstallPlan, link: Link, needed: list[str], warnings: list[str]
) -> dict[str, Wheel]:
    if not plan.goal.stack.venv:
        return {}
    wheels = export.parse_wheels(_render_pylock(plan, link, needed))
    state = plan.machine.get_venv_state(plan.goal.stack.venv)
    asked = {name for met_by in state.get("additions", {}).values() for name in met_by}
    if others := sorted(
        set(state.get("packages", {})) - {*wheels, *state.get("addons", {}), *asked}
    ):
        listed = ", ".join(others[:10]) + (" and more" if len(others) > 10 else "")
        warnings.append(f"Your own packages in the environment are not locked: {listed}.")
    return wheels
