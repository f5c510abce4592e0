"""The two ways into this package: a call from the CLI, and an Ansible module."""

import importlib
from typing import Any, Callable, Optional

from ..base import cli_socket, failure_hints, tempfiles
from ..base.problem import Json, Problem
from ..net import network

_MAX_LOG = 1 << 20


def answer(function: str, arguments: Json, encoded_network: Optional[str] = None) -> Json:
    """Call `package.module.function` and wrap its result, or its Problem, for the trip back."""
    module, _, name = function.rpartition(".")
    try:
        call = getattr(importlib.import_module(".." + module, __package__), name)
        return {"result": _run_on_network(lambda: call(**arguments), encoded_network)}
    except Problem as problem:
        return {"problem": {**problem.to_json(), "log": problem.log[-_MAX_LOG:]}}


def run_module(module: Any, work: Callable[[Json, bool], Json]) -> None:
    """End an AnsibleModule with the result of `work`, whose `added` and `removed` make the diff."""
    try:
        cli_socket.raise_if_cancelled()
        options = dict(module.params)
        encoded_network = options.pop("network", None)
        result = _run_on_network(lambda: work(options, module.check_mode), encoded_network)
    except Problem as problem:
        message = " ".join([problem.message + ".", *problem.evidence, problem.hint or ""]).strip()
        module.fail_json(msg=message, problem=problem.to_json(), log=problem.log)
        return
    before, after = (
        "".join(line + "\n" for line in result.get(key, ())) for key in ("removed", "added")
    )
    diff = {"diff": {"before": before, "after": after}} if before or after else {}
    module.exit_json(changed=bool(diff), **diff, **result)


def _run_on_network(work: Callable[[], Any], encoded_network: Optional[str]) -> Any:
    try:
        with network.activate(encoded_network):
            return work()
    except OSError as error:
        raise failure_hints.from_os_error(error) from error
    finally:
        tempfiles.release()
