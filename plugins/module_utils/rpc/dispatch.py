"""Provide the two ways into this package: a call from the CLI, and an Ansible module."""

import importlib
import os
from typing import (
    TYPE_CHECKING,
    Callable,
    Dict,
    Mapping,
    Optional,
    TypeVar,
    Union,
    cast,
    get_type_hints,
)

from ..base import cli_socket, failure_hints, host_lock, tempfiles
from ..base.changes import Changes
from ..base.problem import Problem, ProblemReport
from ..base.typed import TypedDict
from ..net import network

if TYPE_CHECKING:
    from typing_extensions import Protocol

    class Module(Protocol):
        """This is what we use of an AnsibleModule."""

        params: Dict[str, object]
        check_mode: bool

        def exit_json(self, **result: object) -> None: ...

        def fail_json(self, msg: str, **result: object) -> None: ...


Options = TypeVar("Options")
T = TypeVar("T")
_MAX_LOG = 1 << 20


class Reply(TypedDict, total=False):
    """A reply has one of these keys. An empty one is a heartbeat."""

    result: object
    problem: ProblemReport
    progress: str


def answer(
    function: str, arguments: Mapping[str, object], encoded_network: Optional[str] = None
) -> Reply:
    """Call `package.module.function` and wrap its result, or its Problem, for the trip back."""
    module, _, name = function.rpartition(".")
    try:
        call = getattr(importlib.import_module(".." + module, __package__), name)
        return {"result": _run_on_network(lambda: call(**arguments), encoded_network)}
    except Problem as problem:
        return {"problem": {**problem.to_json(), "log": problem.log[-_MAX_LOG:]}}


def run_module(
    create_module: "Callable[..., Module]",
    work: Callable[[Options, bool], Mapping[str, object]],
    only_reads: bool = False,
) -> None:
    """Be an Ansible module that does `work`, whose `added` and `removed` make the diff."""
    spec = build_argument_spec(work.__annotations__["options"])
    module = create_module(spec, supports_check_mode=True)
    try:
        cli_socket.raise_if_cancelled()
        # A CLI that watches this host holds its lock for the whole run.
        if not (only_reads or module.check_mode or os.environ.get(cli_socket.VARIABLE)):
            host_lock.take()
        params = dict(module.params)
        encoded_network = cast(Optional[str], params.pop("network", None))
        options = cast(Options, params)  # Ansible has held them against the argument spec.
        result = _run_on_network(lambda: work(options, module.check_mode), encoded_network)
    except Problem as problem:
        message = " ".join([problem.message + ".", *problem.evidence, problem.hint or ""]).strip()
        module.fail_json(msg=message, problem=problem.to_json(), log=problem.log)
        return
    changes = cast(Changes, result)
    before = "".join(line + "\n" for line in changes.get("removed", []))
    after = "".join(line + "\n" for line in changes.get("added", []))
    diff = {"diff": {"before": before, "after": after}} if before or after else {}
    module.exit_json(changed=bool(diff), **diff, **result)


def build_argument_spec(options: type) -> Dict[str, Dict[str, object]]:
    """Return Ansible's account of a TypedDict. A role has its own defaults, so these are empty."""
    # One word, or no_log would blank parts of every result.
    spec: Dict[str, Dict[str, object]] = {"network": {"type": "str", "no_log": True}}
    for name, hint in get_type_hints(options).items():
        is_optional = getattr(hint, "__origin__", None) is Union
        hint = hint.__args__[0] if is_optional else hint
        kind = _find_kind(hint)
        spec[name] = {"type": kind.__name__}
        if kind is list:
            spec[name]["elements"] = _find_kind(hint.__args__[0]).__name__
        if not is_optional:
            spec[name].update({"required": True} if kind in (str, int) else {"default": kind()})
    return spec


def _find_kind(hint: type) -> type:
    origin = getattr(hint, "__origin__", None) or hint
    return next(kind for kind in (bool, int, str, list, dict) if issubclass(origin, kind))


def _run_on_network(work: Callable[[], T], encoded_network: Optional[str]) -> T:
    try:
        with network.activate(encoded_network):
            return work()
    except OSError as error:
        raise failure_hints.from_os_error(error) from error
    finally:
        tempfiles.release()
