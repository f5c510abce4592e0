"""Carry out one host's plan, and see a new driver through its reboot."""

import os
import shlex
import sys
from dataclasses import replace

import msgspec

from wslcuda.api.undo import Undo
from wslcuda.api.use import Switch
from wslcuda.components import drafting, driver, proof, variables
from wslcuda.engine import connect, host_record, planning, run_playbook
from wslcuda.engine.planning import Plan, Work
from wslcuda.hosts.link import UNREACHABLE, Link
from wslcuda.results import Emit, Event, Finding, HostReport
from wslcuda.target import Json, Problem
from wslcuda.target.base import host_lock
from wslcuda.target.nvidia import driver as target_driver
from wslcuda.target.nvidia import driver_state
from wslcuda.target.state import journal as target_journal

_WITHOUT_A_CAUSE = (
    "apt-cannot-install",
    "apt-failed",
    "install-failed",
    "task-failed",
    "verify-failed",
)
_RESUME_UNIT = """\
# Written by wslcuda: runs the checks once, after the reboot for a new driver.
[Unit]
Description=wslcuda's checks on the new driver
After=network.target nvidia-persistenced.service nvidia-fabricmanager.service

[Service]
Type=oneshot
User={user}
ExecStartPre=+/bin/rm -f /etc/systemd/system/%n /etc/systemd/system/multi-user.target.wants/%n
ExecStart={command}

[Install]
WantedBy=multi-user.target
"""


def apply(work: Work, link: Link, emit: Emit, report: HostReport) -> None:
    """Fills in `report`."""
    if isinstance(work, Plan):
        _install(work, link, emit, report)
        return
    run = _begin_journal(work, link) if isinstance(work, Switch) else ""
    if work.roles:
        _play("site.yml", variables.for_playbook(work.roles), work, link, emit, report, run)
    if isinstance(work, Undo) and report.result == "ok":
        host_record.store(work.record, work.machine, link)
        link.call(target_journal.retire, run=work.run.name)
        report.reboot_due = driver_state.is_reboot_due(connect.observe(work.request, link).evidence)


def _install(plan: Plan, link: Link, emit: Emit, report: HostReport) -> None:
    _run_roles(plan, link, emit, report)
    if report.result != "ok" or not any(step.role == "driver" for step in plan.steps):
        return
    request = plan.solution.request
    machine = connect.observe(request, link)
    report.reboot_due = driver_state.is_reboot_due(machine.evidence)
    if report.reboot_due and request.reboot:
        _reboot(plan, link, emit, report)
        if link.is_local or report.result != "ok":
            return
        machine = connect.observe(request, link)
    report.warnings = [each for each in report.warnings if each != driver.REBOOT_DUE]
    if report.reboot_due:
        report.warnings.append(driver.REBOOT_DUE)
        return
    report.driver, report.gpus = machine.driver, machine.gpus
    again = planning.plan(replace(request, reboot=False, upgrade=False), machine, link, emit)
    if isinstance(again, Plan) and {step.role for step in again.steps} == {"verify"}:
        _run_roles(again, link, emit, report)


def _run_roles(plan: Plan, link: Link, emit: Emit, report: HostReport) -> None:
    active = {step.role for step in plan.steps if step.action != "reboot"}
    run = _begin_journal(plan, link) if active - {"verify"} else ""
    record = host_record.remember(plan, link)
    roles = {role: each for role, each in plan.roles.items() if role in active}
    if not roles:
        return
    outcome = _play(
        "site.yml",
        variables.for_playbook(roles),
        plan,
        link,
        emit,
        report,
        run,
        _choose_prefetch(plan, link),
    )
    report.checks = outcome.checks
    if outcome.checks and not outcome.error:
        try:
            proven = proof.with_proof(record, plan.solution, plan.machine, roles["verify"])
            host_record.store(proven, plan.machine, link)
        except Problem as problem:
            report.warnings.append(f"The passed checks could not be recorded: {problem.message}")


