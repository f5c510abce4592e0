"""Write all that a host needs into one file: the verb `bundle`."""

import contextlib
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn
from urllib.parse import unquote

import msgspec

from wslcuda.api import projects
from wslcuda.api.common import Call, observe_host
from wslcuda.bundles import archive, environment, manifest, program, system
from wslcuda.bundles.archive import Contents
from wslcuda.bundles.manifest import Manifest
from wslcuda.bundles.wheels import Fetcher
from wslcuda.components.base import DesiredState
from wslcuda.engine import planning, relaying
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.hosts.in_process import InProcessLink
from wslcuda.hosts.link import Link
from wslcuda.hosts.local import LocalLink
from wslcuda.machine import described
from wslcuda.machine.model import Machine, Record, Remembered
from wslcuda.relay.store import Store
from wslcuda.results import Emit, Event, HostBundle, Report, UsageError
from wslcuda.settings.request import Request, format_flag
from wslcuda.settings.sources import Config
from wslcuda.solve.joint.uv import open_resolver
from wslcuda.solve.pins import locked
from wslcuda.target import Problem
from wslcuda.target.base import user_files
from wslcuda.target.base.system import parse_version
from wslcuda.target.installers import uv as target_uv
from wslcuda.target.installers.installer_options import InstallerOptions
from wslcuda.target.toolchain import old_python

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import Settings

NOT_BUNDLED = (
    "conda",
    "libtorch",
    "cudnn",
    "docker",
    "install_driver",
    "local_installer",
    "locked",
    "wheel",
    "bundle",
)
# The last for which ansible-core manages so old a system's Python.
_OWN_PYTHON = "3.11"


def bundle(
    output: str | os.PathLike[str],
    *,
    yes: bool = False,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[Settings]",
) -> Report[HostBundle]:
    """Write the stack that `up` would give a bare host like this one. It installs nothing.

    `yes` consents to asking the indexes that the project names.
    """
    call = Call(config, on_event, sudo_password, vault_password)
    emit, path = call.emit, os.path.abspath(user_files.expand_home(os.fspath(output)))
    _require_writable(path)

    def write(host: FleetHost[HostBundle]) -> None:
        host.request = replace(host.request, bundle_output=os.fspath(output))
        host.request = replace(host.request, index_consent="given" if yes else "ask")
        request, report = host.request, host.report
        for name in NOT_BUNDLED:
            if getattr(request, name):
                raise Problem(
                    "bad-setting", f"a bundle cannot hold what {format_flag(name)} installs"
                )
        machine = _make_bare(observe_host(host))
        # Another host may have no network, so this machine resolves for it.
        here = host.link if host.link.is_local else InProcessLink(host.link.name, {})
        goal = planning.solve_goal(request, machine, _refuse_driver, link=here, emit=emit)
        system.require_same_kind(goal)
        report.stack, report.warnings = goal.stack, [*report.warnings, *goal.solution.warnings]
        with tempfile.TemporaryDirectory(prefix="wslcuda-") as scratch:
            emit(Event("started", "collect", host=report.name))
            listed, contents = _collect(goal, Path(scratch), report.warnings)
            emit(Event("finished", "collect", host=report.name))
            emit(Event("started", "pack", host=report.name))
            report.sha256 = archive.write(path, listed, contents)
            emit(Event("finished", "pack", host=report.name))
        report.bundle, report.bytes = path, os.path.getsize(path)

    return call.look(
        projects.add_path(settings, config, has_venv=False), HostBundle, write, takes_one_host=True
    )


def _require_writable(path: str) -> None:
    if user_files.is_under_sudo():
        raise UsageError("bundle needs no root", "Run it without sudo.")
    if not os.access(os.path.dirname(path), os.W_OK):
        raise UsageError(f"-o: {os.path.dirname(path)} is no folder that you may write to")
    if os.path.lexists(path):
        is_file = os.path.isfile(path) and not os.path.islink(path)
        with open(path if is_file else os.devnull, "rb") as file:
            if not file.read(100).startswith(manifest.NAME.encode() + b"\0"):
                raise UsageError(f"-o: {path} is there, and is no bundle", "Name another file.")


def _refuse_driver(_: object) -> NoReturn:
    raise Problem("bad-setting", "a bundle holds no driver")


