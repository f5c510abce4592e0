"""Run one of the collection's playbooks on one host, through ansible-runner.

Each host has a process of its own, so a slow or hanging one holds no other back.
"""

import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypedDict

from wslcuda import collection
from wslcuda.target import Problem

# A connection plugin of the user's may need these.
_INHERITED = ("ANSIBLE_CONNECTION_PLUGINS", "ANSIBLE_BECOME_PLUGINS")


class TaskResult(TypedDict, total=False):
    """These are the keys of a task's result that wslcuda reads."""

    changed: bool
    failed: bool
    rc: int
    msg: object
    stdout: str
    stderr: str
    module_stderr: str
    results: "list[TaskResult]"
    """The result for each item of a loop."""
    log: str
    problem: object
    checks: object


class EventData(TypedDict, total=False):
    role: str
    task: str
    res: TaskResult


class AnsibleEvent(TypedDict, total=False):
    """These are the keys of ansible-runner's events that wslcuda reads."""

    event: str
    stdout: str
    event_data: EventData


@dataclass(frozen=True)
class Access:
    """This is how Ansible reaches a host. Passwords are typed at its prompts, and never stored."""

    name: str
    variables: Mapping[str, object]
    password: str | None = field(default=None, repr=False)
    become_password: str | None = field(default=None, repr=False)


def read_core_version() -> str:
    import importlib.metadata

    try:
        return importlib.metadata.version("ansible-core")
    except importlib.metadata.PackageNotFoundError:
        message = "changes need Ansible, which does not run on this system"
        raise Problem("unsupported-system", message, hint="Run it inside WSL.") from None


def play(
    playbook: str,
    access: Access,
    variables: Mapping[str, object],
    handle: Callable[[AnsibleEvent], bool],
) -> bool:
    """Run the playbook, and return whether it succeeded.

    `handle` gets each event, and returns whether to keep it on disk.
    """
    import ansible_runner

    from wslcuda.runner import workspace

    prompts = {
        "--ask-pass": (r"^SSH password:\s*$", access.password),
        "--ask-become-pass": (r"^BECOME password.*:\s*$", access.become_password),
    }
    asked = {flag: pair for flag, pair in prompts.items() if pair[1] is not None}
    with workspace.create(access.name, {**access.variables, **variables}) as folder:
        environment = workspace.build_environment(folder)
        runner = ansible_runner.interface.init_runner(
            private_data_dir=str(folder),
            # Where relative paths in the user's SSH arguments count from.
            project_dir=os.getcwd() if os.access(".", os.X_OK) else None,
            playbook=str(collection.ROOT / "playbooks" / playbook),
            inventory=str(folder / "hosts.yml"),
            cmdline=shlex.join(["--diff", *asked]),
            envvars=environment,
            passwords=dict(asked.values()),
            suppress_env_files=True,  # Or the passwords are written to a file.
            event_handler=handle,
            cancel_callback=lambda: False,  # Without one, it takes over the signal handlers.
            quiet=True,
        )
        # The user's own Ansible settings, such as ANSIBLE_RUN_TAGS, are for their own playbooks.
        for name, value in os.environ.items():
            is_theirs = name.startswith("ANSIBLE_") and name not in (*environment, *_INHERITED)
            if is_theirs and runner.config.env.get(name) == value:
                del runner.config.env[name]
        return bool(runner.run()[1] == 0)
