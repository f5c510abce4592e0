"""Keep a user's record on their host: what they last asked for, and which checks have passed."""

import re

import msgspec

from wslcuda import nearest
from wslcuda.components import verify
from wslcuda.engine.work import InstallPlan
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine, Record, Remembered
from wslcuda.results import Stack
from wslcuda.solve import remembered
from wslcuda.solve.solver import Solution
from wslcuda.target.base import layout


def remember(plan: InstallPlan, link: Link) -> Record:
    """Store the request. Before a change too, so that after a kill a bare `up` carries on."""
    record = add_request(plan.machine.record, plan.solution, is_proven=not plan.steps)
    if not plan.steps:
        record = _add_files(record, plan, link)
    if record != plan.machine.record:
        store(record, plan.machine, link)
    return record


def remember_install(record: Record, plan: InstallPlan, link: Link) -> Record:
    """Store the typed mirrors, once they have served, and the files that were installed from."""
    mirrors = remembered.update_mirrors(plan.request, plan.machine)
    after = msgspec.structs.replace(_add_files(record, plan, link), mirrors=mirrors)
    if after != record:
        store(after, plan.machine, link)
    return after


def _add_files(record: Record, plan: InstallPlan, link: Link) -> Record:
    """Note the files that the environment is in step with, but no script: those change all day."""
    venv = plan.goal.stack.venv
    if not (venv and plan.request.path and link.is_local):
        return record
    paths = (
        path for path in plan.goal.stack.files if not re.search(r"(?<!setup)\.(py|ipynb)$", path)
    )
    digests = nearest.hash_files(map(layout.make_absolute, paths))
    asked = msgspec.structs.replace(record.environments[venv], files=digests)
    return msgspec.structs.replace(record, environments=record.environments | {venv: asked})


def store_proofs(record: Record, plan: InstallPlan, link: Link) -> None:
    proofs = record.proofs | verify.build_proofs(plan.goal, plan.after.checks, link)
    store(msgspec.structs.replace(record, proofs=proofs), plan.machine, link)


def store(record: Record, machine: Machine, link: Link) -> None:
    from wslcuda.target.state.record import write

    link.call(write, user=machine.owner.name, content=msgspec.to_builtins(record))


def add_request(record: Record, solution: Solution, is_proven: bool) -> Record:
    """Return the record with this request in it. Unless `is_proven`, the next `up` verifies."""
    constraints, stack = solution.constraints, solution.stack
    environments = dict(record.environments)
    if stack.venv:
        # The one that was used last comes last.
        before = environments.pop(stack.venv, Remembered())
        environments[stack.venv] = Remembered(
            cuda=stack.cuda,
            torch=constraints.torch,
            nightly=bool(constraints.nightly),
            python=stack.python if constraints.python or before.python else None,
            packages=constraints.packages,
            project=solution.request.project_root or before.project,
            indexes=_list_consents(solution) or before.indexes,
            files=before.files,
        )
    proofs = {
        key: proof
        for key, proof in record.proofs.items()
        if is_proven or key.partition("\n")[0] != verify.get_proof_key(stack)
    }
    if stack.packages and not stack.venv:  # A bare `up` would not know of that place.
        return Record(
            record.cuda, record.venv, environments, proofs, False, record.rootless, record.mirrors
        )
    venv = stack.venv or (record.venv if record.cuda == stack.cuda else None)
    is_chosen = constraints.rootless and not constraints.on_demand
    rootless = is_chosen or (constraints.no_system and record.rootless)
    return Record(stack.cuda, venv, environments, proofs, False, rootless, record.mirrors)


def _list_consents(solution: Solution) -> tuple[str, ...]:
    """List the indexes that this run has had consent for. An idle one has asked for none."""
    solved, indexes = solution.resolution, solution.inputs.declared.indexes
    if not indexes or (solved and not solved.pins):
        return ()
    from wslcuda.inputs import locked_lines

    return tuple(locked_lines.hash_url(index.url) for index in indexes)


def remove_run(now: Record, before: Record, stack: Stack, stays_whole: bool) -> Record:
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
    return Record(
        last.cuda, last.venv, environments, rootless=last.rootless, mirrors=before.mirrors
    )
