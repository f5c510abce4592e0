"""The verbs. Each takes the settings as keyword arguments, named as in a settings file."""

import contextlib
import os
from collections.abc import Callable, Iterator

from wslcuda import pipeline
from wslcuda.hosts import local
from wslcuda.hosts.sudo import AskPassword
from wslcuda.machine import nvidia_smi
from wslcuda.machine.model import Machine
from wslcuda.results import Error, Event, Host, HostReport, HostStatus, Pick, Report, UsageError
from wslcuda.settings import sources
from wslcuda.settings.request import Request
from wslcuda.target import Problem

Config = str | os.PathLike[str] | None


def observe(*, config: Config = None, **settings: object) -> Machine:
    """This machine as the probe sees it. Changes nothing and needs no root."""
    try:
        return pipeline.observe(sources.gather(settings, config))
    except Problem as problem:
        _raise_if_usage(problem)
        raise RuntimeError(str(Error.of(problem))) from None


def status(*, config: Config = None, **settings: object) -> Report[HostStatus]:
    """The driver, GPUs, toolkits and environments."""
    request = sources.gather(settings, config)
    host = HostStatus(name=local.NAME)
    with _refusals_into(host):
        machine = _observe_into(host, request)
        host.toolkits, host.environments = machine.toolkits, machine.environments
        if not machine.gpus:
            host.warnings.append(nvidia_smi.why_no_gpu(machine.evidence["nvidia_smi"]))
    return Report([host])


def pick(*, config: Config = None, **settings: object) -> Pick:
    """The stack for this machine or a described one, with its reasons and install commands."""
    from wslcuda import picking  # Jinja2 takes long to import, and only this verb needs it.

    request = sources.gather(settings, config, "pick")
    result = Pick()
    try:
        picking.answer(request, result)
    except Problem as problem:
        _raise_if_usage(problem)
        result.error = Error.of(problem)
    except OSError as error:
        result.error = Error("system-error", str(error))
    return result


def plan(
    *, config: Config = None, on_event: Callable[[Event], None] | None = None, **settings: object
) -> Report[HostReport]:
    """What `up` would do. Changes nothing and needs no root."""
    request = sources.gather(settings, config)
    host = HostReport(name=local.NAME)
    with _refusals_into(host):
        _plan_into(host, request, on_event or _ignore)
    return Report([host])


def up(
    *,
    yes: bool = False,
    confirm: Callable[[HostReport], bool] | None = None,
    sudo_password: str | AskPassword | None = None,
    config: Config = None,
    on_event: Callable[[Event], None] | None = None,
    **settings: object,
) -> Report[HostReport]:
    """Plan, apply and verify.

    Changes need consent: `yes`, or a true answer from `confirm`, which gets the plan.
    """
    request = sources.gather(settings, config)
    host = HostReport(name=local.NAME)
    emit = on_event or _ignore
    with _refusals_into(host), local.exclusive():
        machine, planned = _plan_into(host, request, emit)
        if planned.steps and not yes and not (confirm and confirm(host)):
            hint = "To go ahead without being asked, pass --yes."
            raise Problem("not-confirmed", "the plan was not confirmed", hint=hint)
        pipeline.apply(planned, machine, _asker(sudo_password), emit, host)
    return Report([host])


def _observe_into(host: Host, request: Request) -> Machine:
    machine = pipeline.observe(request)
    host.system, host.driver, host.gpus = str(machine.system), machine.driver, machine.gpus
    return machine


def _plan_into(
    host: HostReport, request: Request, emit: pipeline.Emit
) -> tuple[Machine, pipeline.Plan]:
    machine = _observe_into(host, request)
    planned = pipeline.plan(request, machine, emit)
    host.stack, host.steps, host.warnings = planned.solution.stack, planned.steps, planned.warnings
    emit(Event("planned", host=host))
    return machine, planned


@contextlib.contextmanager
def _refusals_into(host: Host) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        _raise_if_usage(problem)
        host.result = "failed" if problem.code == "probe-failed" else "refused"
        host.error = Error.of(problem)
    except OSError as error:
        host.result, host.error = "failed", Error("system-error", str(error))


def _raise_if_usage(problem: Problem) -> None:
    if problem.code in ("bad-setting", "unknown-user"):
        raise UsageError(problem.message, problem.hint) from None


def _asker(password: str | AskPassword | None) -> AskPassword | None:
    if not isinstance(password, str):
        return password
    once = iter([password])
    return lambda: next(once, None)


def _ignore(_: Event) -> None:
    pass
