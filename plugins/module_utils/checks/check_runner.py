"""Watch the checks in an environment's Python, so that one that aborts or hangs fails alone."""

import contextlib
import inspect
import json
import math
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from typing import Dict, Iterator, List, Optional

from ..base import files, shell
from . import check_worker, known_limits, torch_checks, workloads
from .torch_checks import CheckResult, Wanted

LIMIT_S = 180
# These build, download, or read gigabytes from a slow disk.
_LONGER_LIMITS_S = {"import": 600, "torch.compile": 600, "extension": 1800, "model": 3600}
_PACKAGE = "_wslcuda_checks"
_START = (
    f"import sys; sys.path.insert(0, sys.argv[1]); from {_PACKAGE}.check_worker import main; main()"
)
_SOURCES = {
    module.__name__.rpartition(".")[2]: inspect.getsource(module)
    for module in (check_worker, known_limits, torch_checks, workloads)
}


def run(python: List[str], wanted: Wanted, env: Dict[str, str], folder: str) -> List[CheckResult]:
    """Return the outcome of every check. All that they write goes into `folder`."""
    deadline = wanted.get("deadline", math.inf)
    for name, source in {"__init__": "", **_SOURCES}.items():
        files.write(f"{folder}/{_PACKAGE}/{name}.py", source.encode())
    scratch = dict.fromkeys(("TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"), folder)
    env = {**env, **scratch, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    names = [name for name, _ in check_worker.list_checks(wanted)]
    done: List[CheckResult] = []
    while len(done) < len(names):
        results = {outcome["name"]: outcome["result"] for outcome in done}
        blocked = check_worker.skip_if_blocked(names[len(done)], results)
        if not _get_seconds_left(deadline):
            blocked = {"name": names[len(done)], "result": "not-run", "detail": "time was up"}
        if blocked:  # Without a process, which may be the very thing that does not start.
            done.append(blocked)
            continue
        request = json.dumps([wanted, results])
        try:
            worker = _Worker([*python, "-c", _START, folder], env, request)
        except OSError as error:
            detail = f"{python[0]}: {error.strerror}"
            done.append({"name": names[len(done)], "result": "failed", "detail": detail})
            continue
        with worker:
            done += worker.follow(names[len(done) :], deadline)
    return done


class _Worker:
    def __init__(self, argv: List[str], env: Dict[str, str], request: str) -> None:
        self._lines: "queue.Queue[Optional[str]]" = queue.Queue()
        self._process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            cwd="/",
            start_new_session=True,
        )
        threading.Thread(target=self._communicate, args=[request], daemon=True).start()

    def __enter__(self) -> "_Worker":
        return self

    def __exit__(self, *_: object) -> None:
        # Not waited for long: a process that is stuck in a wedged driver cannot be killed.
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait(2)

    def follow(self, names: List[str], deadline: float) -> Iterator[CheckResult]:
        """Yield outcomes up to the first failure, after which CUDA may fail every call."""
        for name in names:
            # In exclusive mode, its processes get no GPU that this worker has used.
            if name.startswith("all-reduce") and name != names[0]:
                return
            limit_s = _LONGER_LIMITS_S.get(name.split()[0], LIMIT_S)
            outcome = self._await_outcome(name, min(limit_s, _get_seconds_left(deadline)))
            yield outcome
            if outcome["result"] == "failed":
                return

    def _communicate(self, request: str) -> None:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            pipe.write(request.encode())
        with self._process.stdout as pipe:
            for line in pipe:
                self._lines.put(line.decode("utf-8", "replace"))
        self._lines.put(None)

    def _await_outcome(self, name: str, limit_s: float) -> CheckResult:
        deadline, output = time.monotonic() + limit_s, ""
        try:
            for line in iter(lambda: self._lines.get(timeout=_get_seconds_left(deadline)), None):
                if line.startswith(check_worker.PREFIX):
                    return _add_last_output(json.loads(line[len(check_worker.PREFIX) :]), output)
                output = (output + line)[-20000:]
            detail = "Python ended with " + _describe_end(
                self._process.wait(_get_seconds_left(deadline))
            )
        except (queue.Empty, subprocess.TimeoutExpired):
            detail = f"it gave no answer in {limit_s:.0f} s"
        return _add_last_output({"name": name, "result": "failed", "detail": detail}, output)


def _get_seconds_left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0)


def _describe_end(status: int) -> str:
    names = {-number.value: number.name for number in signal.Signals}
    return names.get(status, f"status {status}")


def _add_last_output(outcome: CheckResult, output: str) -> CheckResult:
    """Add what a library has printed, which is often all that tells why it failed."""
    why = "; ".join(shell.find_error_lines(output, 2))[:600]
    is_explained = why and outcome["result"] == "failed"
    return {**outcome, "detail": f"{outcome['detail']}: {why}"} if is_explained else outcome
