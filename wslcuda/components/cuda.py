"""Plan the CUDA toolkits with the purge, the repository and the headers that go with them.

These four roles are one component, because one simulation of apt's decides them all.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict
from urllib.parse import urlsplit

from wslcuda.components import apt_work, base, host_compiler, steps
from wslcuda.components.apt_work import AptWork
from wslcuda.components.base import Change, DesiredState, Download, Expected, RoleVariables
from wslcuda.hosts.link import Link
from wslcuda.results import Emit, Step
from wslcuda.settings import networks, values
from wslcuda.sizes import format_size
from wslcuda.solve import advice, needs
from wslcuda.target import Problem
from wslcuda.target.apt import package_names
from wslcuda.target.nvidia import compiler, conflicts, cudnn_links, repository, toolkit_state

if TYPE_CHECKING:
    from wslcuda.target.apt.apt_resolver import Selection
    from wslcuda.target.nvidia.local_installer import Installer

DEFAULT_BUILD_DEPS = sorted({name for names in values.BUILD_DEPS.values() for name in names})
_LOGIN_NOT_STORED = (
    "The CUDA mirror's credentials are not stored. For your own apt update, put them "
    "in /etc/apt/auth.conf.d."
)


class PurgeVariables(TypedDict):
    mode: str
    keep: list[str]
    local_installer: bool
    mirror: str | None
    approved: list[str] | None


class RepositoryVariables(TypedDict):
    version: str
    extra_versions: list[str]
    mirror: str | None
    key: str | None
    installer: str | None
    installer_sha256: str | None
    lenders: dict[str, str] | None


class ToolkitVariables(TypedDict):
    version: str
    extra_versions: list[str]
    versions: dict[str, str] | None
    selection: "Selection | None"
    extra_selections: "dict[str, Selection] | None"
    slim: bool | None
    private_compiler: bool | None


class BuildDepsVariables(TypedDict):
    packages: list[str]
    extra_packages: list[str]
    versions: dict[str, str] | None


def is_requested(goal: DesiredState) -> bool:
    if goal.uses_apt_on_demand:
        return bool(goal.machine.system.wsl or list_build_deps(goal))
    return not goal.constraints.no_system


def build_variables(goal: DesiredState) -> RoleVariables:
    return _build_variables(goal, None)


def plan(goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
    work, warnings = find_apt_work(goal), []
    if work.needs_apt and link.is_replay:
        work = apt_work.estimate(work)
        warnings.append("A snapshot has no apt to ask, so the real plan may name more packages.")
    elif work.needs_apt:
        with base.announce_simulation(goal.machine, link, emit):
            work = _simulate(work, goal, link)
    warnings += [*_list_warnings(work), *_warn_of_toolkit_users(work, goal, link)]
    if work.needs_install and any(login[0] == work.mirror for login in goal.request.logins):
        warnings.append(_LOGIN_NOT_STORED)
    return Change(
        _build_variables(goal, work),
        steps=_list_steps(work),
        warnings=warnings,
        downloads=_list_downloads(work),
        disk_needs=[
            need
            for install in work.installs.values()
            for need in base.list_apt_disk_needs(install["download_bytes"], install["disk_bytes"])
        ],
        after=replace(
            before,
            packages=work.packages_afterwards,
            repository_urls=[wanted["url"] for wanted in work.repositories],
        ),
    )


def find_apt_work(goal: DesiredState) -> AptWork:
    """Return what the facts alone tell of apt's work."""
    request, facts, installer = goal.request, goal.machine.facts, _find_installer(goal)
    every_series = _list_kept_series(goal)
    mirror, key = request.cuda_mirror, request.cuda_key
    repositories = repository.resolve_all(facts, every_series, mirror, key, bool(installer))
    first, others = next(iter(repositories), None), repositories[1:]
    build_deps = list_build_deps(goal) or []
    locked = (request.lock.build_deps if request.lock else None) or {}
    return AptWork(
        facts=facts,
        every_series=[] if goal.cuda_home_in_home else every_series,
        is_slim=is_slim(goal),
        mirror=mirror,
        key=key,
        installer=installer,
        repositories=[] if goal.cuda_home_in_home else repositories,
        conflicts=conflicts.find(
            facts, _choose_purge(goal), every_series, first, more_wanted=others, mirror=mirror
        ),
        build_deps=build_deps,
        toolkit_versions=(request.lock.toolkit if request.lock else None) or {},
        build_deps_versions={name: locked[name] for name in build_deps if name in locked},
    )


