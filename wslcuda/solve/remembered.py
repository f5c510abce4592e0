"""Fill what a request leaves open from the user's record, which ranks below every setting."""

import itertools
import re
from dataclasses import replace

from wslcuda.catalog import cuda, torch
from wslcuda.machine.model import Machine, Remembered
from wslcuda.settings import values
from wslcuda.settings.request import Request
from wslcuda.target import Problem


def locate_default_venv(series: str | None, machine: Machine) -> str:
    return machine.resolve_in_home(f"~/.venvs/cuda-{series}" if series else "~/.venvs/mps")


def find_implied_series(request: Request, machine: Machine) -> str | None:
    """The series that the request means without saying so, if any."""
    named = cuda.narrow(request.cuda, values.find_torch_series(request.torch))
    if named and not cuda.is_major(named):
        return named
    if request.cpu or request.steering.project or (named and request.upgrade):
        return None
    known = [machine.record.cuda]
    if is_other_projects_venv(machine.record.venv, request, machine):
        known = [
            machine.record.environments[each].cuda for each in _list_project_venvs(request, machine)
        ]
    if request.venv:
        path = machine.resolve_in_home(request.venv)
        installed = machine.get_venv_state(path).get("torch_cuda")
        remembered = machine.record.environments.get(path, Remembered()).cuda
        known = [remembered, installed if installed in cuda.load_releases() else None, *known]
    return next((each for each in known if each and cuda.is_admitted(named, each)), None)


def recall(request: Request, series: str | None, machine: Machine) -> Request:
    """`request` for `series`, with its environment's path and what was last asked of that."""
    record = machine.record
    path = machine.resolve_in_home(request.venv or _choose_venv(request, series, machine))
    before = record.environments.get(path, Remembered())
    if before.cuda != series:
        before = Remembered()
    # Either of --torch and --nightly is a new answer to "which torch", and replaces both.
    is_open = request.torch is None and request.nightly is None and not request.steering.limits
    version = before.torch if is_open else None if request.torch == "any" else request.torch
    nightly = (before.nightly or None) if is_open else request.nightly
    is_new = machine.get_venv_state(path)["state"] == "absent"
    return replace(
        request,
        cuda=series,
        venv=path,
        torch=version,
        nightly=True if torch.is_nightly(version or "") else nightly,
        python=request.python or (before.python if is_new else None),
        packages=request.packages or _add_constrained(before.packages, request),
    )


def is_other_projects_venv(venv: str | None, request: Request, machine: Machine) -> bool:
    """Tell whether the request names one project's files, and `venv` serves another project."""
    if not (venv and request.project_root) or machine.get_venv_state(venv)["state"] == "absent":
        return False
    return machine.find_project(venv) not in (None, request.project_root)


def check_named_venv(request: Request, machine: Machine) -> list[str]:
    """Refuse another project's environment if a project's file names it, and else warn."""
    venv = request.venv and machine.resolve_in_home(request.venv)
    if not (venv and is_other_projects_venv(venv, request, machine)):
        return []
    message = f"{venv} was last used for {machine.find_project(venv)}"
    # A project that was moved or renamed takes its own environment along.
    if "venv" in request.from_project_file and not venv.startswith(f"{request.project_root}/"):
        hint = "To use it for this project too, try: " + request.format_command(venv=venv)
        raise Problem("bad-environment", message, ["./wslcuda.yml names it."], hint)
    return [f"{message}, and now gets the packages of {request.project_root}."]


def _choose_venv(request: Request, series: str | None, machine: Machine) -> str:
    """Take the last one, else this project's own, else the default, passing over another's."""
    record, usual = machine.record, locate_default_venv(series, machine)
    last = record.venv if record.cuda == series else None
    if not is_other_projects_venv(last or usual, request, machine):
        return last or usual
    folder, _, name = usual.rpartition("/")
    project = re.sub(r"[^\w.-]+", "-", (request.project_root or "").rpartition("/")[2]).strip(".-")
    own = [
        it for it in _list_project_venvs(request, machine) if record.environments[it].cuda == series
    ]
    numbered = (f"{folder}/{project}-{number}-{name}" for number in itertools.count(2))
    places = itertools.chain(own, [usual, f"{folder}/{project or 'project'}-{name}"], numbered)
    return next(each for each in places if not is_other_projects_venv(each, request, machine))


def _list_project_venvs(request: Request, machine: Machine) -> list[str]:
    """List the environments of the request's project, the last used first."""
    paths = reversed(machine.record.environments)
    return [each for each in paths if machine.find_project(each) == request.project_root]


def _add_constrained(packages: tuple[str, ...], request: Request) -> tuple[str, ...]:
    return packages and tuple(dict.fromkeys([*packages, *request.steering.limits]))


def list_series_with_torch(machine: Machine, request: Request | None = None) -> list[str]:
    """Those whose default environment has a torch, newest first. It outlives a lost record."""
    if not machine.environments:
        return []
    venvs = {
        series: locate_default_venv(series, machine) for series in reversed(cuda.load_releases())
    }
    return [
        series
        for series, venv in venvs.items()
        if machine.get_venv_state(venv).get("torch_cuda")
        and not (request and is_other_projects_venv(venv, request, machine))
    ]
