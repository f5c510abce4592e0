"""Run a playbook on one host, with a log and progress.

Ctrl-C never kills Ansible, whose workers would outlive it, and dpkg with them. The link closes the
progress socket instead: downloads stop at once, dpkg finishes, and no further module starts.
"""

import io
import json
import os
import re
import threading
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import msgspec
import platformdirs

from wslcuda.engine import prefetching
from wslcuda.engine.ansible_events import EventHandler
from wslcuda.hosts.link import Link
from wslcuda.results import Emit, Error, Event
from wslcuda.runner import launch
from wslcuda.target.base import cli_socket
from wslcuda.target.state import journal

_DAYS_KEPT = 30


def create_log(host: str) -> Path:
    name = re.sub(r"[^\w.-]", "_", host)[:80]
    path = _prepare_log_folder(int(time.time()) // 3600) / (
        f"up-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}-{name}.log"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    return path


@cache
def _prepare_log_folder(hour: int) -> Path:
    """Return the folder for logs, and clear it of old ones at most once an hour."""
    # Under `sudo -E`, HOME is still the user's, and must not get folders that root owns.
    is_sudo = "SUDO_USER" in os.environ and os.geteuid() == 0
    folder = (
        Path("/var/log/wslcuda")
        if is_sudo
        else platformdirs.user_log_path("wslcuda", appauthor=False)
    )
    for old in folder.glob("up-*.log"):
        if old.stat().st_mtime < (hour - 24 * _DAYS_KEPT) * 3600:
            old.unlink(missing_ok=True)
    return folder


def run(
    playbook: str,
    extra_vars: Mapping[str, object],
    link: Link,
    log: str,
    emit: Emit,
    run_name: str,
    wheels: prefetching.Prefetch | None = None,
) -> EventHandler:
    """Run the playbook, and fetch `wheels` meanwhile. `run_name` is the journal's, or empty."""
    unpacking = threading.Event()

    def emit_for_host(event: Event) -> None:
        emit(msgspec.structs.replace(event, host=link.name))

    def on_progress(text: str) -> None:
        progress = _parse_progress(text)
        if progress and progress[0] == "installing":
            unpacking.set()
        if progress and (progress[0] != cli_socket.PREFETCH_LABEL or handler.role == "torch"):
            emit_for_host(Event("advanced", handler.role, *progress))

    # Unbuffered, so that closing it cannot fail on a full disk.
    with io.TextIOWrapper(io.FileIO(log, "a"), "utf-8", "replace", write_through=True) as log_file:
        handler = EventHandler(log_file, emit_for_host)
        link.environment = {
            cli_socket.VARIABLE: link.watch(on_progress),
            journal.VARIABLE: run_name,
            "TMPDIR": link.greeting["temporary"],
        }
        internal = {
            "__wslcuda_from_cli": True,
            "__wslcuda_environment": link.environment,
            "__wslcuda_network": link.network,
        }
        if link.is_direct:
            from wslcuda.engine import run_direct

            succeeded = run_direct.play(extra_vars, link, handler.handle)
        else:
            with prefetching.fetch_meanwhile(wheels, link, unpacking, handler.write):
                succeeded = launch.play(
                    playbook, link.build_access(), {**extra_vars, **internal}, handler.handle
                )
        if link.is_stopped and not succeeded:
            handler.error = Error("interrupted", "interrupted", hint="Run it again to carry on.")
        elif handler.error and handler.error.code == "interrupted":
            handler.error = Error("connection-lost", "the host lost its connection to wslcuda")
        elif _has_lost_its_cause(handler.error) and (problem := link.find_login_problem()):
            handler.error = Error.from_problem(problem)
        handler.finish(succeeded)
        return handler


def _has_lost_its_cause(error: Error | None) -> bool:
    """Return whether Ansible reports a broken pipe in place of the message of a slow ssh."""
    return bool(error and error.code == "connection-lost" and "Errno 32" in str(error.evidence))


def _parse_progress(text: str) -> tuple[str, float, int | None] | None:
    """Return a message's label, fraction and size. Any user of the host may have sent it."""
    try:
        message = json.loads(text)
        label, fraction = message["label"], float(message["fraction"])
        is_sound = label in cli_socket.LABELS and 0 <= fraction <= 1
        return (label, fraction, int(message["size"] or 0) or None) if is_sound else None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None
