"""Format plans, checks and outcomes as lines of text."""

import os
import shlex

from wslcuda.cli.output import adapt_commands, pluralize, style, wrap
from wslcuda.results import (
    LOCALHOST,
    Check,
    Driver,
    Gpu,
    HostChecks,
    HostExamined,
    HostReport,
    Stack,
    Step,
)
from wslcuda.sizes import format_size
from wslcuda.target.base import layout

_CHECK_COLORS = {"passed": "green", "failed": "red", "not-run": "yellow"}
_ROLE_WIDTH = 14
_PACKAGES_NAMED = 6


def format_field(label: str, text: str) -> str:
    return wrap(style(label.ljust(9), bold=True), text)


def format_gpus(gpus: list[Gpu]) -> str:
    names = list(map(_format_gpu, gpus))
    counted = [
        name if names.count(name) == 1 else f"{names.count(name)} x {name}"
        for name in dict.fromkeys(names)
    ]
    return ", ".join(counted) or "no GPU"


def _format_gpu(gpu: Gpu) -> str:
    code = "sm_" + (gpu.capability or "").replace(".", "")
    return f"{gpu.name} ({code})" if gpu.capability and gpu.name != code else gpu.name


def format_machine(system: str | None, gpus: list[Gpu], driver: Driver | None) -> str:
    with_driver = f", driver {driver.version}" if driver else ""
    return format_field("Machine", f"{system}; {format_gpus(gpus)}{with_driver}")


def format_stack(stack: Stack) -> str:
    parts = []
    if stack.cuda:
        also = f" (also {', '.join(stack.extra_toolkits)})" if stack.extra_toolkits else ""
        parts.append(f"CUDA {stack.cuda}{also}")
    if stack.python:
        parts.append(f"Python {stack.python}")
    prefix = "" if stack.python else "lib"  # A torch without a Python is libtorch.
    parts += [f"{prefix}{name} {version}" for name, version in stack.packages.items()]
    return ", ".join(parts)


def format_resolution(stack: Stack) -> list[str]:
    """Format the files that were read, and what their packages came to."""
    names = [*stack.requested, *(each.name for each in stack.inferred)]
    named = [f"{name} {stack.resolved[name]}" for name in names if name in stack.resolved]
    more = " and more" if len(named) > _PACKAGES_NAMED else ""
    total = f"{', '.join(named[:_PACKAGES_NAMED])}{more}; {len(stack.resolved)} in all"
    fields = {
        "Files": ", ".join(stack.files),
        "Scripts": ", ".join(stack.entries) if stack.entries != stack.files else "",
        "Packages": total if named else "",
        "Inferred": ", ".join(f"{each.name} ({each.source})" for each in stack.inferred),
        "Folders": ", ".join(stack.folders),
        "As of": f"{stack.as_of}, for what is not pinned; --as-of none turns that off"
        if stack.as_of
        else "",
        "Relaxed": ", ".join(f"{pin.name}{pin.wanted} -> {pin.got}" for pin in stack.relaxed),
    }
    held = (format_field("Held", f"{each.name}{each.specifier}: {each.why}") for each in stack.held)
    return [*(format_field(label, text) for label, text in fields.items() if text), *held]


def format_examined_host(host: HostExamined) -> list[str]:
    venv, text = host.environment, "none"
    if venv:
        parts = [f"{name} {version}" for name, version in venv.packages.items()] or ["no torch"]
        text = f"{venv.python} in {venv.path}; {', '.join(parts)}" if venv.python else venv.path
    return [format_machine(host.system, host.gpus, host.driver), format_field("Python", text)]


def format_warnings(warnings: list[str]) -> list[str]:
    """A warning's further lines are commands to paste, which are never wrapped."""
    head = style("warning: ", "yellow", bold=True)
    parts = (text.split("\n") for text in warnings)
    return [
        "\n    ".join([wrap(head, first, 2), *map(adapt_commands, rest)]) for first, *rest in parts
    ]


def format_plan(host: HostReport) -> list[str]:
    lines = [format_machine(host.system, host.gpus, host.driver)]
    if host.stack:
        lines.append(format_field("Stack", format_stack(host.stack)))
        lines += [format_field("Why", host.why)] if host.why else []
        if place := host.stack.venv or host.stack.conda:
            lines.append(format_field("Venv" if host.stack.venv else "Conda", place))
        lines += format_resolution(host.stack)
    if host.download_bytes:
        sizes = f"{format_size(host.download_bytes)} of downloads, cached ones included"
        lines.append(
            format_field("Size", f"at least {sizes}; {format_size(host.disk_bytes)} on disk")
        )
    if host.steps:
        lines.append("")
    steps = _drop_bookkeeping(host)
    width = max([_ROLE_WIDTH, *(len(step.role) + 2 for step in host.steps)])
    for previous, step in zip([None, *steps], steps, strict=False):
        is_same_role = previous is not None and previous.role == step.role
        lines += _format_step(step, "" if is_same_role else step.role, width)
    if host.warnings:
        lines += ["", *format_warnings(host.warnings)]
    return [*lines, ""]


