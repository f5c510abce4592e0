"""What `pick` needs to know of a Windows or macOS machine, where the probe cannot run."""

import os
import platform
import shutil
import subprocess
import sys

from wslcuda.machine import described
from wslcuda.target import Json, nvidia_smi, python_version, shell

_ARCHES = {"amd64": "x86_64", "arm64": "aarch64"}
_TIMEOUT_S = 20


def evidence(python: str | None) -> Json:
    """`python` is a path to look at, besides the usual one."""
    is_mac = sys.platform == "darwin"
    arch = platform.machine().lower()
    release = platform.mac_ver()[0] if is_mac else platform.release()
    system = {
        "os": "macos" if is_mac else platform.system().lower(),
        "arch": _ARCHES.get(arch, arch),
        "distro_name": f"{'macOS' if is_mac else platform.system()} {release}",
        "macos": release if is_mac else None,
    }
    usual = shutil.which("python3" if is_mac else "python")
    paths = {"default": usual, "asked": python and os.path.expanduser(python)}
    pythons = [
        {"path": path, "version": version, "origin": origin}
        for origin, path in paths.items()
        if path and (version := python_version.read(_run([path, *python_version.ARGUMENTS])))
    ]
    program = shutil.which("nvidia-smi")
    answers = nvidia_smi.answers(program, _run) if program else None
    return described.bare_evidence(system, pythons, answers)


def _run(argv: list[str]) -> shell.Result:
    try:
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_S,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return shell.Result(shell.NOT_FOUND, "", str(error))
    return shell.Result(done.returncode, done.stdout, done.stderr)
