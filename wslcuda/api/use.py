"""`use`'s way to a plan, and `env`'s way to an environment's variables."""

from dataclasses import replace

from wslcuda.catalog import cuda
from wslcuda.engine import planning
from wslcuda.engine.planning import Work
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine
from wslcuda.results import HostVariables, Stack, Step
from wslcuda.settings.request import Request
from wslcuda.solve import remembered
from wslcuda.target import Json, Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import activation
from wslcuda.target.facts import destinations
from wslcuda.target.nvidia import compiler, toolkit, toolkit_state


class Switch(Work):
    """Another toolkit becomes the default."""


def plan_switch(request: Request, machine: Machine, link: Link) -> Switch:
    if request.cuda is None or request.extra_toolkits:
        raise Problem("bad-setting", "use takes one CUDA series, such as 11.6")
    if machine.system.os != "linux":
        raise Problem("unsupported-system", f"{machine.system} has no default toolkit to switch")
    series = _find_newest_installed(request.cuda, machine) or request.cuda
    _, links = toolkit.list_default_changes(machine.evidence, series)
    steps = [Step("cuda_default", "link", links)] * bool(links)
    roles = {"cuda_default": {"version": series}}
    python = planning.module_python(machine, link) if steps else None
    return Switch(request, machine, Stack(cuda=series), roles, steps, [], python)


def _find_newest_installed(asked: str, machine: Machine) -> str | None:
    here = [each.version for each in machine.toolkits] + remembered.list_series_with_torch(machine)
    return max(
        (each for each in here if cuda.is_admitted(asked, each)), key=parse_version, default=None
    )


def fill_variables(request: Request, machine: Machine, link: Link, report: HostVariables) -> None:
    """Of the environment that `up` would work on; where there is none, of its toolkit alone."""
    if request.conda:
        named: Json = {"conda_name": request.conda, "libtorch_path": None, "wheels": []}
        prefix = link.call(destinations.observe, user=request.user, **named)["conda"]["path"]
        request = replace(request, venv=prefix)
    series = remembered.find_implied_series(request, machine)
    if not series and request.cuda:
        series = _find_newest_installed(request.cuda, machine) or request.cuda
    elif not series and not request.venv:
        defaults = (each.version for each in machine.toolkits if each.default)
        series = next(iter([*defaults, *remembered.list_series_with_torch(machine)]), None)
    venv = remembered.recall(request, series, machine).venv or ""
    usual = remembered.locate_default_venv(series, machine)
    if "cuda" in request.typed and not request.venv and machine.get_venv_state(usual).get("pins"):
        venv = usual
    toolkit = toolkit_state.find(machine.evidence, series or "")
    if request.venv or machine.get_venv_state(venv)["state"] == "venv":
        found = link.call(activation.read, venv=venv, user=request.user)
        report.path, report.variables = found["folders"], found["variables"]
    elif toolkit and series:
        gcc = compiler.choose(series, machine.evidence["dpkg"]["installed"])
        links = compiler.build_links(gcc) if gcc else {}
        compilers = {"CC": links["gcc"], "CXX": links["g++"]} if links else {}
        report.path = [toolkit["path"] + "/bin"]
        report.variables = {"CUDA_HOME": toolkit["path"], **compilers}
    else:
        what = f"for CUDA {series}" if series else "here"
        hint = "Try: wslcuda up" + (f" --cuda {series}" if series else "")
        raise Problem(
            "no-such-cuda-toolkit", f"there is no environment or toolkit {what}", hint=hint
        )
