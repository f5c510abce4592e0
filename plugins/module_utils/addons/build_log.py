"""Read a build's output: how far it is, and why it failed."""

import re
from typing import List, Optional

from ..base import shell
from ..base.problem import Problem

_NINJA = re.compile(r"\s*\[(\d+)/(\d+)\] ")
_COMPILE = re.compile(r" -c \S+\.(cu|cpp|cc)\b")
_ERROR = re.compile(
    r"\S+(:\d+|\(\d+\))\S*:( fatal| catastrophic)? error\b"
    r"|(nvcc|ptxas|nvlink|fatbinary)\b.{0,200}?\b(fatal|error) *:"
    r"|(\S*/)?\S*(ld|cc1plus|g\+\+|gcc|c\+\+)\S*: (cannot find|(fatal )?error)"
    r"|.{0,200}undefined reference to|CMake Error"
)
_EXCEPTION = re.compile(r"[\w.]*(Error|Exception): |error: (?!subprocess-exited|metadata-gen)")
# As gcc, nvcc's shell, ninja, setuptools and pip each report the kernel's SIGKILL.
_KILLED = re.compile(
    r"Killed signal terminated program|^\s*Killed\s*$|died due to signal 9|FAILED: \[code=137\]"
    r"|exit (code|status):? (137|-9)\b|was killed by signal 9|<Signals\.SIGKILL"
    r"|cc1plus: out of memory|virtual memory exhausted|error: out of memory",
    re.MULTILINE,
)
_LINE_LIMIT = 400


class Progress:
    """This counts ninja's steps, or else the compiler's calls against the source's files."""

    def __init__(self, compiled_files: int) -> None:
        self._total, self._done = compiled_files, 0
        self.fraction = 0.0

    def read(self, line: str) -> None:
        step = _NINJA.match(line)
        if step:
            self._done += 1
            left = int(step.group(2)) - int(step.group(1))
            # A short list is one of several extensions, and a long one is the whole package.
            total = self._done + left if int(step.group(2)) > 10 else self._total
            self.fraction = max(self.fraction, self._done / (max(total, self._done + left) + 1))
        elif _COMPILE.search(line):  # It is printed as the call begins.
            self.fraction = max(self.fraction, self._done / (max(self._total, self._done) + 1))
            self._done += 1


def find_missing_module(log: str) -> Optional[str]:
    modules = re.findall(r"(?m)^\s*(?:ModuleNotFound|Import)Error: No module named '(\w+)", log)
    return modules[-1] if modules else None


def explain(name: str, log: str, path: str, jobs: int, is_wsl: bool) -> Problem:
    """Describe a failed build, whose whole log is at `path`."""
    where = "The whole log is in " + path
    killed = _KILLED.search(log)
    if killed:
        line = next(line for line in log.splitlines() if _KILLED.search(line))
        remedies = [f"Run it again with MAX_JOBS={jobs // 2}."] if jobs > 1 else []
        remedies.append(
            "Give WSL more memory or swap in %UserProfile%\\.wslconfig."
            if is_wsl
            else "Free some memory, or add swap."
        )
        message = f"the build of {name} was killed, most likely for want of memory"
        return Problem(
            "build-out-of-memory", message, [_trim(line), where], " ".join(remedies), log
        )
    return Problem("build-failed", f"{name} does not build", [*_find_error(log), where], log=log)


def _find_error(log: str) -> List[str]:
    lines = [_trim(line) for line in log.splitlines() if line.strip()]
    for pattern in (_ERROR, _EXCEPTION):
        for number, line in enumerate(lines):
            if pattern.match(line):
                return lines[number : number + (2 if line.endswith((":", '"')) else 1)]
    return shell.find_error_lines(log, 3)


def _trim(line: str) -> str:
    return line.strip()[:_LINE_LIMIT]
