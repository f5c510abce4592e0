"""Pick from uv's or pip's output the lines that say why an install failed."""

import re
from typing import List, Optional

from ..base import failure_hints, shell, system_packages
from ..base.problem import Problem

# Where uv and pip begin to quote a build, and where they speak for themselves again.
_BUILD_BEGINS = re.compile(r"\[std(out|err)\]$|.*\[\d+ lines of output\]$")
_BUILD_ENDS = re.compile(r"\[end of output\]|hint: |help: ")
_COMPILER_ERROR = re.compile(r"\S+(:\d+|\(\d+\))\S*:( fatal)? error|nvcc fatal|#error ")
_UNSOLVABLE = re.compile("No solution found|No matching distribution|ResolutionImpossible")
_LAST_LINES = 5
_MISSING_MODULE = r"No module named '(\w+)"
_FAILED_PACKAGE = r"Failed to (?:download and )?build\s+`([\w.-]+)(?:==|\s+@)"
# setuptools 81 is the last with pkg_resources, and warns of it.
OLDER_SETUPTOOLS = "setuptools<81"


def explain(message: str, log: str, python: str, evidence: List[str]) -> Problem:
    """Describe a failed install. Unless a build failed, `evidence` is the installer's own."""
    build = _extract_build_output(log)
    if not build:
        return failure_hints.explain(Problem("install-failed", message, evidence, log=log))
    errors = [line for line in build[:-_LAST_LINES] if _COMPILER_ERROR.match(line)]
    shown = [*evidence[:1], "Its build ended with:", *errors[:2], *build[-_LAST_LINES:]]
    return failure_hints.explain(
        Problem(
            "install-failed",
            message,
            shown,
            _choose_hint(build, python, find_failed_pin(log) or "PACKAGE"),
            log,
        )
    )


def is_unsolvable(problem: Problem) -> bool:
    """Tell whether the index lacked a version, and nothing else went wrong."""
    return problem.code == "install-failed" and bool(_UNSOLVABLE.search(problem.log))


def is_failed_build(problem: Problem) -> bool:
    return problem.code == "install-failed" and bool(_extract_build_output(problem.log))


def find_failed_pin(log: str) -> str:
    """Return NAME==VERSION of the source archive that uv could not build, if it was one."""
    return "".join(re.findall(r"Failed to build\s+`([\w.-]+==[\w.!]+)`", log)[:1])


def list_too_new(output: str) -> List[str]:
    """List the packages that uv says it would have needed a later upload of."""
    return re.findall(r"`([\w.-]+)`\s+was\s+filtered\s+by\s+`exclude-newer`", output)


def extract_uv_error(output: str) -> List[str]:
    """Return uv's error and its chain of causes, with which its output ends."""
    lines = _split_lines(output)
    starts = [number for number, line in enumerate(lines) if line.startswith(("error", "\u00d7"))]
    return lines[starts[0] :][:6] if starts else lines[-6:]


def _split_lines(output: str) -> List[str]:
    return [line.strip() for line in shell.redact(output).splitlines() if line.strip()]


def _extract_build_output(log: str) -> List[str]:
    quoted: List[str] = []
    is_quoting = False
    for line in _split_lines(log):
        if _BUILD_BEGINS.match(line):
            is_quoting = True
        elif _BUILD_ENDS.match(line):
            is_quoting = False
        elif is_quoting and line.strip("^~"):
            quoted.append(line[:300])
    return quoted


def _choose_hint(build: List[str], python: str, name: str) -> Optional[str]:
    missing = system_packages.find("\n".join(build))
    if missing:
        return f"Its build lacks {missing[0]}. Install that with: sudo apt-get install {missing[1]}"
    if not any("No module named 'torch'" in line for line in build):
        return None
    return (
        "Its build imports torch, which an isolated build lacks. Name it with --with, as an "
        f"ordinary user. Or run: {python} -m pip install --no-build-isolation {name}"
    )


def lacks_pkg_resources(log: str) -> bool:
    return "pkg_resources" in re.findall(_MISSING_MODULE, log)


def find_undeclared_build(log: str, installed: List[str]) -> Optional[str]:
    """Return the package whose setup.py imports what only the environment has, such as torch.

    A folder or URL has no name before its setup.py has run, which gives an empty one.
    """
    if not {name.lower() for name in re.findall(_MISSING_MODULE, log)} & set(installed):
        return None
    failed = re.search(_FAILED_PACKAGE, log)
    return failed.group(1) if failed else ""
