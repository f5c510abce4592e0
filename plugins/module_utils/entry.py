"""The two ways into this package: a call from the CLI, and an Ansible module."""

import importlib
from typing import Any, Callable, Optional

from . import causes, network, temporary, watcher
from .problem import Json, Problem

_MOST_LOG = 1 << 20


def answer(function: str, arguments: Json, encoded_network: Optional[str] = None) -> Json:
    """Call `module.function` and wrap its result, or its Problem, for the trip back."""
    module, _, name = function.partition(".")
    try:
        call = getattr(importlib.import_module("." + module, __package__), name)
        return {"result": _explained(lambda: call(**arguments), encoded_network)}
    except Problem as problem:
        return {"problem": {**problem.as_json(), "log": problem.log[-_MOST_LOG:]}}


def run_module(module: Any, work: Callable[[Json, bool], Json]) -> None:
    """End an AnsibleModule with the result of `work`, whose `added` and `removed` make the diff."""
    try:
        watcher.stop_if_abandoned()
        options = dict(module.params)
        encoded_network = options.pop("network", None)
        result = _explained(lambda: work(options, module.check_mode), encoded_network)
    except Problem as problem:
        message = " ".join([problem.message + ".", *problem.evidence, problem.hint or ""]).strip()
        module.fail_json(msg=message, problem=problem.as_json(), log=problem.log)
        return
    before, after = (
        "".join(line + "\n" for line in result.get(key, ())) for key in ("removed", "added")
    )
    diff = {"diff": {"before": before, "after": after}} if before or after else {}
    module.exit_json(changed=bool(diff), **diff, **result)


def _explained(work: Callable[[], Any], encoded_network: Optional[str]) -> Any:
    try:
        with network.using(encoded_network):
            return work()
    except OSError as error:
        raise causes.of_os_error(error) from error
    finally:
        temporary.release()
