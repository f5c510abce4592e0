"""When the checks must run, and what the record keeps."""

import hashlib
import json

import msgspec

from wslcuda.machine.model import Machine, Record, Remembered
from wslcuda.results import Stack, Step
from wslcuda.solve.solver import Solution
from wslcuda.target import Json

_PARTS = ("cudnn", "libtorch")


def steps(solution: Solution, machine: Machine, variables: Json, has_changes: bool) -> list[Step]:
    # A pass on the GPUs also answers a run that does not ask for them.
    passed = [_proofs(solution, machine, each) for each in (variables, variables | {"gpu": True})]
    known = machine.record.proofs
    if not has_changes and all(
        known.get(key) in (passed[0][key], passed[1][key]) for key in passed[0]
    ):
        return []
    parts = (
        (
            "nvcc",
            variables["toolkit"] or (solution.conda and "cuda-nvcc" in solution.conda["after"]),
        ),
        ("cuDNN", variables.get("cudnn")),
        ("torch", variables["venv"] or variables["conda"]),
        ("libtorch", variables["libtorch"]),
        ("each GPU", variables["gpu"]),
    )
    why = None if has_changes else "they have not passed with this stack, driver and GPUs"
    return [Step("verify", "check", [name for name, is_checked in parts if is_checked], why)]


def remembering(solution: Solution, machine: Machine, is_proven: bool) -> Record:
    """The record with this request in it. Unless `is_proven`, the next `up` runs the checks."""
    record, request, stack = machine.record, solution.request, solution.stack
    environments = dict(record.environments)
    if stack.venv:
        # The one that was used last comes last.
        before = environments.pop(stack.venv, Remembered())
        project = request.project_root or before.project
        python = stack.python if solution.constraints.python or before.python else None
        environments[stack.venv] = Remembered(
            stack.cuda,
            solution.constraints.torch,
            bool(solution.constraints.nightly),
            python,
            solution.constraints.packages,
            project,
        )
    proofs = {
        key: value
        for key, value in record.proofs.items()
        if is_proven or key.partition("\n")[0] != _subject(solution)
    }
    if stack.packages and not stack.venv:  # A bare `up` would not know of that place.
        return Record(record.cuda, record.venv, environments, proofs)
    venv = stack.venv or (record.venv if record.cuda == stack.cuda else None)
    return Record(stack.cuda, venv, environments, proofs)


def taken_back(now: Record, before: Record, stack: Stack, stays_whole: bool) -> Record:
    """Return the record less one run. It has no proofs: what has come back is checked anew.

    The rest stays, because an admin's run and the owner's own may have taken turns.
    """
    environments = dict(before.environments if now.damaged else now.environments)
    if stack.venv and not stays_whole:
        environments.pop(stack.venv, None)
        if stack.venv in before.environments:
            environments[stack.venv] = before.environments[stack.venv]
    is_last = now.venv == stack.venv if stack.venv else now.cuda == stack.cuda
    # A run that changed nothing may have chosen an environment that was there before.
    last = before if is_last or now.damaged or now.venv in before.environments else now
    return Record(last.cuda, last.venv, environments)


def with_proof(record: Record, solution: Solution, machine: Machine, variables: Json) -> Record:
    proofs = record.proofs | _proofs(solution, machine, variables)
    return msgspec.structs.replace(record, proofs=proofs)


def _subject(solution: Solution) -> str:
    stack = solution.stack
    return stack.venv or stack.conda or stack.libtorch or f"cuda-{stack.cuda}"


def _proofs(solution: Solution, machine: Machine, variables: Json) -> dict[str, str]:
    """A part that a request may leave out has its own, so that leaving it out needs no new one."""
    parts = [
        *variables["extra_toolkits"],
        *(f"{name} {variables[name]}" for name in _PARTS if variables.get(name)),
    ]
    keys = [_subject(solution), *(f"{_subject(solution)}\n{part}" for part in parts)]
    return dict.fromkeys(keys, _proof(machine, variables))


def _proof(machine: Machine, variables: Json) -> str:
    what = [variables[name] for name in ("cuda", "toolkit", "packages", "gpu")]
    where = [machine.driver and machine.driver.version, [gpu.name for gpu in machine.gpus]]
    return hashlib.sha256(json.dumps([what, where], sort_keys=True).encode()).hexdigest()[:16]
