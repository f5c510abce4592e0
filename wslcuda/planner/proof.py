"""When the checks must run, and what the record keeps."""

import hashlib
import json

import msgspec

from wslcuda.machine.model import Machine, Record, Remembered
from wslcuda.results import Step
from wslcuda.solve.solver import Solution
from wslcuda.target import Json


def steps(solution: Solution, machine: Machine, variables: Json, has_changes: bool) -> list[Step]:
    known = machine.record.proofs.get(_subject(solution))
    # A pass on the GPUs also answers a run that does not ask for them.
    accepted = (_proof(machine, variables), _proof(machine, variables | {"gpu": True}))
    if known in accepted and not has_changes:
        return []
    parts = (
        ("nvcc", variables["toolkit"]),
        ("torch", variables["venv"]),
        ("each GPU", variables["gpu"]),
    )
    why = None if has_changes else "they have not passed with this stack, driver and GPUs"
    return [Step("verify", "check", [name for name, is_checked in parts if is_checked], why)]


def remembering(solution: Solution, machine: Machine, is_proven: bool) -> Record:
    """The record with this request in it. Unless `is_proven`, the next `up` runs the checks."""
    record, request, stack = machine.record, solution.request, solution.stack
    environments = dict(record.environments)
    if stack.venv:
        before = environments.get(stack.venv, Remembered())
        python = stack.python if request.python or before.python else None
        environments[stack.venv] = Remembered(
            stack.cuda, request.torch, bool(request.nightly), python
        )
    proofs = {
        key: value for key, value in record.proofs.items() if is_proven or key != _subject(solution)
    }
    venv = stack.venv or (record.venv if record.cuda == stack.cuda else None)
    return Record(stack.cuda, venv, environments, proofs)


def with_proof(record: Record, solution: Solution, machine: Machine, variables: Json) -> Record:
    proofs = record.proofs | {_subject(solution): _proof(machine, variables)}
    return msgspec.structs.replace(record, proofs=proofs)


def _subject(solution: Solution) -> str:
    return solution.stack.venv or "cuda-" + solution.series


def _proof(machine: Machine, variables: Json) -> str:
    what = [variables[name] for name in ("cuda", "toolkit", "packages", "gpu")]
    where = [machine.driver and machine.driver.version, [gpu.name for gpu in machine.gpus]]
    return hashlib.sha256(json.dumps([what, where], sort_keys=True).encode()).hexdigest()[:16]