def _make_bare(machine: Machine) -> Machine:
    """Forget what earlier runs have installed, since the bundle has to hold that too."""
    consents = {
        path: Remembered(indexes=each.indexes) for path, each in machine.record.environments.items()
    }
    machine = described.forget_history(machine, keeps_toolkits=False)
    facts, dpkg = machine.facts.copy(), machine.facts["dpkg"]
    kept = {
        name: version for name, version in dpkg["installed"].items() if name not in dpkg["nvidia"]
    }
    facts["dpkg"] = dpkg | {"installed": kept, "nvidia": {}}
    facts["toolchains"] = []
    own = [python for python in machine.facts["pythons"] if python["origin"] != "uv"]
    facts["pythons"] = own
    return msgspec.structs.replace(machine, facts=facts, record=Record(environments=consents))


def _collect(goal: DesiredState, scratch: Path, warnings: list[str]) -> tuple[Manifest, Contents]:
    with contextlib.ExitStack() as stack:
        server, upstream, store, request = stack.enter_context(
            relaying.serve_upstream(goal.request)
        )
        link = stack.enter_context(contextlib.closing(LocalLink("localhost", {})))
        link.open()
        relaying.attach(link, server, True, stack)
        channel = str(relaying.reroute(request, server).conda_mirror)
        debs = system.resolve_debs(goal, link)
        packages = system.resolve_folders(goal, link, channel, debs["has_gcc"])
        urls: dict[str, str | None] = dict.fromkeys(debs["urls"])
        for package in packages:
            url = str(package["url"]).replace(server.url + "/get/", "", 1)
            urls[url if "://" in url else url.replace("/", "://", 1)] = package["sha256"][0]
        contents = system.name_files(upstream.list_served() | system.fetch(urls, store))
        wheels, pins = _collect_python(goal, request, store, scratch, warnings)
    contents = wheels | contents
    listed = Manifest(
        format=manifest.FORMAT,
        platform=locked.read_platform(goal.machine),
        glibc=goal.machine.system.glibc,
        settings=_build_settings(goal, pins),
        is_torch_from_pypi=not goal.stack.index_url,
        debs=debs["debs"],
        files=archive.describe(contents),
    )
    return listed, contents


def _collect_python(
    goal: DesiredState, request: Request, store: Store, scratch: Path, warnings: list[str]
) -> tuple[Contents, list[str]]:
    """Collect wslcuda, every wheel, and each Python that the host lacks."""
    link, machine, python = InProcessLink("localhost", {}), goal.machine, goal.stack.python
    with open_resolver(request, machine, link, lambda _: None) as uv:
        fetcher = Fetcher(uv, store, machine.system)
        options = uv.options | {"python_mirror": request.python_mirror}
        usual = machine.default_python or "0"
        is_usable = parse_version(usual) >= (3, 10)
        own = None if is_usable else _fetch_python(_OWN_PYTHON, options, link, store)[1]
        contents = program.collect(fetcher, usual if is_usable else _OWN_PYTHON, own, scratch)
        contents |= system.collect_toolkit_wheels(goal, fetcher)
        wheels, pins = environment.collect(goal, fetcher, warnings) if python else ({}, [])
    is_there = any(each["version"] == python for each in machine.facts["pythons"])
    if python and not (is_there or old_python.is_needed(python)):
        contents.update([_fetch_python(python, options, link, store)])
    return contents | wheels, pins


def _fetch_python(
    version: str, options: InstallerOptions, link: Link, store: Store
) -> tuple[str, Path]:
    key, url = link.call(target_uv.find_python, options=options, version=version)
    if not url:
        raise Problem("no-such-python", f"uv has no Python {version} to download")
    return f"python/{key}/{unquote(url.rpartition('/')[2])}", store.fetch(url)


def _build_settings(goal: DesiredState, pins: list[str]) -> manifest.Settings:
    request, constraints, stack = goal.request, goal.constraints, goal.stack
    return manifest.Settings(
        cuda=goal.solution.series,
        torch=stack.packages.get("torch", "none"),
        python=stack.python,
        packages=list(stack.packages),
        with_=pins,
        nightly=bool(constraints.nightly),
        no_system=constraints.no_system and not constraints.rootless,
        rootless=constraints.rootless,
        slim=bool(request.slim),
        no_build_deps=constraints.no_build_deps,
        build_deps=list(request.build_deps),
        toolkit_from=request.toolkit_from,
    )
