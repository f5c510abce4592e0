"""Do the work of the roles that need no root without Ansible, for Windows and macOS.

It is the very code that their modules call, and it reports as Ansible would.
"""

from collections.abc import Callable, Mapping
from typing import cast

import yaml

from wslcuda import collection
from wslcuda.components import registry
from wslcuda.hosts.link import Link
from wslcuda.runner.launch import AnsibleEvent, TaskResult
from wslcuda.target import Problem
from wslcuda.target.base.changes import Changes
from wslcuda.target.envs import undo_environment
from wslcuda.target.state import created_folders


def play(
    extra_vars: Mapping[str, object], link: Link, handle: Callable[[AnsibleEvent], bool]
) -> bool:
    """Run the roles that site.yml would run with these variables, and tell if all succeeded."""
    for role in cast(list[str], extra_vars["__wslcuda_roles"]):
        handle({"event": "playbook_on_task_start", "event_data": {"role": role}})
        result = _run_role(role, _read_variables(role, extra_vars), link)
        event = "runner_on_failed" if result.get("failed") else "runner_on_ok"
        handle({"event": event, "event_data": {"res": result}})
        if result.get("failed") or link.is_stopped:
            return False
    return True


def _run_role(role: str, variables: Mapping[str, object], link: Link) -> TaskResult:
    run = _run_undo if role == "undo" else registry.BY_NAME[role].run_directly
    assert run is not None, f"{role} needs Ansible"
    try:
        result = run(variables, link)
    except Problem as problem:
        return {"failed": True, "changed": False, "problem": problem.to_json(), "log": problem.log}
    is_changed = bool(result.get("added") or result.get("removed"))
    return cast(TaskResult, {**result, "changed": is_changed})


def _run_undo(variables: Mapping[str, object], link: Link) -> Changes:
    run, results = str(variables["run"]), []
    if venv := variables["venv"]:
        results.append(link.call(undo_environment.converge, venv=str(venv), run=run, check=False))
    if folder := variables["folder"]:
        results.append(link.call(created_folders.undo, path=str(folder), run=run, check=False))
    return {
        "added": [line for result in results for line in result.get("added", [])],
        "removed": [line for result in results for line in result.get("removed", [])],
    }


def _read_variables(role: str, extra_vars: Mapping[str, object]) -> dict[str, object]:
    """Return the role's variables without its prefix, with the defaults of its argument spec."""
    path = collection.ROOT / "roles" / role / "meta/argument_specs.yml"
    options = yaml.safe_load(path.read_bytes())["argument_specs"]["main"]["options"]
    return {
        name.removeprefix(role + "_"): extra_vars.get(name, option.get("default"))
        for name, option in options.items()
    }
