"""Say who asks for a package, and why it has that version: the verb `why`."""

import difflib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from wslcuda.api import projects
from wslcuda.api.common import Call, observe_host
from wslcuda.catalog import modules
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.inputs import specs
from wslcuda.inputs.declared import Declared, Line
from wslcuda.machine.model import Machine
from wslcuda.results import Asker, HostWhy, Report
from wslcuda.settings.sources import Config
from wslcuda.solve import remembered
from wslcuda.solve.pins.gather import read_declared
from wslcuda.target import Problem
from wslcuda.target.base import distributions, shell
from wslcuda.target.envs import unasked, venv_files
from wslcuda.target.envs.states import VenvState
from wslcuda.target.envs.venv_state import MATCHED_SET

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import Settings

_TOOLS = ("pip", "setuptools", "wheel", "ninja", "numpy")


def why(
    name: str,
    *,
    config: Config = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[Settings]",
) -> Report[HostWhy]:
    """Explain one package of a project's environment. A module's name will do for its package's."""

    def look(host: FleetHost[HostWhy]) -> None:
        report, machine = host.report, observe_host(host, sees_places=True)
        request = remembered.add_project_settings(host.request, machine)
        venv = machine.resolve_in_home(request.venv or machine.record.venv or "/")
        state = machine.get_venv_state(venv)
        if state["state"] != "venv":
            hint = "In the project's folder, run: wslcuda up ."
            raise Problem("bad-environment", "there is no environment here", hint=hint)
        declared = read_declared(request, host.link) if "resolution" in state else Declared()
        package = _find_package(name, state, declared)
        facts = host.link.call(unasked.describe, venv=venv, name=package, user=machine.owner.name)
        lines = [line for line in declared.lines if package in (line.name, line.provides)]
        needs = [
            Line(text, source, package)
            for source, text in facts["askers"]
            if specs.applies(Line(text, source, package), state["python"], machine.system)
        ]
        limits = [line for line in declared.constraints if line.name == package]
        report.venv, report.package, report.version = venv, package, state["packages"].get(package)
        report.asked_by = [*map(_describe, [*lines, *needs]), *_list_own_askers(package, state)]
        report.reasons = (
            list(
                _list_reasons(
                    package, state, machine, declared, [*lines, *limits, *needs], facts["is_ours"]
                )
            )
            if report.version
            else ["It is not installed. wslcuda up . installs it, or says why not."]
        )

    call = Call(config, None, sudo_password, vault_password)
    return call.look(projects.add_environment(settings, config, False), HostWhy, look, True)


def _find_package(given: str, state: VenvState, declared: Declared) -> str:
    names = [*state["packages"], *(line.name for line in declared.lines if line.name)]
    name = distributions.normalize_name(given.strip())
    if found := next(
        (each for each in [name, *(n for n in names if modules.holds(n, given))] if each in names),
        None,
    ):
        return found
    hint = "".join(f"Did you mean {near}?" for near in difflib.get_close_matches(name, names, 1))
    message = f"{state['path']} has no {given}, and nothing asks for it"
    raise Problem("bad-setting", message, hint=hint or None)


def _describe(line: Line) -> Asker:
    text = line.text.partition(" --hash")[0].partition(";")[0].strip()
    return Asker(line.source, f"import {line.module}" if line.module else shell.redact(text))


def _list_own_askers(name: str, state: VenvState) -> Iterator[Asker]:
    if name in state["pins"] or name in _TOOLS:
        yield Asker("wslcuda, for every environment", name)


def _list_reasons(
    name: str,
    state: VenvState,
    machine: Machine,
    declared: Declared,
    lines: list[Line],
    is_ours: bool,
) -> Iterator[str]:
    version, note = state["packages"][name], state.get("resolution")
    relaxed = [pin for pin in (note["relaxed"] if note else []) if pin["name"] == name]
    yield from (f"Its pin {pin['wanted']} was moved: {pin['why']}." for pin in relaxed)
    held = [each for each in (note.get("held", []) if note else []) if each["name"] == name]
    yield from (f"wslcuda holds it at {each['specifier']}: {each['why']}." for each in held)
    if not is_ours:
        yield "You installed this version yourself, or another tool did."
    # Its companions follow torch, and not the reverse.
    own = (line for line in lines if name != "torch" or not line.source.startswith(MATCHED_SET))
    ceilings = [line for line in own if line.is_from_index and specs.has_ceiling(line)]
    for line in ceilings:
        if specs.is_met_by(line, {name: version}):
            kind = "pins" if specs.find_exact_version(line) else "limits"
            yield f"{line.source} {kind} it: {_describe(line).requirement}."
        elif not relaxed:
            yield f"It is not what {line.source} asks for: {_describe(line).requirement}."
    torch = state["packages"].get("torch", "0")
    for cap in venv_files.list_torch_caps(torch, machine.system.os == "windows"):
        if distributions.parse_name(cap) == name:
            yield f"torch {torch} needs {cap}, and does not declare it."
    if is_ours and not any(map(specs.find_exact_version, ceilings)):
        yield _explain_choice(name, state, declared)


def _explain_choice(name: str, state: VenvState, declared: Declared) -> str:
    if declared.lock and any(each.name == name for each in declared.lock.packages):
        return f"{declared.lock.path} locks it."
    day = state["resolution"]["as_of"] if "resolution" in state else None
    when = f"as of {day}, the project's date" if day else "when it was installed"
    with_gpu = "the GPU, the driver and " if name in MATCHED_SET else ""
    return f"It was the newest that goes with {with_gpu}the other packages {when}."
