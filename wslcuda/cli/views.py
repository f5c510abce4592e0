"""Plans, checks and outcomes as lines of text."""

import os
import shlex

from wslcuda.cli.output import styled, wrapped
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
from wslcuda.target import layout

_CHECK_COLORS = {"passed": "green", "failed": "red", "not-run": "yellow"}
_ROLE_WIDTH = 14


def labelled(label: str, text: str) -> str:
    return wrapped(styled(label.ljust(9), bold=True), text)


def gpu_text(gpus: list[Gpu]) -> str:
    names = list(map(_gpu_name, gpus))
    counted = [
        name if names.count(name) == 1 else f"{names.count(name)} x {name}"
        for name in dict.fromkeys(names)
    ]
    return ", ".join(counted) or "no GPU"


def _gpu_name(gpu: Gpu) -> str:
    code = "sm_" + (gpu.capability or "").replace(".", "")
    return f"{gpu.name} ({code})" if gpu.capability and gpu.name != code else gpu.name


def machine_line(system: str | None, gpus: list[Gpu], driver: Driver | None) -> str:
    with_driver = f", driver {driver.version}" if driver else ""
    return labelled("Machine", f"{system}; {gpu_text(gpus)}{with_driver}")


def stack_text(stack: Stack) -> str:
    python = [f"Python {stack.python}"] if stack.python else []
    return ", ".join(
        [
            *[
                f"CUDA {stack.cuda}"
                + f" (also {', '.join(stack.extra_toolkits)})" * bool(stack.extra_toolkits)
            ]
            * bool(stack.cuda),
            *python,
            *(
                f"{'lib' * (not python)}{name} {version}"
                for name, version in stack.packages.items()
            ),
        ]
    )


def examined_lines(host: HostExamined) -> list[str]:
    found, text = host.environment, "none"
    if found:
        parts = [f"{name} {version}" for name, version in found.packages.items()] or ["no torch"]
        text = f"{found.python} in {found.path}; {', '.join(parts)}" if found.python else found.path
    return [machine_line(host.system, host.gpus, host.driver), labelled("Python", text)]


def warning_lines(warnings: list[str]) -> list[str]:
    return [wrapped(styled("warning: ", "yellow", bold=True), text, 2) for text in warnings]


def plan_lines(host: HostReport) -> list[str]:
    lines = [machine_line(host.system, host.gpus, host.driver)]
    if host.stack:
        lines.append(labelled("Stack", stack_text(host.stack)))
        if place := host.stack.venv or host.stack.conda:
            lines.append(labelled("Venv" if host.stack.venv else "Conda", place))
    lines += [""] * bool(host.steps)
    for previous, step in zip([None, *host.steps], host.steps, strict=False):
        is_same_role = previous is not None and previous.role == step.role
        lines += _step_lines(step, "" if is_same_role else step.role)
    return [*lines, *[""] * bool(host.warnings), *warning_lines(host.warnings), ""]


def _step_lines(step: Step, title: str) -> list[str]:
    color = "red" if step.action.startswith(("remove", "reboot")) else "green"
    head = f"  {styled(title.ljust(_ROLE_WIDTH), bold=True)}{styled(step.action, color)} "
    indent = _ROLE_WIDTH + 4
    note = f" ({step.note})" if step.note else ""
    if step.action == "remove sources":
        return [head.rstrip(), *(wrapped(" " * indent, item, indent + 2) for item in step.items)]
    return [wrapped(head, ", ".join(step.items) + note, indent)]


def check_lines(checks: list[Check]) -> list[str]:
    width = max((len(check.name) for check in checks), default=0)
    return [
        wrapped(
            f"  {styled(check.result.ljust(8), _CHECK_COLORS[check.result])} "
            f"{check.name.ljust(width)}  ",
            check.detail,
            13,
        )
        for check in checks
    ]


def checks_text(host: HostReport | HostChecks) -> str:
    passed = sum(check.result == "passed" for check in host.checks)
    not_run = len(host.checks) - passed
    if not host.checks:
        return "not verified"
    return f"{passed} checks passed" + f", {not_run} did not run" * bool(not_run)


def outcome_lines(host: HostReport) -> list[str]:
    summary = f"Done: {checks_text(host)}." if host.steps else "Nothing to do: no change was made."
    usage = _usage_lines(host.stack, host.name == LOCALHOST) if host.stack else []
    return [styled(summary, "green", bold=True), *usage, *project_lines(host)]


def project_lines(host: HostReport) -> list[str]:
    if not host.pyproject:
        return []
    title = "This is a uv project. Merge this into its pyproject.toml, then run uv sync:"
    return ["", styled(title, bold=True), host.pyproject]


def _usage_lines(stack: Stack, is_here: bool) -> list[str]:
    quoted = _quoted if is_here else shlex.quote
    title = f"Activate the environment{'' if is_here else ' there'} with:"
    lines = []
    if stack.venv and layout.is_windows(stack.venv):
        script = stack.venv.replace("/", "\\") + "\\Scripts\\activate"
        lines = [title, f'  & "{script}"' if " " in script else "  " + script]
    elif stack.venv:
        lines = [title, f"  source {quoted(stack.venv + '/bin/activate')}"]
    elif stack.conda:
        lines = [title, f"  conda activate {quoted(stack.conda)}    # or micromamba activate"]
    if stack.libtorch:
        lines += [
            "Build against it with:",
            f"  cmake -DCMAKE_PREFIX_PATH={shlex.quote(stack.libtorch)} .",
        ]
    return lines or [f"nvcc is in /usr/local/cuda-{stack.cuda}/bin."] * (not stack.packages)


def _quoted(path: str) -> str:
    home = os.path.expanduser("~/")
    return "~/" + shlex.quote(path[len(home) :]) if path.startswith(home) else shlex.quote(path)
