"""Observe Docker and Podman, also for a user who may not ask Docker's daemon."""

import glob
import json
import os
import re
import shutil
from typing import Dict, List, Optional

from ..base import files, shell
from ..base.problem import Problem
from ..base.typed import TypedDict

DAEMON_JSON = "/etc/docker/daemon.json"
CDI_FILE = "/etc/cdi/nvidia.yaml"
# It holds the pid of a dockerd that began before the toolkit came. A reboot empties /run.
RESTART_MARKER = "/run/wslcuda-docker-restart-due"
_RUNTIME = {"args": [], "path": "nvidia-container-runtime"}
_LIMIT_S = 20


class Docker(TypedDict):
    is_desktop: bool
    pid: Optional[int]
    lacks_runtime: bool
    has_live_restore: bool
    is_restart_due: bool
    running: Dict[str, str]  # Each container's name by its short id, or the id again.


class Podman(TypedDict):
    version: str
    has_spec: bool  # Whether a CDI file names the GPUs, with paths that still exist.


class Engines(TypedDict):
    docker: Optional[Docker]
    podman: Optional[Podman]


def observe() -> Engines:
    version = re.search(r"\d+\.\d+", _run("podman", "--version"))
    return {
        "docker": _observe_docker(),
        "podman": {"version": version.group(), "has_spec": _has_spec()} if version else None,
    }


def merge_runtime(content: Optional[bytes]) -> Optional[bytes]:
    """Return daemon.json with NVIDIA's runtime beside all that it has, or None if it has that."""
    config = _parse(content)
    runtimes = config.setdefault("runtimes", {})
    if not isinstance(runtimes, dict):
        raise _build_problem("its runtimes are no object")
    if "nvidia" in runtimes:
        return None
    runtimes["nvidia"] = _RUNTIME
    return json.dumps(config, indent=4, ensure_ascii=False).encode() + b"\n"


def _parse(content: Optional[bytes]) -> Dict[str, object]:
    try:
        config = json.loads((content or b"").decode("utf-8-sig").strip() or "{}")
    except ValueError as error:
        raise _build_problem(str(error)) from None
    if not isinstance(config, dict):
        raise _build_problem("it is no object")
    return config


def _build_problem(why: str) -> Problem:
    message = f"{DAEMON_JSON} cannot be merged: {why}"
    return Problem(
        "bad-docker-config", message, hint="Fix that file; Docker cannot start with it either."
    )


def _observe_docker() -> Optional[Docker]:
    program = shutil.which("docker")
    # podman-docker brings a script of that name.
    if not program or "podman" in _run("docker", "--version").lower():
        return None
    # While Docker Desktop is stopped, all that WSL has of it is a script on a Windows drive.
    is_desktop = bool(re.search(r"docker-desktop|^/mnt/\w/", os.path.realpath(program)))
    is_desktop = is_desktop or "Docker Desktop" in _run("docker", "version")
    pid = None if is_desktop else _find_daemon()
    content = None if is_desktop else files.read_bytes(DAEMON_JSON)
    flags = files.read_text(f"/proc/{pid}/cmdline") or ""
    # dockerd refuses a runtime that is both in its flags and in its file.
    is_known = is_desktop or "nvidia=" in flags
    is_known = is_known or bool(re.search(r"Runtimes:.* nvidia\b", _run("docker", "info")))
    is_unseen = content is None and os.path.exists(DAEMON_JSON)
    return {
        "is_desktop": is_desktop,
        "pid": pid,
        "lacks_runtime": not is_known
        and merge_runtime(content) is not None
        and not (is_unseen and shutil.which("nvidia-container-runtime")),
        "has_live_restore": _parse(content).get("live-restore") is True,
        "is_restart_due": bool(pid) and files.read_text(RESTART_MARKER) == str(pid),
        "running": _list_running() if pid else {},
    }


def _find_daemon() -> Optional[int]:
    text = (files.read_text("/var/run/docker.pid") or "").strip()
    is_alive = text.isdigit() and files.read_text(f"/proc/{text}/comm") == "dockerd\n"
    return int(text) if is_alive else None


def _list_running() -> Dict[str, str]:
    """Ask the daemon, and read the shims' arguments, which every user may."""
    ids: List[str] = []
    for path in glob.glob("/proc/[0-9]*/cmdline"):
        ids += re.findall(r"-namespace\0moby\0-id\0([0-9a-f]{12})", files.read_text(path) or "")
    named = re.findall(r"(?m)^(\w{12}) (\S+)", _run("docker", "ps", "--format={{.ID}} {{.Names}}"))
    return {**{each: each for each in ids}, **dict(named)}


def _has_spec() -> bool:
    """Under WSL a spec names the Windows driver's folder, so an update of that outdates it."""
    for path in [*glob.glob("/var/run/cdi/*"), *glob.glob("/etc/cdi/*")]:
        text = files.read_text(path) or ""
        paths = re.findall(r'hostPath"?: *"?([^\s",]+)', text)
        if "nvidia.com/gpu" in text and all(map(os.path.exists, paths)):
            return True
    return False


def _run(*argv: str) -> str:
    return shell.run(argv, timeout=_LIMIT_S).out
