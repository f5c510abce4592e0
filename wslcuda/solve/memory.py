"""Fill what a request leaves open from the user's record, which ranks below every setting."""

import itertools
import re
from dataclasses import replace

from wslcuda.catalog import cuda, torch
from wslcuda.machine.model import Machine, Remembered
from wslcuda.settings import values
from wslcuda.settings.request import Request
from wslcuda.target import Problem


def default_venv(series: str | None, machine: Machine) -> str:
    return machine.in_home(f"~/.venvs/cuda-{series}" if series else "~/.venvs/mps")


def series_in_mind(request: Request, machine: Machine) -> str | None:
    """The series that the request means without saying so, if any."""
    named = cuda.narrow(request.cuda, values.torch_series(request.torch))
    if named and not cuda.is_major(named):
        return named
    if request.cpu or request.steering.project or (named and request.upgrade):
        return None
    known = [machine.record.cuda]
    if is_anothers(machine.record.venv, request, machine):
        known = [machine.record.environments[each].cuda for each in _list_own(request, machine)]
    if request.venv:
        path = machine.in_home(request.venv)
        installed = machine.venv_state(path).get("torch_cuda")
        remembered = machine.record.environments.get(path, Remembered()).cuda
        known = [remembered, installed if installed in cuda.releases() else None, *known]
    return next((each for each in known if each and cuda.admits(named, each)), None)


def recall(request: Request, series: str | None, machine: Machine) -> Request:
    """`request` for `series`, with its environment's path and what was last asked of that."""
    record = machine.record
    path = machine.in_home(request.venv or _choose_venv(request, series, machine))
    before = record.environments.get(path, Remembered())
    if before.cuda != series:
        before = Remembered()
    # Either of --torch and --nightly is a new answer to "which torch", and replaces both.
    is_open = request.torch is None and request.nightly is None and not request.steering.limits
    version = before.torch if is_open else None if request.torch == "any" else request.torch
    nightly = (before.nightly or None) if is_open else request.nightly
    is_new = machine.venv_state(path)["state"] == "absent"
    return replace(
        request,
        cuda=series,
        venv=path,
        torch=version,
        nightly=True if torch.is_nightly(version or "") else nightly,
        python=request.python or (before.python if is_new else None),
        packages=request.packages or _with_named(before.packages, request),
    )


def is_anothers(venv: str | None, request: Request, machine: Machine) -> bool:
    """Tell whether the request names one project's files, and `venv` serves another project."""
    if not (venv and request.project_root) or machine.venv_state(venv)["state"] == "absent":
        return False
    return machine.project_of(venv) not in (None, request.project_root)


def judge_named_venv(request: Request, machine: Machine) -> list[str]:
    """Refuse another project's environment if a project's file names it, and else warn."""
    venv = request.venv and machine.in_home(request.venv)
    if not (venv and is_anothers(venv, request, machine)):
        return []
    message = f"{venv} was last used for {machine.project_of(venv)}"
    # A project that was moved or renamed takes its own environment along.
    if "venv" in request.from_project_file and not venv.startswith(f"{request.project_root}/"):
        hint = "To use it for this project too, try: " + request.command(venv=venv)
        raise Problem("bad-environment", message, ["./wslcuda.yml names it."], hint)
    return [f"{message}, and now gets the packages of {request.project_root}."]


def _choose_venv(request: Request, series: str | None, machine: Machine) -> str:
    """Take the last one, else this project's own, else the default, passing over another's."""
    record, usual = machine.record, default_venv(series, machine)
    last = record.venv if record.cuda == series else None
    if not is_anothers(last or usual, request, machine):
        return last or usual
    folder, _, name = usual.rpartition("/")
    project = re.sub(r"[^\w.-]+", "-", (request.project_root or "").rpartition("/")[2]).strip(".-")
    own = [it for it in _list_own(request, machine) if record.environments[it].cuda == series]
    numbered = (f"{folder}/{project}-{number}-{name}" for number in itertools.count(2))
    places = itertools.chain(own, [usual, f"{folder}/{project or 'project'}-{name}"], numbered)
    return next(each for each in places if not is_anothers(each, request, machine))


def _list_own(request: Request, machine: Machine) -> list[str]:
    """List the environments of the request's project, the last used first."""
    paths = reversed(machine.record.environments)
    return [each for each in paths if machine.project_of(each) == request.project_root]


def _with_named(packages: tuple[str, ...], request: Request) -> tuple[str, ...]:
    return packages and tuple(dict.fromkeys([*packages, *request.steering.limits]))


def series_with_torch(machine: Machine, request: Request | None = None) -> list[str]:
    """Those whose default environment has a torch, newest first. It outlives a lost record."""
    if not machine.environments:
        return []
    venvs = {series: default_venv(series, machine) for series in reversed(cuda.releases())}
    return [
        series
        for series, venv in venvs.items()
        if machine.venv_state(venv).get("torch_cuda")
        and not (request and is_anothers(venv, request, machine))
    ]
