"""./run test --gpu: run every check on this machine's GPUs, and save a report for a bug.

It needs only the standard library, so that it also works where nothing can be downloaded.
"""

import argparse
import contextlib
import getpass
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from typing import Dict, List, NamedTuple, Optional

from plugins.module_utils.base import files, shell, system, tempfiles
from plugins.module_utils.base.problem import Problem
from plugins.module_utils.base.typed import TypedDict
from plugins.module_utils.checks import stack_checks
from plugins.module_utils.checks.torch_checks import CheckResult, Wanted, can_run_on
from plugins.module_utils.nvidia import nvidia_smi

LIMIT_S = 570
# Earlier, so that a check which hangs is still named.
_CHECKS_END_S = 540
_FORMAT = 1
_RUN = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "run")
_MIRRORS = ("torch-mirror", "pypi-mirror", "python-mirror", "addon-mirror")
_UP_SETTINGS = ("cuda", "torch", "with", *_MIRRORS, "proxy", "ca-file")
# The user's mirrors and logins, which are only read.
_LINKED_FROM_HOME = (".config/pip", ".config/uv", ".pip", ".netrc")
# Each of these could send a write out of the temporary folder.
_DROPPED = re.compile(r"XDG_\w+_HOME|(UV|PIP|CUDA)_\w*(DIR|CACHE_PATH)|SUDO_USER")
_DESCRIBE = """\
import importlib, importlib.util, json, os, platform, sys
names = [n for n in ("torch", "torchvision", "torchaudio") if importlib.util.find_spec(n)]
print(json.dumps([sys.prefix, platform.python_version(), names]))
"""


class _OutOfTime(BaseException):
    """No check may catch this."""


class _Report(TypedDict, total=False):
    format: int
    system: system.SystemInfo
    checks: List[CheckResult]
    error: Optional[str]
    nvidia_smi: Optional[nvidia_smi.SmiOutput]
    up: object
    python: str
    seconds: int


class _Python(NamedTuple):
    path: str
    prefix: str
    version: str
    packages: List[str]


def main(arguments: List[str]) -> int:
    options = _parse(arguments)
    folder = tempfile.mkdtemp(prefix="wslcuda-gpu-", dir=tempfiles.find_temp_folder())
    private = {os.path.expanduser("~"): "~", getpass.getuser(): "user", platform.node(): "host"}
    report: _Report = {"format": _FORMAT, "system": system.observe(), "checks": [], "error": None}
    started = time.monotonic()
    signal.signal(signal.SIGALRM, _stop)
    signal.alarm(LIMIT_S)
    try:
        _move_into(folder + "/work")
        _examine(options, report, started + _CHECKS_END_S)
    except _OutOfTime:
        report["error"] = f"it was stopped after {LIMIT_S} s"
    except Problem as problem:
        report["error"] = "\n  ".join([problem.message, *problem.evidence, problem.hint or ""])
    finally:
        signal.alarm(0)
        shutil.rmtree(folder + "/work", ignore_errors=True)
    report["seconds"] = round(time.monotonic() - started)
    text = scrub(json.dumps(report, indent=1, ensure_ascii=False), private)
    files.write(folder + "/report.json", files.encode(text + "\n"))
    return _show(report, folder + "/report.json")


