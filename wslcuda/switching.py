"""`use`'s way to a plan, and `env`'s way to an environment's variables."""

from dataclasses import replace

from wslcuda import pipeline
from wslcuda.catalog import cuda
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine
from wslcuda.pipeline import Work
from wslcuda.results import HostVariables, Stack, Step
from wslcuda.settings.request import Request
from wslcuda.solve import memory
from wslcuda.target import Json, Problem, compiler, numbers, toolkit, toolkit_state


class Switch(Work):
    """Another toolkit becomes the default."""


def plan(request: Request, machine: Machine, link: Link) -> Switch:
    if request.cuda is None or request.extra_toolkits:
        raise Problem("bad-setting", "use takes one CUDA series, such as 11.6")
    if machine.system.os != "linux":
        raise Problem("unsupported-system", f"{machine.system} has no default toolkit to switch")
    series = _newest_installed(request.cuda, machine) or request.cuda
    _, links = toolkit.default_changes(machine.evidence, series)
    steps = [Step("cuda_default", "link", links)] * bool(links)
    roles = {"cuda_default": {"version": series}}
    python = pipeline.module_python(machine, link) if steps else None
    return Switch(request, machine, Stack(cuda=series), roles, steps, [], python)


def _newest_installed(asked: str, machine: Machine) -> str | None:
    here = [each.version for each in machine.toolkits] + memory.series_with_torch(machine)
    return max((each for each in here if cuda.admits(asked, each)), key=numbers, default=None)


def fill_variables(request: Request, machine: Machine, link: Link, report: HostVariables) -> None:
    """Of the environment that `up` would work on; where there is none, of its toolkit alone."""
    if request.conda:
        named: Json = {"conda_name": request.conda, "libtorch_path": None, "wheels": []}
        prefix = link.call("destinations.observe", user=request.user, **named)["conda"]["path"]
        request = replace(request, venv=prefix)
    series = memory.series_in_mind(request, machine)
    if not series and request.cuda:
        series = _newest_installed(request.cuda, machine) or request.cuda
    elif not series and not request.venv:
        defaults = (each.version for each in machine.toolkits if each.default)
        series = next(iter([*defaults, *memory.series_with_torch(machine)]), None)
    venv = memory.recall(request, series, machine).venv or ""
    usual = memory.default_venv(series, machine)
    if "cuda" in request.typed and not request.venv and machine.venv_state(usual).get("pins"):
        venv = usual
    toolkit = toolkit_state.find(machine.evidence, series or "")
    if request.venv or machine.venv_state(venv)["state"] == "venv":
        found = link.call("activation.read", venv=venv, user=request.user)
        report.path, report.variables = found["folders"], found["variables"]
    elif toolkit and series:
        gcc = compiler.choose(series, machine.evidence["dpkg"]["installed"])
        links = compiler.links(gcc) if gcc else {}
        compilers = {"CC": links["gcc"], "CXX": links["g++"]} if links else {}
        report.path = [toolkit["path"] + "/bin"]
        report.variables = {"CUDA_HOME": toolkit["path"], **compilers}
    else:
        what = f"for CUDA {series}" if series else "here"
        hint = "Try: wslcuda up" + (f" --cuda {series}" if series else "")
        raise Problem(
            "no-such-cuda-toolkit", f"there is no environment or toolkit {what}", hint=hint
        )
