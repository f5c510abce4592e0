"""Apply the plans of several hosts: in batches, and no further once too many have failed."""

import functools
from collections.abc import Mapping

from wslcuda.engine import execution
from wslcuda.engine.fleet import FleetHost, WorkerPool
from wslcuda.engine.planning import Work
from wslcuda.hosts import interrupts
from wslcuda.results import Emit, Error, Event, HostReport


class Rollout:
    def __init__(
        self, members: list[FleetHost[HostReport]], plans: Mapping[str, Work], emit: Emit
    ) -> None:
        """`members` have steps, and may carry them out."""
        self._members, self._plans, self._emit = members, plans, emit
        self._failed: list[str] = []
        self._failed_before: list[str] = []
        self._is_interrupted = False

    def run(self) -> None:
        with interrupts.divert(self._interrupt):
            self._run_batches()

    def _run_batches(self) -> None:
        request = self._members[0].request
        size = request.serial or len(self._members)
        for start in range(0, len(self._members), size):
            batch = self._members[start : start + size]
            jobs = [
                functools.partial(self._change, each, is_batched=bool(request.serial))
                for each in batch
            ]
            self._failed_before = list(self._failed)
            WorkerPool(list(jobs), request.forks).join(self._interrupt)

    def _change(self, member: FleetHost[HostReport], is_batched: bool) -> None:
        report, request = member.report, member.request
        failed = self._failed_before if is_batched else self._failed
        allowed = request.max_fail if request.max_fail is not None else 0 if is_batched else None
        if self._is_interrupted:
            report.result, report.error = "refused", Error("interrupted", "interrupted")
        elif allowed is not None and len(failed) > allowed:
            report.result = "refused"
            message = f"the rollout stopped, because it failed on {', '.join(failed)}"
            report.error = Error("rollout-stopped", message, hint="--max-fail lets it go further.")
        else:
            with member.catch_problems(has_begun=True):
                execution.apply(self._plans[report.name], member.link, self._emit, report)
            if not member.is_ok:
                self._failed.append(report.name)
        self._emit(Event("ended", host=report.name, text=report.result))

    def _interrupt(self) -> None:
        if not self._is_interrupted:
            self._is_interrupted = True
            self._emit(Event("stopping"))
            for member in self._members:
                member.link.stop()