def scrub(text: str, private: Dict[str, str]) -> str:
    """Take logins out of URLs, and put a neutral word for each of the `private` names."""
    text = shell.redact(text)
    for name, word in private.items():
        if len(name) > 1 and name not in ("ubuntu", "debian", "nvidia", "gpu", "cuda"):
            text = re.sub(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", word, text)
    return text


def _parse(arguments: List[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("./run test --gpu", description=__doc__.splitlines()[0])
    parser.add_argument("--python", help="a Python that has torch; default: python3, if it has")
    for name in _UP_SETTINGS:
        parser.add_argument("--" + name, help="for wslcuda up, which then installs a torch")
    options = parser.parse_args(arguments)
    for name in ("python", "ca_file"):  # The work goes on in another folder.
        value = getattr(options, name)
        if value:
            setattr(options, name, os.path.abspath(shutil.which(value) or value))
    return options


def _stop(*_: object) -> None:
    raise _OutOfTime


def _move_into(home: str) -> None:
    """Make `home` the only place that any program writes to."""
    os.makedirs(home + "/.config")
    for name in _LINKED_FROM_HOME:
        os.symlink(os.path.expanduser("~/" + name), f"{home}/{name}")
    os.environ.setdefault("PYTHONUSERBASE", os.path.expanduser("~/.local"))
    for_up = ["WSLCUDA_" + name.upper().replace("-", "_") for name in _UP_SETTINGS]
    for name in list(os.environ):
        if _DROPPED.fullmatch(name) or (name.startswith("WSLCUDA_") and name not in for_up):
            del os.environ[name]
    os.environ.update(HOME=home, TMPDIR=home, PYTHONDONTWRITEBYTECODE="1")
    tempfile.tempdir = home
    os.chdir(home)


def _examine(options: argparse.Namespace, report: _Report, deadline: float) -> None:
    answers = report["nvidia_smi"] = nvidia_smi.observe()
    rows = answers["query"].strip().splitlines() if answers and answers["status"] == 0 else []
    if not rows:
        evidence = [answers["query"].strip()] if answers else ["There is no nvidia-smi."]
        raise Problem("no-gpu", "no NVIDIA GPU was found", evidence)
    capabilities = re.findall(r"(?m), *(\d+\.\d)$", "\n".join(rows))
    asks_for_new = options.cuda or options.torch or getattr(options, "with")
    python = None if asks_for_new else _describe(options.python or sys.executable)
    if options.python and not python:
        raise Problem("bad-setting", f"{options.python} has no torch, or a new one was asked for")
    python = python or _install(options, report)
    report["python"] = python.version
    print(f"Checking {len(rows)} GPU(s) with {python.path} ...", flush=True)
    wanted: Wanted = {
        "python": python.path,
        "venv": python.prefix,
        "variables": {},
        "packages": dict.fromkeys(python.packages, ""),
        "cuda": None,
        "capabilities": capabilities,
        "arch_list": [],
        "gpu": True,
        "mps": False,
        "deadline": deadline,
        "all_addons": True,
        "devices": [] if capabilities else list(range(len(rows))),
    }
    # Apart from torch's, since a machine's nvcc need not be of the same CUDA.
    nvcc_checks = stack_checks.run(_aim_at_toolkit(wanted))
    report["checks"] = nvcc_checks + stack_checks.run(wanted)[len(nvcc_checks) :]


def _aim_at_toolkit(wanted: Wanted) -> Wanted:
    """Return `wanted` for this machine's nvcc alone, with its best target for each GPU."""
    nvcc = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    series = re.search(r"release (\d+\.\d)", shell.run([nvcc, "--version"]).out)
    if series is None:
        return {**wanted, "venv": None}
    listed = re.findall(r"sm_(\d+)(\d)", shell.run([nvcc, "--list-gpu-code"]).out)
    targets = sorted(map(".".join, listed), key=system.parse_version, reverse=True)
    best = (
        next((target for target in targets if can_run_on(target, gpu)), None)
        for gpu in wanted["capabilities"]
    )
    return {
        **wanted,
        "venv": None,
        "cuda": series.group(1),
        "cuda_home": os.path.dirname(os.path.dirname(os.path.realpath(nvcc))),
        "arch_list": sorted(set(filter(None, best))),
    }


def _describe(path: str) -> Optional[_Python]:
    """Return that Python if it has a torch."""
    result = shell.run([path, "-c", _DESCRIBE], dict(os.environ), 60)
    python = _Python(path, *json.loads(result.out.splitlines()[-1])) if not result.status else None
    return python if python and "torch" in python.packages else None


def _install(options: argparse.Namespace, report: _Report) -> _Python:
    venv, env = os.environ["HOME"] + "/venv", dict(os.environ)
    for flag in _UP_SETTINGS:  # Not as flags: one may hold a login.
        name = flag.replace("-", "_")
        variable, value = "WSLCUDA_" + name.upper(), getattr(options, name)
        if value and value != shell.redact(env.get(variable, "")):
            env[variable] = value
    print("Installing torch into a temporary folder ...", flush=True)
    words = ["up", "--yes", "--no-system", "--no-verify", "--json", "--venv", venv]
    argv = [sys.executable, _RUN, *words]
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, env=env, stdin=pipe, stdout=pipe, stderr=pipe) as up:
        try:
            stdout, stderr = up.communicate()
        finally:
            up.send_signal(signal.SIGINT)  # It then stops its downloads, and clears up.
    with contextlib.suppress(ValueError):
        report["up"] = json.loads(stdout.decode())
    python = _describe(venv + "/bin/python")
    if up.returncode or not python:
        hint = "To check a torch that is here already, name its Python with --python."
        last_words = stderr.decode(errors="replace").strip().splitlines()[-6:]
        raise Problem("install-failed", "wslcuda up did not install torch", last_words, hint)
    return python


def _show(report: _Report, path: str) -> int:
    outcomes = report["checks"]
    width = max((len(check["name"]) for check in outcomes), default=0)
    for check in outcomes:
        print(f"  {check['result']:<8} {check['name']:<{width}}  {check['detail']}")
    results = [check["result"] for check in outcomes]
    has_run = any(
        check["name"].startswith("torch on GPU") and check["result"] == "passed"
        for check in outcomes
    )
    if report["error"]:
        print("error: " + report["error"].strip(), file=sys.stderr)
    else:
        counts = (results.count(result) for result in ("passed", "failed", "not-run"))
        print("{} passed, {} failed, {} did not run.".format(*counts))
    print(f"For a bug report, attach {path}")
    return 0 if has_run and "failed" not in results else 1