def _list_kept_series(goal: DesiredState) -> list[str]:
    """List the series that apt is to have. A project on demand asks it for none."""
    return [] if goal.constraints.on_demand else [goal.solution.series, *goal.stack.extra_toolkits]


def _choose_purge(goal: DesiredState) -> str:
    """For a project, only WSL has conflicts that are in the way."""
    is_needed = goal.machine.system.wsl or not goal.constraints.on_demand
    return goal.request.purge if is_needed else "none"


def is_slim(goal: DesiredState) -> bool:
    return goal.request.lock.slim if goal.request.lock else goal.request.slim


def list_build_deps(goal: DesiredState) -> list[str] | None:
    """List the packages of the build_deps role, or return None if it does not run."""
    variables = _build_build_deps_variables(goal)
    return [*variables["packages"], *variables["extra_packages"]] if variables else None


def _build_variables(goal: DesiredState, work: AptWork | None) -> RoleVariables:
    """Return the roles' variables. With `work`, they hold the roles to what the plan showed."""
    request, installer = goal.request, _find_installer(goal)
    series, others = goal.solution.series, goal.stack.extra_toolkits
    selections = work.selections if work else {}
    packages = work.packages_afterwards if work else None
    purge: PurgeVariables = {
        "mode": _choose_purge(goal),
        "keep": _list_kept_series(goal),
        "local_installer": bool(installer),
        "mirror": request.cuda_mirror,
        "approved": work.removals if work else None,
    }
    cuda_repo: RepositoryVariables = {
        "version": series,
        "extra_versions": others,
        "mirror": request.cuda_mirror,
        "key": request.cuda_key,
        "installer": installer["source"] if installer else None,
        "installer_sha256": installer["sha256"] if installer else None,
        "lenders": work.fallbacks if work and work.fallbacks else None,
    }
    cuda_toolkit: ToolkitVariables = {
        "version": series,
        "extra_versions": others,
        "versions": request.lock.toolkit if request.lock else None,
        "selection": selections.pop(series, None),
        "extra_selections": selections if work else None,
        "slim": is_slim(goal) or None,
        "private_compiler": bool(host_compiler.list_series_without_gcc(goal, packages)) or None,
    }
    roles: RoleVariables = {"purge": purge}
    if not (goal.cuda_home_in_home or goal.constraints.on_demand):
        roles = {**roles, "cuda_repo": cuda_repo, "cuda_toolkit": cuda_toolkit}
    if build_deps := _build_build_deps_variables(goal):
        return {**roles, "build_deps": build_deps}
    return roles


def _build_build_deps_variables(goal: DesiredState) -> BuildDepsVariables | None:
    libraries = list(needs.list_missing_libraries(goal.solution, goal.machine))
    if goal.uses_apt_on_demand and libraries and not goal.constraints.no_build_deps:
        return {"packages": [], "extra_packages": libraries, "versions": None}
    if goal.constraints.no_system or goal.constraints.no_build_deps:
        return None
    groups = goal.request.build_deps
    locked = goal.request.lock.build_deps if goal.request.lock else None
    if groups:
        names = sorted({name for group in groups for name in values.BUILD_DEPS[group]})
    else:
        names = [name for name in DEFAULT_BUILD_DEPS if not locked or name in locked]
    headers = _list_python_headers(goal) if "python3-dev" in names else []
    extra = [*headers, *libraries]
    return {"packages": names, "extra_packages": extra, "versions": locked}


def _list_python_headers(goal: DesiredState) -> list[str]:
    """List the headers of the distro's other Python, if the stack uses one. uv's have their own."""
    machine, version = goal.machine, goal.stack.python
    others = [python.version for python in machine.pythons if python.origin == "system"]
    is_packaged = f"python{version}" in machine.facts["dpkg"]["installed"]
    return [f"python{version}-dev"] if version in others and is_packaged else []


