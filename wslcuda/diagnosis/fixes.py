"""Suggest the commands that repair one environment, with whichever tool can do so there."""

import contextlib
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from wslcuda import formats
from wslcuda.catalog import cuda, torch
from wslcuda.diagnosis.case import Case
from wslcuda.machine import described
from wslcuda.settings import values
from wslcuda.settings.request import Request, list_settings
from wslcuda.solve import solver
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem

IN_WINDOWS = "# In Windows, not in WSL:"


class _Preference(NamedTuple):
    torch: str | None
    cuda: str | None


class UpCommand(str):
    """A fix that is one `up` and nothing else, so that `doctor --fix` can apply it."""

    settings: dict[str, object]


def format_up(case: Case, **settings: object) -> UpCommand:
    return build_up(case.request, settings)


def build_up(request: Request, settings: dict[str, object]) -> UpCommand:
    """Return an `up` command for the same host, with the settings that were typed."""
    only_for_doctor = ("path", "venv", "python", "from_", "timeout", "offline")
    for_up = list_settings("up")
    dropped = [name for name in request.typed if name in only_for_doctor or name not in for_up]
    changes = {"verb": "up", **dict.fromkeys(dropped), **settings}
    command = UpCommand(request.format_command(**changes))
    command.settings = {name: value for name, value in settings.items() if value is not None}
    return command


def format_pip(case: Case, *arguments: str) -> str:
    """Return a pip command for this environment, or uv's where the environment has no pip."""
    python = case.python
    if "pip" not in python.packages and python.kind == "venv":
        verb, *rest = (argument for argument in arguments if argument != "-y")
        return shlex.join(["uv", "pip", verb, "--python", python.path, *rest])
    line = shlex.join([python.path, "-m", "pip", *arguments])
    if python.os == "windows" and line.startswith("'"):
        return "& " + line  # PowerShell runs a quoted path only after this operator.
    return line


def can_up_repair(case: Case) -> bool:
    """Return whether `up --venv` can repair this environment for good."""
    python = case.python
    return (
        python.kind == "venv" and python.os == case.machine.system.os and not case.facts.uv_project
    )


def suggest_torch(case: Case) -> str:
    """Suggest a matched set that runs here, as near as possible to the installed one."""
    solution, is_same = _solve_nearest(case)
    if solution is None or case.python.is_managed:
        return "# In an environment of its own:\n" + format_up(case, no_system=True)
    stack = solution.stack
    if can_up_repair(case) and case.python.os == "macos":
        return format_up(
            case, torch=torch.strip_variant(stack.packages["torch"]), venv=case.python.prefix
        )
    if can_up_repair(case) and stack.cuda:
        version = torch.strip_variant(stack.packages["torch"]) if is_same else "any"
        nvcc = case.facts.nvcc
        # The toolkit follows torch to another major, or extensions would no longer build.
        has_other_major = (
            nvcc and nvcc.series and cuda.parse_major(nvcc.series) != cuda.parse_major(stack.cuda)
        )
        is_moving = stack.cuda != case.torch_cuda and case.machine.system.apt
        extent = {"no_build_deps" if has_other_major and is_moving else "no_system": True}
        return format_up(case, cuda=stack.cuda, torch=version, venv=case.python.prefix, **extent)
    if project := case.facts.uv_project:
        head = f"# The next uv run would undo an install. Merge this into {project}/pyproject.toml:"
        return "\n".join([head, formats.render_project_lines(solution), "# Then run: uv sync"])
    return "\n".join(
        format_pip(case, *arguments) for arguments in formats.list_pip_commands(solution)
    )


def suggest_packages(case: Case, *specs: str) -> str:
    """Suggest an `up` that adds these to a venv, and keeps its torch."""
    return format_up(
        case, venv=case.python.prefix, cuda=case.torch_cuda, with_=specs, no_system=True
    )


def suggest_reinstall(case: Case, name: str) -> str:
    """Suggest a fresh install, since a plain one skips a damaged package of the right version."""
    if case.facts.uv_project:
        return shlex.join(["uv", "sync", "--project", case.facts.uv_project, "--reinstall"])
    first = [] if case.python.is_managed else [format_pip(case, "uninstall", "-y", name)]
    return "\n".join([*first, suggest_torch(case)])


