"""Commands that mend one environment, by whichever tool can do so there."""

import contextlib
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wslcuda import formats
from wslcuda.catalog import cuda, torch
from wslcuda.diagnosis.case import Case
from wslcuda.machine import described
from wslcuda.settings import values
from wslcuda.settings.request import Request, list_settings
from wslcuda.solve import solver
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem

IN_WINDOWS = "# In Windows, not in WSL:"


def format_up(case: Case, **settings: object) -> str:
    """For the same host, with the settings that were typed."""
    request, own = case.request, ("venv", "python", "from_", "timeout")
    typed = tuple(each for each in request.typed if each in list_settings("up") and each not in own)
    return replace(request, verb="up", typed=typed).format_command(**settings)


def format_pip(case: Case, *words: str) -> str:
    """uv's environments have no pip."""
    python = case.python
    if "pip" in python.packages or python.kind != "venv":
        line = shlex.join([python.path, "-m", "pip", *words])
        return "& " * (python.os == "windows" and line.startswith("'")) + line  # For PowerShell.
    return shlex.join(
        ["uv", "pip", words[0], "--python", python.path, *(w for w in words[1:] if w != "-y")]
    )


def can_up_repair(case: Case) -> bool:
    """Whether `up --venv` can mend it for good."""
    python = case.python
    return (
        python.kind == "venv" and python.os == case.machine.system.os and not case.signs.uv_project
    )


def suggest_torch(case: Case) -> str:
    """A matched set that runs here, as near as can be to the one that is there."""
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
        nvcc = case.signs.nvcc
        # The toolkit follows torch to another major, or extensions would no longer build.
        is_left = (
            nvcc and nvcc.series and cuda.parse_major(nvcc.series) != cuda.parse_major(stack.cuda)
        )
        is_moving = stack.cuda != case.torch_cuda and case.machine.system.apt
        extent = {"no_build_deps" if is_left and is_moving else "no_system": True}
        return format_up(case, cuda=stack.cuda, torch=version, venv=case.python.prefix, **extent)
    if project := case.signs.uv_project:
        head = f"# The next uv run would undo an install. Merge this into {project}/pyproject.toml:"
        return "\n".join([head, formats.render_project_lines(solution), "# Then run: uv sync"])
    return "\n".join(format_pip(case, *words) for words in formats.list_pip_commands(solution))


def suggest_reinstall(case: Case, name: str) -> str:
    """An install alone would pass over a package whose version is right, but which is damaged."""
    if case.signs.uv_project:
        return shlex.join(["uv", "sync", "--project", case.signs.uv_project, "--reinstall"])
    first = [] if case.python.is_managed else [format_pip(case, "uninstall", "-y", name)]
    return "\n".join([*first, suggest_torch(case)])


def suggest_system_repair(case: Case, series: str | None = None, **settings: object) -> str:
    """An `up` that mends apt's side. It leaves alone an environment that it cannot mend."""
    series = series or case.torch_cuda
    has_torch = _can_use_toolkit(case, series)
    which = {"venv": case.python.prefix} if has_torch else {"torch": "none"}
    return format_up(case, **{"cuda": series, "no_build_deps": True, **which, **settings})


def suggest_toolkit(case: Case, series: str | None = None) -> str:
    """As `for_system`, and such that the environment then takes that toolkit."""
    if case.python.kind == "conda" and (line := suggest_activation(case)):
        return line
    series = series or case.torch_cuda
    command = suggest_system_repair(case, series)
    if not series or _can_use_toolkit(case, series):
        return command
    return f"{command}\n{suggest_cuda_home(case, f'/usr/local/cuda-{series}')}"


def _can_use_toolkit(case: Case, series: str | None) -> bool:
    own = case.torch_cuda
    return bool(
        can_up_repair(case) and series and own and cuda.parse_major(series) == cuda.parse_major(own)
    )


def suggest_activation(case: Case) -> str | None:
    """Return the line that activates an environment with a toolkit, if this shell has not."""
    python = case.python
    if case.signs.is_activated or python.os != "linux":
        return None
    if python.kind == "conda" and "cuda-nvcc" in python.conda:
        return f"conda activate {shlex.quote(python.prefix)}"
    has_toolkit = case.machine.get_venv_state(python.prefix).get("toolkit")
    return f"source {shlex.quote(python.prefix + '/bin/activate')}" if has_toolkit else None


def suggest_cuda_home(case: Case, home: str) -> str:
    quoted = shlex.quote(home)
    return f'export CUDA_HOME={quoted} PATH={quoted}/bin:"$PATH"\n{_format_permanent_hint(case, "CUDA_HOME")}'


def suggest_variable(case: Case, name: str, value: str) -> str:
    command = f"export {name}={shlex.quote(value)}" if value else f"unset {name}"
    return f"{command}\n{_format_permanent_hint(case, name)}"


def suggest_library_path_without(case: Case, folders: list[str]) -> str:
    entries = case.signs.variables.get("LD_LIBRARY_PATH", "").split(":")
    rest = [each for each in entries if each and each not in folders]
    return suggest_variable(case, "LD_LIBRARY_PATH", ":".join(rest))


def _format_permanent_hint(case: Case, name: str) -> str:
    place = case.signs.set_in.get(name)
    return (
        f"# For good, change {place}."
        if place
        else "# For good, do so in your shell's start-up file."
    )


def _solve_nearest(case: Case) -> tuple[Solution | None, bool]:
    machine = described.forget_history(case.machine, keeps_toolkits=True)
    is_cpu = not (machine.gpus or case.torch_cuda)
    for wish in _list_preferences(case):
        request = Request(
            verb="pick",
            python=case.python.version,
            no_system=True,
            cpu=is_cpu,
            torch_mirror=case.request.torch_mirror,
            **(wish | {"cuda": None} if is_cpu else wish),
        )
        with contextlib.suppress(Problem):
            return solver.solve(request, machine, None), "torch" in wish
    return None, False


def _list_preferences(case: Case) -> Iterator[dict[str, Any]]:
    """What `up` had installed, the torch that is there, one for the toolkit here, then any."""
    pinned, nvcc = case.pins.get("torch", ""), case.signs.nvcc
    own = next(
        (each for each in case.python.built_for.values() if each in cuda.load_releases()), None
    )
    toolkit = nvcc.series if nvcc and nvcc.series in cuda.load_releases() else None
    wishes = (
        (pinned, values.find_torch_series(pinned) or own),
        (case.torch, own),
        (case.torch, toolkit),
        ("any", toolkit),
        (case.torch, "any"),
    )
    for version, series in wishes:
        if version and series and not torch.is_nightly(version):
            wish = {"torch": torch.strip_variant(version), "cuda": series}
            yield {name: each for name, each in wish.items() if each != "any"}
    yield {}
