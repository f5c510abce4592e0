"""Run playbooks/site.yml on this machine.

Ctrl-C never kills Ansible, whose workers would outlive it, and dpkg with them. It closes the
progress socket instead: downloads stop at once, dpkg finishes, and no further module starts.
"""

import contextlib
import os
import shlex
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import ansible_runner
import platformdirs

from wslcuda import collection
from wslcuda.apply import workspace
from wslcuda.apply.events import Follower
from wslcuda.apply.progress import Listener
from wslcuda.hosts.sudo import Become
from wslcuda.results import Error, Event
from wslcuda.target import Json

_LOGS_KEPT = 20


def new_log() -> Path:
    # Under `sudo -E`, HOME is still the user's, and must not get folders that root owns.
    is_sudo = os.geteuid() == 0 and "SUDO_USER" in os.environ
    folder = Path("/var/log/wslcuda") if is_sudo else platformdirs.user_log_path("wslcuda")
    folder.mkdir(parents=True, exist_ok=True)
    for old in sorted(folder.glob("up-*.log"))[: 1 - _LOGS_KEPT]:
        old.unlink()
    path = folder / f"up-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    path.touch(0o600)
    return path


def run(
    variables: Json, python: str, become: Become, log: Path, emit: Callable[[Event], None]
) -> Follower:
    with (
        contextlib.closing(Listener()) as listener,
        log.open("a", encoding="utf-8", errors="replace") as log_file,
    ):
        own = {
            "__wslcuda_from_cli": True,
            "__wslcuda_watcher": listener.name,
            "ansible_python_interpreter": python,
            "ansible_become_method": become.method,
            **({"ansible_become_exe": become.program} if become.program else {}),
        }
        emit = _surviving_a_lost_reader(emit)
        follower = Follower(log_file, emit)
        with workspace.prepared(variables | own) as folder, ThreadPoolExecutor(1) as pool:
            running = pool.submit(_runner(folder, become, follower).run)
            was_interrupted = _watch(running, listener, follower, emit)
            _, status = running.result()
        if was_interrupted and status != 0:
            follower.error = Error(
                "interrupted", "interrupted", hint="Run wslcuda up again to carry on."
            )
        follower.finish(succeeded=status == 0)
        return follower


def _surviving_a_lost_reader(emit: Callable[[Event], None]) -> Callable[[Event], None]:
    """A closed pipe or terminal must not end the run in the middle of a task."""

    def guarded(event: Event) -> None:
        with contextlib.suppress(OSError):
            emit(event)

    return guarded


def _runner(folder: Path, become: Become, follower: Follower) -> Any:
    words = ["--diff", "--extra-vars", f"@{folder / 'variables.yml'}"]
    passwords = {}
    if become.password is not None:
        words.append("--ask-become-pass")
        passwords[r"^BECOME password.*:\s*$"] = become.password
    environment = workspace.environment(folder)
    runner = ansible_runner.interface.init_runner(
        private_data_dir=str(folder),
        playbook=str(collection.ROOT / "playbooks" / "site.yml"),
        inventory=str(folder / "hosts"),
        cmdline=shlex.join(words),
        envvars=environment,
        passwords=passwords,
        suppress_env_files=True,  # Or the password is written to a file.
        event_handler=follower.handle,
        cancel_callback=lambda: False,  # Without one, it takes over the signal handlers for good.
        quiet=True,
    )
    # The user's own Ansible settings, such as ANSIBLE_RUN_TAGS, are for their own playbooks.
    for name, value in os.environ.items():
        if (
            name.startswith("ANSIBLE_")
            and name not in environment
            and runner.config.env.get(name) == value
        ):
            del runner.config.env[name]
    return runner


def _watch(
    running: Future[Any], listener: Listener, follower: Follower, emit: Callable[[Event], None]
) -> bool:
    """Pass progress on until Ansible ends. Returns whether the user interrupted."""
    was_interrupted = False
    while not running.done():
        try:
            if was_interrupted:
                wait([running], timeout=0.2)
            elif progress := listener.receive():
                emit(Event("advanced", follower.role, *progress))
        except KeyboardInterrupt:
            was_interrupted = True
            listener.close()
            emit(Event("stopping", follower.role))
    return was_interrupted
