"""Fill what a request leaves open from the user's record, which ranks below every setting."""

from dataclasses import replace

from wslcuda.catalog import cuda, torch
from wslcuda.machine.model import Machine, Remembered
from wslcuda.settings import values
from wslcuda.settings.request import Request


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
    if request.venv:
        path = machine.in_home(request.venv)
        installed = machine.venv_state(path).get("torch_cuda")
        remembered = machine.record.environments.get(path, Remembered()).cuda
        known = [remembered, installed if installed in cuda.releases() else None, *known]
    return next((each for each in known if each and cuda.admits(named, each)), None)


def recall(request: Request, series: str | None, machine: Machine) -> Request:
    """`request` for `series`, with its environment's path and what was last asked of that."""
    record = machine.record
    last = record.venv if record.cuda == series else None
    path = machine.in_home(request.venv or last or default_venv(series, machine))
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


def _with_named(packages: tuple[str, ...], request: Request) -> tuple[str, ...]:
    return packages and tuple(dict.fromkeys([*packages, *request.steering.limits]))


def series_with_torch(machine: Machine) -> list[str]:
    """Those whose default environment has a torch, newest first. It outlives a lost record."""
    if not machine.environments:
        return []
    return [
        series
        for series in reversed(cuda.releases())
        if machine.venv_state(default_venv(series, machine)).get("torch_cuda")
    ]
