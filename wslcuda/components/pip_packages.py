"""Plan what pip's packages need in a venv and in conda's environment alike."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from wslcuda.components import steps
from wslcuda.components.base import Goal
from wslcuda.hosts.link import Link
from wslcuda.inputs import requirements_txt
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, Event, Step
from wslcuda.settings.request import Request
from wslcuda.solve.declared import UsersIndex
from wslcuda.target.base import distributions
from wslcuda.target.envs import venv_state
from wslcuda.target.installers import index_config
from wslcuda.target.installers.index_config import IndexConfig
from wslcuda.target.installers.installer_options import InstallerOptions
from wslcuda.target.net import network

if TYPE_CHECKING:
    from wslcuda.resolve.uv import Uv
    from wslcuda.target.envs.states import PythonEnvironment


class PypiMirror(NamedTuple):
    url: str | None
    steps: list[Step]
    has_extra_indexes: bool = False


def choose_pypi_mirror(
    role: str, goal: Goal, path: str, prefers_pip: bool, link: Link
) -> PypiMirror:
    """Return the mirror that the request names, or else the one that uv or pip is set up with.

    The steps name that and the user's extra indexes. The link is given their logins and CAs.
    """
    request = goal.request
    has_packages = (goal.constraints.additions or request.lock) and not request.bundle
    kept = goal.machine.record.mirrors.get("pypi_mirror")
    is_kept = kept and kept == request.pypi_mirror and "pypi_mirror" not in request.typed
    why = "in place of PyPI, as in an earlier run; --pypi-mirror none drops it"
    planned = [Step(role, "use index", [kept], why)] if kept and is_kept else []
    if link.is_replay or (request.pypi_mirror and not has_packages):
        return PypiMirror(request.pypi_mirror, planned)
    config = _read_index_config(goal.machine.owner.name, path, prefers_pip, link)
    extras = config["extra"] if has_packages and not goal.constraints.declared.no_index else []
    planned += [
        Step(role, "use index", [extra["url"]], f"before PyPI, as {extra['source']} says")
        for extra in extras
    ]
    if request.pypi_mirror or not config["mirror"]:
        return PypiMirror(request.pypi_mirror, planned, bool(extras))
    url, source, *_ = config["mirror"]
    step = Step(role, "use index", [url], f"in place of PyPI, as {source} says")
    return PypiMirror(url, [*planned, step], bool(extras))


@contextlib.contextmanager
def open_resolver(request: Request, machine: Machine, link: Link, emit: Emit) -> "Iterator[Uv]":
    """Yield the uv that resolves for this host: its own, or ours where it is only described."""
    from wslcuda.hosts.in_process import InProcessLink
    from wslcuda.index import cache
    from wslcuda.resolve.uv import open_uv
    from wslcuda.settings import networks

    name, user = link.name, request.user
    if link.is_replay or machine.system.is_described:
        link, user = InProcessLink(name, {}), None
    if not link.network and link.is_local:
        link.network = networks.build_local_network(request).encode()
    venv = machine.resolve_in_home(request.venv) if request.venv else ""
    config = _read_index_config(user, venv, request.installer == "pip", link)
    mirror = request.pypi_mirror or (config["mirror"][0] if config["mirror"] else None)
    extras = [] if request.bundle else config["extra"]
    own = [UsersIndex(extra["url"], extra["source"], extra["is_pips"]) for extra in extras]
    options: InstallerOptions = {
        "installer": "uv",
        "uv": find_own_uv(link),
        "pypi_mirror": mirror,
        "python_mirror": None,
    }
    # `plan` writes nothing, and `up` nothing before consent.
    keeps_cache = request.verb == "pick" and link.is_local and not request.refresh
    emit(Event("started", "solve", host=name))
    try:
        with open_uv(
            link, options, user, cache.Cache().find_uv_folder() if keeps_cache else None, own
        ) as uv:
            yield uv
    finally:
        emit(Event("finished", "solve", host=name))


def _read_index_config(user: str | None, venv: str, prefers_pip: bool, link: Link) -> IndexConfig:
    config = link.call(index_config.observe, user=user, venv=venv, prefers_pip=prefers_pip)
    secrets = [(extra["login"], extra["certificates"]) for extra in config["extra"]]
    for login, certificates in [*secrets, *([config["mirror"][2:]] if config["mirror"] else [])]:
        link.network = network.Network.decode(link.network).add_mirror(login, certificates).encode()
    return config


def find_own_uv(link: Link) -> str | None:
    """Return the uv that came with wslcuda, if the host is this machine."""
    from uv import find_uv_bin

    with contextlib.suppress(FileNotFoundError):
        return find_uv_bin() if link.is_local else None
    return None


def list_replacement_steps(
    role: str, state: "PythonEnvironment", specs: Sequence[str], resolved: Mapping[str, str]
) -> list[Step]:
    """List the installed packages that an install replaces, beside torch and its companions.

    `resolved` holds the exact versions that are known. For the others, only `specs` tell.
    """
    installed = state.get("packages", {})
    items = [
        steps.format_change(name, installed[name], version)
        for name, version in sorted({**_find_unmet(specs, installed), **resolved}.items())
        if name in installed
        and name not in venv_state.MATCHED_SET
        and not _is_same_version(installed[name], version)
    ]
    return steps.drop_empty(Step(role, "replace", items, f"in {state['path']}"))


def warn_of_unknown_replacements(path: str) -> str:
    return (
        "What the new packages need is known only once they install, so more may be replaced in "
        f"{path} than is listed."
    )


def _find_unmet(specs: Sequence[str], installed: dict[str, str]) -> dict[str, str]:
    """Return the specifier of each installed package whose version it rules out."""
    unmet = {}
    for requirement in filter(None, map(requirements_txt.parse_line, specs)):
        name = distributions.normalize_name(requirement.name)
        # A marker is for the host's Python to judge.
        if name not in installed or requirement.marker:
            continue
        if not _is_within(installed[name], requirement.specifier):
            unmet[name] = str(requirement.specifier).removeprefix("==")
    return unmet


def _is_within(version: str, specifier: SpecifierSet) -> bool:
    try:
        return specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def _is_same_version(old: str, new: str) -> bool:
    try:
        return Version(old) == Version(new)
    except InvalidVersion:
        return old == new


def find_default_index(link: Link, named: str | None) -> str:
    """Return the mirror that uv or pip is set up with on this machine, or else uv's own index."""
    from wslcuda.resolve.uv import open_uv

    found = _read_index_config(None, "", False, link)["mirror"]
    if url := named or (found[0] if found else None):
        return url
    options: InstallerOptions = {
        "installer": "uv",
        "uv": find_own_uv(link),
        "pypi_mirror": None,
        "python_mirror": None,
    }
    with open_uv(link, options, None, None) as uv:
        return uv.find_default_index()