def suggest_system_repair(case: Case, series: str | None = None, **settings: object) -> str:
    """Suggest an `up` that repairs apt's side, and leaves alone an environment that it cannot."""
    series = series or case.torch_cuda
    has_torch = _can_use_toolkit(case, series)
    target = {"venv": case.python.prefix} if has_torch else {"torch": "none"}
    return format_up(case, **{"cuda": series, "no_build_deps": True, **target, **settings})


def suggest_toolkit(case: Case, series: str | None = None) -> str:
    """Suggest `suggest_system_repair`, and what makes the environment use that toolkit."""
    if case.python.kind == "conda" and (line := suggest_activation(case)):
        return line
    series = series or case.torch_cuda
    command = suggest_system_repair(case, series)
    if not series or _can_use_toolkit(case, series):
        return command
    return f"{command}\n{suggest_cuda_home(case, f'/usr/local/cuda-{series}')}"


def _can_use_toolkit(case: Case, series: str | None) -> bool:
    built_for = case.torch_cuda
    return bool(
        can_up_repair(case)
        and series
        and built_for
        and cuda.parse_major(series) == cuda.parse_major(built_for)
    )


def suggest_activation(case: Case) -> str | None:
    """Return the line that activates an environment with a toolkit, if this shell has not."""
    python = case.python
    if case.facts.is_activated or python.os != "linux":
        return None
    if python.kind == "conda" and "cuda-nvcc" in python.conda:
        return f"conda activate {shlex.quote(python.prefix)}"
    has_toolkit = case.machine.get_venv_state(python.prefix).get("toolkit")
    return f"source {shlex.quote(python.prefix + '/bin/activate')}" if has_toolkit else None


def suggest_cuda_home(case: Case, home: str) -> str:
    quoted = shlex.quote(home)
    hint = _format_permanent_hint(case, "CUDA_HOME")
    return f'export CUDA_HOME={quoted} PATH={quoted}/bin:"$PATH"\n{hint}'


def suggest_variable(case: Case, name: str, value: str) -> str:
    command = f"export {name}={shlex.quote(value)}" if value else f"unset {name}"
    return f"{command}\n{_format_permanent_hint(case, name)}"


def suggest_library_path_without(case: Case, folders: list[str]) -> str:
    entries = case.facts.variables.get("LD_LIBRARY_PATH", "").split(":")
    rest = [entry for entry in entries if entry and entry not in folders]
    return suggest_variable(case, "LD_LIBRARY_PATH", ":".join(rest))


def _format_permanent_hint(case: Case, name: str) -> str:
    place = case.facts.set_in.get(name)
    return (
        f"# For good, change {place}."
        if place
        else "# For good, do so in your shell's start-up file."
    )


def _solve_nearest(case: Case) -> tuple[Solution | None, bool]:
    """Return the solution for the first preference that has one, and whether it keeps torch."""
    machine = described.forget_history(case.machine, keeps_toolkits=True)
    is_cpu = not (machine.gpus or case.torch_cuda)
    for preference in _list_preferences(case):
        request = Request(
            verb="pick",
            python=case.python.version,
            no_system=True,
            cpu=is_cpu,
            torch_mirror=case.request.torch_mirror,
            torch=preference.torch,
            cuda=None if is_cpu else preference.cuda,
        )
        with contextlib.suppress(Problem):
            solution = solver.choose_stack(
                request, Constraints.from_request(request), machine, None
            )
            return solution, preference.torch is not None
    return None, False


def _list_preferences(case: Case) -> Iterator[_Preference]:
    """Yield what `up` had installed, the torch that is there, one for the toolkit, then any."""
    pinned, nvcc = case.pins.get("torch", ""), case.facts.nvcc
    built_for = next(
        (built for built in case.python.built_for.values() if built in cuda.load_releases()), None
    )
    toolkit = nvcc.series if nvcc and nvcc.series in cuda.load_releases() else None
    preferences = (
        (pinned, values.find_torch_series(pinned) or built_for),
        (case.torch, built_for),
        (case.torch, toolkit),
        ("any", toolkit),
        (case.torch, "any"),
    )
    for version, series in preferences:
        if version and series and not torch.is_nightly(version):
            yield _Preference(
                None if version == "any" else torch.strip_variant(version),
                None if series == "any" else series,
            )
    yield _Preference(None, None)