def _choose_prefetch(plan: Plan, link: Link) -> Json | None:
    """torch's wheels, where apt has an install to do before their turn."""
    installing = {step.role for step in plan.steps if step.action == "install"}
    torch = plan.roles.get("torch", {})
    is_plain = not (torch.get("wheels") or torch.get("files") or torch.get("installer") == "pip")
    if not (is_plain and "torch" in installing and installing & set(variables.ROOT_ROLES)):
        return None
    return {"wanted": drafting.for_uv(torch, plan.solution, link), "user": plan.machine.owner.name}


def _begin_journal(plan: Work, link: Link) -> str:
    record = msgspec.structs.replace(plan.machine.record, damaged=False)
    head = {"owner": plan.machine.owner.name, "stack": plan.stack, "steps": plan.steps}
    return str(link.call(target_journal.begin, plan=msgspec.to_builtins(head | {"record": record})))


def _play(
    playbook: str,
    given: dict[str, object],
    work: Work,
    link: Link,
    emit: Emit,
    report: HostReport,
    run: str = "",
    ahead: Json | None = None,
) -> run_playbook.EventHandler:
    report.log = report.log or str(run_playbook.create_log(link.name))
    given = given | {"ansible_python_interpreter": work.module_python}
    outcome = run_playbook.run(playbook, given, link, report.log, emit, run, ahead)
    report.changed |= outcome.changed
    if outcome.error:
        report.result = "unreachable" if outcome.error.code in UNREACHABLE else "failed"
        report.error = outcome.error
        report.findings = _explain_failure(outcome)
    return outcome


def _explain_failure(outcome: run_playbook.EventHandler) -> list[Finding]:
    """What the log says beyond the error itself. Where that names a cause, it knows better."""
    if outcome.error is None or outcome.error.code not in _WITHOUT_A_CAUSE:
        return []
    from wslcuda.diagnosis import explaining

    text = "\n".join([outcome.last_words[-(1 << 20) :], *outcome.error.evidence])
    found = [each for each in explaining.explain_text(text) if each.severity != "info"]
    if outcome.error.code == "install-failed":  # It is an isolated build that lacks torch.
        found = [each for each in found if each.code != "torch-missing"]
    return found[:3]


def _reboot(plan: Plan, link: Link, emit: Emit, report: HostReport) -> None:
    link.call(target_driver.require_idle)
    emit(Event("started", "reboot", host=link.name))
    unit: dict[str, object] = (
        {"__wslcuda_unit": _build_resume_unit(plan, link)} if link.is_local else {}
    )
    _play("reboot.yml", unit, plan, link, emit, report)
    emit(Event("finished" if report.result == "ok" else "failed", "reboot", host=link.name))
    if report.result != "ok":
        return
    if link.is_local:
        report.warnings = [each for each in report.warnings if each != driver.REBOOT_DUE]
        report.warnings.append(
            "This machine reboots in a minute, and then runs the checks on its GPUs. "
            "See them with: journalctl -u wslcuda-resume"
        )
    else:
        link.close()
        link.open()
        link.call(host_lock.take)
        if connect.is_for_another_user(plan.solution.request, link):
            link.elevate()
        report.reboot_due = False


def _build_resume_unit(plan: Plan, link: Link) -> str:
    """An `up` that has only the checks left, with every setting spelled out."""
    request, stack = plan.solution.request, plan.solution.stack
    line = replace(request, typed=("cuda_mirror", "cuda_key", "gpu", "no_verify")).format_command(
        cuda=stack.cuda,
        torch=None if stack.packages else "none",
        venv=stack.venv,
        user=plan.machine.owner.name,
        purge="none",
        no_build_deps=True,
        offline=True,
    )
    argv = [os.path.abspath(sys.executable), "-I", "-m", *shlex.split(line), "--yes"]
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$"})
    command = " ".join(f'"{word.translate(escapes)}"' for word in argv)
    user = link.greeting["user"] if request.user in (None, link.greeting["user"]) else "root"
    return _RESUME_UNIT.format(user=user, command=command)
