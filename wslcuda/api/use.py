"""Switch between toolkits: the verbs `use` and `env`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from wslcuda import nearest
from wslcuda.api import projects
from wslcuda.api.common import Call, observe_host
from wslcuda.catalog import cuda
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.engine.work import Plan, choose_module_python
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, HostReport, HostVariables, Report, Stack, Step, Toolkit
from wslcuda.settings.request import Request
from wslcuda.settings.sources import Config
from wslcuda.solve import remembered
from wslcuda.solve.constraints import Constraints
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import activation
from wslcuda.target.nvidia import toolkit
from wslcuda.target.toolchain import selection

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import Settings, UseSettings


class Switch(Plan):
    """Another toolkit becomes the default."""

    is_journaled = True


def use(
    cuda: str,
    *,
    dry_run: bool = False,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[UseSettings]",
) -> Report[HostReport]:
    """Make a toolkit that is installed the default. Each environment keeps its own."""
    call = Call(config, on_event, sudo_password, vault_password)

    def plan_host(host: FleetHost[HostReport]) -> Plan:
        return plan_switch(host.request, observe_host(host), host.link)

    return call.change({**settings, "cuda": cuda}, plan_host, True, None, dry_run)


def env(
    *,
    config: Config = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[Settings]",
) -> Report[HostVariables]:
    """Return the variables with which an environment, or a toolkit alone, is used."""

    call = Call(config, None, sudo_password, vault_password)

    def look(host: FleetHost[HostVariables]) -> None:
        machine = observe_host(host, sees_places=bool(host.request.conda))
        fill_variables(host.request, machine, host.link, host.report)

    given = projects.add_environment(settings, config, runs_it=False) | {"path": None}
    return call.look(given, HostVariables, look, takes_one_host=True)


def plan_switch(request: Request, machine: Machine, link: Link) -> Switch:
    if request.cuda is None or request.extra_toolkits:
        raise Problem("bad-setting", "use takes one CUDA version, such as 11.6")
    if machine.system.os != "linux":
        raise Problem("unsupported-system", f"{machine.system} has no default toolkit to switch")
    series = _find_newest_installed(request.cuda, machine.system_toolkits, machine) or request.cuda
    _, links = toolkit.list_default_changes(machine.facts, series)
    steps = [Step("cuda_default", "link", links)] if links else []
    roles = {"cuda_default": {"version": series}}
    python = choose_module_python(machine, link) if steps else None
    return Switch(request, machine, Stack(cuda=series), roles, steps, [], python)


def _find_newest_installed(asked: str, toolkits: list[Toolkit], machine: Machine) -> str | None:
    here = [installed.version for installed in toolkits]
    here += remembered.list_series_with_torch(machine)
    admitted = (series for series in here if cuda.is_admitted(asked, series))
    return max(admitted, key=parse_version, default=None)


def fill_variables(request: Request, machine: Machine, link: Link, report: HostVariables) -> None:
    """Report the variables of the environment that `up` would work on, or else of its toolkit."""
    constraints = Constraints.from_request(request)
    if conda := machine.facts.get("conda"):
        constraints = replace(constraints, venv=conda["path"])
    series = remembered.find_series(request, constraints, machine)
    if not series and request.cuda:
        series = _find_newest_installed(request.cuda, machine.toolkits, machine) or request.cuda
    elif not series and not constraints.venv:
        defaults = (installed.version for installed in machine.toolkits if installed.default)
        series = next(iter([*defaults, *remembered.list_series_with_torch(machine)]), None)
    venv = remembered.choose_venv(request, constraints, series, machine)
    usual = remembered.locate_default_venv(series, machine)
    if (
        "cuda" in request.typed
        and not constraints.venv
        and machine.get_venv_state(usual).get("pins")
    ):
        venv = usual
    is_last = link.is_local and not (constraints.venv or request.cuda or request.user)
    if is_last and nearest.is_another(machine.find_project(venv), machine.owner.home):
        hint = "In the project's folder, run: wslcuda up ."
        raise Problem(
            "bad-environment", f"this project has no environment; {venv} is another's", hint=hint
        )
    homes = [installed.path for installed in machine.toolkits if installed.version == series]
    if constraints.venv or machine.get_venv_state(venv)["state"] == "venv":
        activated = link.call(activation.read, venv=venv, user=request.user)
        report.path, report.variables = activated["folders"], activated["variables"]
    elif homes and series:
        home, facts = homes[-1 if machine.record.rootless else 0], machine.facts
        whole = [folder["path"] for folder in machine.toolchains if folder["is_whole"]]
        compilers = selection.choose_compilers(
            series, home, facts["system"], facts["dpkg"]["installed"], whole
        )
        report.variables = selection.build_variables(
            {"cuda_home": home, "compilers": compilers, "python_headers": None}
        )
        report.path = [home + "/bin"]
        if "NVCC_CCBIN" in report.variables:  # The host may have no gcc, and nvcc asks PATH first.
            report.path.append(home + "/nvvm/bin")
    else:
        what = f"for CUDA {series}" if series else "here"
        hint = "Try: wslcuda up" + (f" --cuda {series}" if series else "")
        raise Problem(
            "no-such-cuda-toolkit", f"there is no environment or toolkit {what}", hint=hint
        )
