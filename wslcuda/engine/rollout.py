"""Apply the plans of several hosts: in batches, and no further once too many have failed."""

import functools
from collections.abc import Mapping

from wslcuda.engine import execution
from wslcuda.engine.fleet import FleetHost, WorkerPool
from wslcuda.engine.work import Plan
from wslcuda.hosts import interrupts
from wslcuda.results import Emit, Error, Event, HostReport


class Rollout:
    def __init__(
        self, hosts: list[FleetHost[HostReport]], plans: Mapping[str, Plan], emit: Emit
    ) -> None:
        """Each of `hosts` has steps, and consent to apply them."""
        self._hosts, self._plans, self._emit = hosts, plans, emit
        self._failed: list[str] = []
        self._failed_before: list[str] = []
        self._is_interrupted = False

    def run(self) -> None:
        # The pool must outlast Ctrl-C, since dpkg may be at work.
        with interrupts.divert(self._interrupt):
            self._run_batches()

    def _run_batches(self) -> None:
        request = self._hosts[0].request
        size = request.serial or len(self._hosts)
        for start in range(0, len(self._hosts), size):
            batch = self._hosts[start : start + size]
            jobs = [
                functools.partial(self._change, host, is_batched=bool(request.serial))
                for host in batch
            ]
            self._failed_before = list(self._failed)
            WorkerPool(list(jobs), request.forks).join(self._interrupt)

    def _change(self, host: FleetHost[HostReport], is_batched: bool) -> None:
        report, request = host.report, host.request
        failed = self._failed_before if is_batched else self._failed
        allowed = 0 if request.max_fail is None and is_batched else request.max_fail
        if self._is_interrupted:
            report.result, report.error = "refused", Error("interrupted", "interrupted")
        elif allowed is not None and len(failed) > allowed:
            report.result = "refused"
            message = f"the rollout stopped, because it failed on {', '.join(failed)}"
            report.error = Error("rollout-stopped", message, hint="--max-fail lets it go further.")
        else:
            with host.catch_problems(has_begun=True):
                execution.apply(self._plans[report.name], host.link, self._emit, report)
            if not host.is_ok:
                self._failed.append(report.name)
        self._emit(Event("ended", host=report.name, text=report.result))

    def _interrupt(self) -> None:
        if not self._is_interrupted:
            self._is_interrupted = True
            self._emit(Event("stopping"))
            for host in self._hosts:
                host.link.stop()
