"""Do the work of the roles that need no root without Ansible, for Windows and macOS.

It is the very code that their modules call, and it reports as Ansible would.
"""

from collections.abc import Callable
from typing import Any

import yaml

from wslcuda import collection
from wslcuda.hosts.link import Link
from wslcuda.target import Json, Problem
from wslcuda.target.checks import stack_checks
from wslcuda.target.envs import conda, libtorch, undo_environment
from wslcuda.target.envs import venv as target_venv
from wslcuda.target.state import created_folders

_FUNCTIONS: dict[str, Callable[..., Json]] = {
    "torch": target_venv.converge,
    "conda": conda.converge,
    "libtorch": libtorch.converge,
    "verify": stack_checks.converge,
}


def play(variables: Json, link: Link, handle: Callable[[dict[str, Any]], bool]) -> bool:
    """Whether it succeeded. `variables` are site.yml's."""
    for role in variables["__wslcuda_roles"]:
        handle({"event": "playbook_on_task_start", "event_data": {"role": role}})
        try:
            result = _run_role(role, _read_options(role, variables), link)
        except Problem as problem:
            result = {"failed": True, "problem": problem.to_json(), "log": problem.log}
        result["changed"] = bool(result.get("added") or result.get("removed"))
        event = "runner_on_failed" if result.get("failed") else "runner_on_ok"
        handle({"event": event, "event_data": {"res": result}})
        if result.get("failed") or link.is_stopped:
            return False
    return True


def _run_role(role: str, options: Json, link: Link) -> Json:
    if role == "undo":
        return _run_undo(options, link)
    options |= {"path": options["venv"]} if role == "torch" else {}
    return dict(link.call(_FUNCTIONS[role], options=options, check=False))


def _run_undo(options: Json, link: Link) -> Json:
    run, results = options["run"], []
    if venv := options["venv"]:
        results.append(link.call(undo_environment.converge, venv=venv, run=run, check=False))
    if folder := options["folder"]:
        results.append(link.call(created_folders.undo, path=folder, run=run, check=False))
    return {
        key: [it for each in results for it in each.get(key, [])] for key in ("added", "removed")
    }


def _read_options(role: str, variables: Json) -> Json:
    specs = yaml.safe_load(
        (collection.ROOT / "roles" / role / "meta/argument_specs.yml").read_bytes()
    )
    return {
        name.removeprefix(role + "_"): variables.get(name, each.get("default"))
        for name, each in specs["argument_specs"]["main"]["options"].items()
    }
