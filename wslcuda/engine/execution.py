"""Apply one host's plan, and see a new driver through its reboot."""

import contextlib
import os
import shlex
import sys
from collections.abc import Mapping
from dataclasses import replace

from wslcuda.components import driver, registry
from wslcuda.engine import connect, host_record, planning, prefetching, run_playbook
from wslcuda.engine.ansible_events import EventHandler
from wslcuda.engine.work import InstallPlan, Plan, build_extra_vars, build_run_plan
from wslcuda.hosts.link import UNREACHABLE, Link
from wslcuda.results import Emit, Event, Finding, HostReport
from wslcuda.target import Problem
from wslcuda.target.base import host_lock
from wslcuda.target.nvidia import driver_state
from wslcuda.target.state import journal

_ERRORS_WITHOUT_A_CAUSE = (
    "apt-cannot-install",
    "apt-failed",
    "install-failed",
    "task-failed",
    "verify-failed",
)
_MAX_RESUMPTIONS = 3
_REBOOTING = (
    "This machine reboots in a minute, and then runs the checks on its GPUs. "
    "See them with: journalctl -u wslcuda-resume"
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


def apply(work: Plan, link: Link, emit: Emit, report: HostReport) -> None:
    """Change the host as `work` says, and note the outcome in `report`."""
    if isinstance(work, InstallPlan):
        _run_roles(work, link, emit, report)
        if report.result == "ok" and any(step.role == "driver" for step in work.steps):
            _check_new_driver(work, link, emit, report)
        return
    run_name = _begin_journal(work, link) if work.is_journaled else ""
    if work.roles:
        _play("site.yml", build_extra_vars(work.roles), work, link, emit, report, run_name)
    if report.result == "ok":
        work.finish(link, report)


def _run_roles(plan: InstallPlan, link: Link, emit: Emit, report: HostReport) -> None:
    active = {step.role for step in plan.steps if step.action != "reboot"}
    run_name = _begin_journal(plan, link) if active - {"verify"} else ""
    record = host_record.remember(plan, link)
    roles = [role for role in registry.BY_NAME if role in active and role in plan.roles]
    if not roles:
        return
    outcome = _play_resuming(roles, plan, link, emit, report, run_name)
    report.checks = outcome.checks
    if not outcome.error or outcome.role == "verify":
        with contextlib.suppress(Problem):  # The proofs meet the same, and say so.
            record = host_record.remember_install(record, plan, link)
    if outcome.checks and not outcome.error:
        try:
            host_record.store_proofs(record, plan, link)
        except Problem as problem:
            report.warnings.append(f"The passed checks could not be recorded: {problem.message}")


def _play_resuming(
    roles: list[str], plan: InstallPlan, link: Link, emit: Emit, report: HostReport, run_name: str
) -> EventHandler:
    """Run the roles, and go on from the one that failed if the tunnel has dropped meanwhile.

    The programs' own retries are not enough: apt never again tries a port that has refused it.
    """
    tunnel, prefetch, resumptions = link.tunnel, prefetching.choose(plan), 0
    while True:
        drops = tunnel.drops if tunnel else 0
        extra_vars = build_extra_vars({role: plan.roles[role] for role in roles})
        outcome = _play("site.yml", extra_vars, plan, link, emit, report, run_name, prefetch)
        roles = roles[roles.index(outcome.role) :] if outcome.role in roles else []
        may_resume = report.result == "failed" and roles and resumptions < _MAX_RESUMPTIONS
        if link.is_stopped or not (may_resume and tunnel and tunnel.drops > drops):
            return outcome
        if not tunnel.wait_until_open():
            report.warnings.append("The tunnel to the host dropped, and could not be opened again.")
            return outcome
        report.warnings.append(f"The tunnel to the host dropped, so {roles[0]} was run again.")
        report.result, report.error, report.findings = "ok", None, []
        resumptions += 1


def _check_new_driver(plan: InstallPlan, link: Link, emit: Emit, report: HostReport) -> None:
    """Reboot if that is due and allowed, and run the checks on the GPUs once they answer."""
    # The second plan is for the same stack, and neither reboots nor upgrades again.
    settled = plan.goal.constraints
    request = replace(
        plan.request, cuda=settled.cuda, venv=settled.venv, reboot=False, upgrade=False
    )
    machine = connect.observe(request, link, sees_places=True)
    report.reboot_due = driver_state.is_reboot_due(machine.facts)
    if report.reboot_due and plan.request.reboot:
        _reboot(plan, link, emit, report)
        if link.is_local or report.result != "ok":
            return
        machine = connect.observe(request, link, sees_places=True)
    _drop_reboot_warning(report)
    if report.reboot_due:
        report.warnings.append(driver.REBOOT_DUE)
        return
    report.driver, report.gpus = machine.driver, machine.gpus
    checks = planning.plan(request, machine, link, emit)
    if isinstance(checks, InstallPlan) and {step.role for step in checks.steps} == {"verify"}:
        _run_roles(checks, link, emit, report)


def _reboot(plan: InstallPlan, link: Link, emit: Emit, report: HostReport) -> None:
    from wslcuda.target.nvidia.driver import require_idle

    link.call(require_idle)
    emit(Event("started", "reboot", host=link.name))
    extra_vars = {"__wslcuda_unit": _render_resume_unit(plan, link)} if link.is_local else {}
    _play("reboot.yml", extra_vars, plan, link, emit, report)
    emit(Event("finished" if report.result == "ok" else "failed", "reboot", host=link.name))
    if report.result != "ok":
        return
    if link.is_local:
        _drop_reboot_warning(report)
        report.warnings.append(_REBOOTING)
        return
    link.close()
    link.open()
    link.call(host_lock.take)
    if connect.is_for_another_user(plan.request, link):
        link.elevate()
    report.reboot_due = False


def _drop_reboot_warning(report: HostReport) -> None:
    report.warnings = [warning for warning in report.warnings if warning != driver.REBOOT_DUE]


def _begin_journal(work: Plan, link: Link) -> str:
    """Open a run in the host's journal, and return its name."""
    return link.call(journal.begin, plan=build_run_plan(work.machine, work.stack, work.steps))


def _play(
    playbook: str,
    extra_vars: Mapping[str, object],
    work: Plan,
    link: Link,
    emit: Emit,
    report: HostReport,
    run_name: str = "",
    prefetch: prefetching.Prefetch | None = None,
) -> EventHandler:
    report.log = report.log or str(run_playbook.create_log(link.name))
    extra_vars = {**extra_vars, "ansible_python_interpreter": work.module_python}
    outcome = run_playbook.run(playbook, extra_vars, link, report.log, emit, run_name, prefetch)
    report.changed |= outcome.changed
    if outcome.error:
        report.result = "unreachable" if outcome.error.code in UNREACHABLE else "failed"
        report.error = outcome.error
        report.findings = _explain_failure(outcome)
    return outcome


def _explain_failure(outcome: EventHandler) -> list[Finding]:
    """Return the likely causes in the log, unless the error names its own."""
    if outcome.error is None or outcome.error.code not in _ERRORS_WITHOUT_A_CAUSE:
        return []
    from wslcuda.diagnosis import explaining

    text = "\n".join([outcome.last_words[-(1 << 20) :], *outcome.error.evidence])
    findings = [
        finding for finding in explaining.explain(text).findings if finding.severity != "info"
    ]
    if outcome.error.code == "install-failed":  # It is an isolated build that lacks torch.
        findings = [finding for finding in findings if finding.code != "torch-missing"]
    return findings[:3]


def _render_resume_unit(plan: InstallPlan, link: Link) -> str:
    """Return a unit for an `up` that has only the checks left, with every setting spelled out."""
    request, stack = plan.request, plan.solution.stack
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