def _drop_bookkeeping(host: HostReport) -> list[Step]:
    """Leave out what goes with any install, and count the packages that a line above has named."""
    is_installing = any(step.role == "torch" and step.action != "write" for step in host.steps)
    steps = []
    for step in host.steps:
        if (step.role, step.action) == ("torch", "add") and host.stack and host.stack.files:
            # A URL or a folder is in no other line.
            rest = [item for item in step.items if "://" in item]
            counted = len(step.items) - len(rest)
            items = (
                [f"the project's {counted} requirements", *rest]
                if counted > _PACKAGES_NAMED
                else step.items
            )
            steps.append(Step(step.role, step.action, items, step.note))
        elif not (is_installing and (step.role, step.action) == ("torch", "write")):
            steps.append(step)
    return steps


def _format_step(step: Step, title: str, width: int) -> list[str]:
    color = "red" if step.action.startswith(("remove", "reboot")) else "green"
    head = f"  {style(title.ljust(width), bold=True)}{style(step.action, color)} "
    indent = width + 4
    note = f" ({step.note})" if step.note else ""
    if step.action == "remove sources":
        return [head.rstrip(), *(wrap(" " * indent, item, indent + 2) for item in step.items)]
    return [wrap(head, ", ".join(step.items) + note, indent)]


def format_checks(checks: list[Check]) -> list[str]:
    width = max((len(check.name) for check in checks), default=0)
    return [
        wrap(
            f"  {style(check.result.ljust(8), _CHECK_COLORS[check.result])} "
            f"{check.name.ljust(width)}  ",
            check.detail,
            13,
        )
        for check in checks
    ]


def summarize_checks(host: HostReport | HostChecks) -> str:
    passed = sum(check.result == "passed" for check in host.checks)
    not_run = len(host.checks) - passed
    if not host.checks:
        return "not verified"
    summary = pluralize(passed, "check") + " passed"
    return f"{summary}, {not_run} did not run" if not_run else summary


def format_outcome(host: HostReport) -> list[str]:
    summary = (
        f"Done: {summarize_checks(host)}." if host.steps else "Nothing to do: no change was made."
    )
    usage = _format_usage(host.stack, host.name == LOCALHOST) if host.stack else []
    is_whole = all(check.result == "passed" for check in host.checks)
    return [
        style(summary, "green" if is_whole else "yellow", bold=True),
        *usage,
        *format_project(host),
    ]


def format_project(host: HostReport) -> list[str]:
    if host.sync_command:
        title = "This uv project's own torch fits this machine. In its folder, install it with:"
        return ["", style(title, bold=True), f"  wslcuda up .    # or: {host.sync_command}"]
    if not host.pyproject:
        return []
    title = "This is a uv project. Merge this into its pyproject.toml, then run uv sync:"
    return ["", style(title, bold=True), host.pyproject]


def _format_usage(stack: Stack, is_here: bool) -> list[str]:
    quote = _quote_local_path if is_here else shlex.quote
    title = f"Activate the environment{'' if is_here else ' there'} with:"
    lines = []
    if stack.venv and layout.is_windows(stack.venv):
        script = stack.venv.replace("/", "\\") + "\\Scripts\\activate"
        lines = [title, f'  & "{script}"' if " " in script else "  " + script]
    elif stack.venv:
        lines = [title, f"  source {quote(stack.venv + '/bin/activate')}"]
    elif stack.conda:
        lines = [title, f"  conda activate {quote(stack.conda)}    # or micromamba activate"]
    if stack.libtorch:
        lines += [
            "Build against it with:",
            f"  cmake -DCMAKE_PREFIX_PATH={shlex.quote(stack.libtorch)} .",
        ]
    if not lines and not stack.packages:
        home = stack.cuda_home or f"/usr/local/cuda-{stack.cuda}"
        lines = [f"nvcc is in {home}/bin."]
        if is_here and not home.startswith("/usr/local/"):
            lines += ["Put it on PATH with:", '  eval "$(wslcuda env)"']
    return lines


def _quote_local_path(path: str) -> str:
    home = os.path.expanduser("~/")
    return "~/" + shlex.quote(path[len(home) :]) if path.startswith(home) else shlex.quote(path)
