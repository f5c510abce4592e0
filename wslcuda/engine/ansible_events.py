"""Follow Ansible's events: write the log, report progress, and keep the outcome."""

import contextlib
import re
from collections import deque
from collections.abc import Callable
from typing import TextIO

import msgspec

from wslcuda.components import registry
from wslcuda.hosts import ssh
from wslcuda.results import Check, Error, Event
from wslcuda.runner.launch import AnsibleEvent, TaskResult
from wslcuda.target import Problem
from wslcuda.target.base import failure_hints, shell

_ESCAPE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_KILLED = (-9, 137, 247)  # SIGKILL, as Python, a shell and sudo report it.
CHECKS_RUN_AGAIN = "The next wslcuda up runs the checks again."
_CARRY_ON = "Run it again to carry on."


class EventHandler:
    def __init__(self, log: TextIO, emit: Callable[[Event], None]) -> None:
        self._log, self._emit = log, emit
        self._last_lines: deque[str] = deque(maxlen=5)
        self.role = ""
        self.changed = False
        self.checks: list[Check] = []
        self.error: Error | None = None
        self.last_words = ""
        """The output of the task that failed."""

    def handle(self, event: AnsibleEvent) -> bool:
        """Take in one event. Return False, so that ansible-runner keeps no copy of it."""
        data = event.get("event_data", {})
        result = data.get("res") or {}
        self._log_output(event.get("stdout", ""))
        if event["event"] == "playbook_on_task_start" and data.get("role"):
            self._enter_role(data["role"].rpartition(".")[2])
        elif event["event"] in ("runner_on_ok", "runner_on_failed", "runner_on_unreachable"):
            self._log_output(result.get("log", ""))
            self.changed |= bool(result.get("changed"))
            self.checks += msgspec.convert(result.get("checks", []), list[Check])
            if event["event"] != "runner_on_ok":
                self._record_failure(data.get("task", ""), result)
            if event["event"] == "runner_on_unreachable":
                self.error = Error.from_problem(
                    ssh.explain(str(result.get("msg")), was_connected=True)
                )
        return False

    def finish(self, succeeded: bool) -> None:
        if not succeeded and self.error is None:
            self.changed |= self.role not in ("", "verify")
            lines = list(self._last_lines)
            problem = Problem("ansible-failed", "Ansible did not finish", lines, _CARRY_ON)
            self.error = Error.from_problem(failure_hints.explain(problem))
        if self.role:
            self._emit(Event("failed" if self.error else "finished", self.role))

    def _enter_role(self, role: str) -> None:
        # Roles run in the registry's order, so an earlier one is included by the current one.
        order = list(registry.BY_NAME)
        is_included = {role, self.role} <= set(order) and order.index(role) < order.index(self.role)
        if role != self.role and not is_included:
            if self.role:
                self._emit(Event("finished", self.role))
            self.role = role
            self._emit(Event("started", role))

    def write(self, text: str) -> None:
        """Put text into the log, and show it under -v."""
        with contextlib.suppress(OSError):  # A full disk must not leave Ansible unattended.
            self._log.write(text + "\n")
        self._emit(Event("output", self.role, text))

    def _log_output(self, text: str) -> None:
        text = shell.redact(_ESCAPE.sub("", text).replace("\r\n", "\n").rstrip())
        if text:
            self._last_lines.extend(line for line in text.splitlines() if line.strip())
            self.write(text)

    def _record_failure(self, task: str, result: TaskResult) -> None:
        # A task that fails may have got part of the way.
        self.changed |= self.role not in ("", "verify")
        failed = Error.from_checks(self.checks, CHECKS_RUN_AGAIN)
        details = [check.detail for check in self.checks if check.result == "failed"]
        self.last_words = "\n".join([str(result.get("log") or result.get("msg") or ""), *details])
        if "problem" in result:
            self.error = msgspec.convert(result["problem"], Error)
        elif result.get("rc") in _KILLED:
            hint = "If nobody killed it, memory may have run out. " + _CARRY_ON
            self.error = Error("killed", f"the step {self.role} was killed", hint=hint)
        elif failed:
            self.error = failed
        else:
            parts = [result, *(item for item in result.get("results", []) if item.get("failed"))]
            messages = [
                str(text or "")
                for part in parts
                for text in (part.get("msg"), part.get("module_stderr"))
            ]
            lines = [line for text in messages for line in text.strip().splitlines()[-3:]]
            problem = Problem("task-failed", f"{self.role or 'Ansible'} failed: {task}", lines[:6])
            self.error = Error.from_problem(failure_hints.explain(problem))