def _find_installer(goal: DesiredState) -> "Installer | None":
    """Return the local installer that the request names, if it names one."""
    request = goal.request
    if not request.local_installer:
        return None
    source, _, sha256_in_url = request.local_installer.partition("#sha256=")
    if source == "auto":
        source = _build_installer_url(goal)
    sha256, url = request.local_installer_sha256 or sha256_in_url or None, urlsplit(source)
    if url.scheme == "http" and not sha256 and not networks.is_loopback(url.hostname or ""):
        message = "a local installer has its own key, so over plain HTTP it needs a checksum"
        raise Problem("bad-setting", message, hint="Give it with --local-installer-sha256.")
    if url.scheme not in ("http", "https", "file"):
        source = goal.machine.resolve_in_home(source)
    return {"source": source, "sha256": sha256}


def _build_installer_url(goal: DesiredState) -> str:
    """Return the URL for the series' first release. Outside WSL the name has a driver's version."""
    if not goal.machine.system.wsl:
        message = "outside WSL, the local installer's name cannot be known"
        raise Problem("bad-setting", message, hint="Give its file or URL to --local-installer.")
    series = goal.solution.series
    server = (goal.request.cuda_mirror or repository.DEFAULT_MIRROR).removesuffix("/repos")
    name = f"cuda-repo-wsl-ubuntu-{series.replace('.', '-')}-local_{series}.0-1_amd64.deb"
    return f"{server}/{series}.0/local_installers/{name}"


def _simulate(work: AptWork, goal: DesiredState, link: Link) -> AptWork:
    """Have apt simulate the work, and add to its refusal what the user can do about it."""
    try:
        return apt_work.simulate(work, link)
    except Problem as problem:
        problem.hint = problem.hint or advice.suggest_after_apt_error(problem.code, goal.solution)
        held = work.facts["dpkg"].get("held")
        if held and problem.code in ("apt-cannot-install", "toolkit-not-installable"):
            problem.evidence.append(f"On hold: {', '.join(held)}.")
            problem.hint = "If a hold is the cause, release it with: sudo apt-mark unhold NAME"
        raise


def _list_downloads(work: AptWork) -> list[Download]:
    downloads = [
        Download("key", wanted["key"], source=wanted["url"])
        for wanted in work.repositories
        if wanted["key"] and not repository.has_key(work.facts, wanted)
    ]
    if work.installer and "installer" in work.installs:
        name = work.repositories[0]["name"]
        downloads.append(Download("installer", name, source=work.installer["source"]))
    return downloads + [
        deb for install in work.installs.values() for deb in base.list_debs(install)
    ]


def _list_steps(work: AptWork) -> list[Step]:
    size = steps.format_install_size(work.installs.get("build_deps"))
    return steps.drop_empty(
        *_list_purge_steps(work),
        *_list_installer_steps(work),
        *(
            step
            for wanted in work.repositories
            for step in steps.list_repository_steps("cuda_repo", work.facts, wanted)
        ),
        *_list_toolkit_steps(work),
        Step("build_deps", "install", work.missing_build_deps, size),
    )


def _list_purge_steps(work: AptWork) -> list[Step]:
    found = work.conflicts
    dependants = [name for name in work.removals if name not in found["packages"]]
    sources = [
        f"{entry['file']}: {entry['repository']} ({entry['reason']})" for entry in found["sources"]
    ]
    keys = [f"{key[-8:]} in {path}" for path, keys in found["keys"].items() for key in keys]
    note = "what no package owns is moved to /var/backups/wslcuda"
    return [
        Step("purge", "remove sources", sources),
        Step("purge", "remove keys", keys),
        Step("purge", "remove", found["packages"]),
        Step("purge", "remove dependants", dependants),
        Step("purge", "remove folders", found["folders"], note),
    ]


def _list_installer_steps(work: AptWork) -> list[Step]:
    install = work.installs.get("installer")
    if not (install and work.installer):
        return []
    note = format_size(install["disk_bytes"])
    if work.installer["sha256"]:
        note += ", with its checksum"
    note += f", into {work.repositories[0]['name']}"
    action = "download" if install["is_unseen"] else "unpack"
    return [Step("cuda_repo", action, [work.installer["source"]], note)]


def _list_toolkit_steps(work: AptWork) -> list[Step]:
    if not work.every_series:
        return []
    facts, planned, links = work.facts_after_purge, [], []
    for series in work.every_series:
        if install := work.installs.get(series):
            size = steps.format_install_size(install)
            if saved := install.get("saved"):
                download, disk = (
                    format_size(saved["download_bytes"]),
                    format_size(saved["disk_bytes"]),
                )
                size = f"{size}; --slim saves {download} of download and {disk} of disk"
            planned += [
                Step("cuda_toolkit", "reinstall", install["reinstall"], "their files are missing"),
                Step("cuda_toolkit", "install", install["install"], size),
            ]
        gcc = compiler.choose_usable(series, facts["system"], work.packages_afterwards)
        if gcc and toolkit_state.find_missing_links(facts, series, gcc):
            nvcc = f"nvcc {series}" if len(work.every_series) > 1 else "nvcc"
            links.append(f"{nvcc}'s compiler -> gcc-{gcc}")
    default = toolkit_state.find_wanted_default(facts, work.every_series[0])
    if facts["toolkits"]["default"] != default:
        links.append(f"{toolkit_state.DEFAULT_LINK} -> {default}")
    if toolkit_state.needs_driver_link(facts):
        links.append(f"{toolkit_state.DRIVER_LINK} -> {cudnn_links.WSL_DRIVER}")
    files = [toolkit_state.PROFILE] if toolkit_state.needs_profile(facts) else []
    return [*planned, Step("cuda_toolkit", "link", links), Step("cuda_toolkit", "write", files)]


def _list_warnings(work: AptWork) -> list[str]:
    left_out: dict[str, list[str]] = {}
    for selection in work.selections.values():
        for name, causes in selection["left_out"].items():
            left_out.setdefault("; ".join(causes), []).append(name)
    warnings = [
        f"Left out of the toolkit: {', '.join(names)} ({cause})."
        for cause, names in left_out.items()
    ]
    warnings += [
        f"{_describe_missing_series(work, wanted['series'] or '')}, so it is borrowed from the "
        f"{wanted['name']} repository; no driver is."
        for wanted in work.repositories
        if wanted["is_borrowed"] and work.installs
    ]
    if "installer" in work.installs and work.installs["installer"]["is_unseen"]:
        warnings.append(
            "Which of the toolkit's parts install is known only once the installer is here."
        )
    if work.complaints:
        complaint = work.complaints[0].partition(": ")[2]
        warnings.append(f"Another of apt's sources is broken, and is done without: {complaint}")
    if work.needs_apt:
        warnings += steps.warn_of_apt_lock(work.facts["dpkg"])
    return warnings


def _describe_missing_series(work: AptWork, series: str) -> str:
    system = work.facts["system"]
    usual = repository.choose_name(system, series)
    if any(wanted["name"] == usual and wanted["series"] == series for wanted in work.repositories):
        return f"NVIDIA has no CUDA {series} for {system['distro_name']}"
    return f"The {usual} repository has no CUDA {series}"


def _warn_of_toolkit_users(work: AptWork, goal: DesiredState, link: Link) -> list[str]:
    """Name the environments whose toolkit the purge takes away."""
    removed = [
        *map(package_names.parse_toolkit_series, work.removals),
        *(path.rpartition("-")[2] for path in work.conflicts["folders"]),
    ]
    purged = sorted(set(filter(None, removed)) - set(work.every_series))
    if not purged or link.is_replay:
        return []
    from wslcuda.target.envs import toolkit_users

    users = link.call(toolkit_users.observe)
    warnings = [
        f"CUDA {use['cuda']} goes, and {toolkit_users.describe(use)} uses it: nothing will "
        "compile there."
        for use in users["uses"]
        # The environment of this very run gets the new toolkit.
        if use["cuda"] in purged and use["venv"] != goal.stack.venv
    ]
    if unseen := users["unseen"]:
        names = ", ".join(unseen[:5]) + (" and more" if len(unseen) > 5 else "")
        warnings.append(
            f"Whether the environments of {names} use CUDA {' or '.join(purged)} could not be "
            "seen; under sudo, plan looks into every home."
        )
    return warnings
