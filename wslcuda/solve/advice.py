"""Solve, and for a refusal find the smallest change to the request that does resolve."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from wslcuda.catalog import cuda, torch
from wslcuda.machine import model
from wslcuda.machine.model import Machine
from wslcuda.settings import values
from wslcuda.settings.request import Request
from wslcuda.solve import fit, listing, notes, remembered, solver, toolkits
from wslcuda.solve.listing import Index
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.checks import known_limits
from wslcuda.target.nvidia import compiler, repository

Changes = dict[str, Any]
_ANY_TORCH: Changes = {"torch": "any", "nightly": False}


def solve(request: Request, machine: Machine, index: Index | None) -> Solution:
    of_venv = remembered.check_named_venv(request, machine)
    try:
        solution = solver.solve(request, machine, index)
    except Problem as problem:
        if not problem.hint and problem.code != "unsupported-system":
            # The catalog speaks for the public index, but not for a mirror.
            mirror = None if request.torch_mirror in (None, "pypi") else index
            problem.hint = _Adviser(request, machine, mirror).suggest()
        raise
    is_series_asked = bool(request.cuda or remembered.find_implied_series(request, machine))
    warnings = [*of_venv, *notes.list_warnings(solution, machine, is_series_asked)]
    return replace(solution, warnings=[*warnings, *warn_of_limits(solution, request, machine)])


def warn_of_limits(solution: Solution, request: Request, machine: Machine) -> Iterator[str]:
    """Name what is known to fail with this stack on these GPUs, and the command that avoids it."""
    stack = solution.stack
    built_for = values.find_torch_series(f"+{stack.variant}")
    for gpu in fit.list_distinct_gpus(machine):
        if limit := known_limits.find(built_for, gpu.capability):
            command = _Adviser(request, machine, None).suggest_series(limit.mended_in, solution)
            yield (
                f"On {gpu.name}, {limit.what_fails} are reported to fail with CUDA {built_for} "
                f"({limit.error}). "
                + (f"To avoid that, use: {command}" if command else f"{limit.mended_in} mends it.")
            )


def suggest_after_apt_error(
    code: str, series: str, request: Request, machine: Machine
) -> str | None:
    def has_newer_gcc(other: str) -> bool:
        return max(compiler.list_accepted(other)) > max(compiler.list_accepted(series))

    def has_modern_key(other: str) -> bool:
        return repository.has_modern_key(machine.evidence["system"], other)

    accept = {"gcc-too-new": has_newer_gcc, "apt-rejects-key": has_modern_key}.get(code)
    return _Adviser(request, machine, None, accept).suggest() if accept else None


@dataclass(frozen=True)
class _Adviser:
    request: Request
    machine: Machine
    index: Index | None
    accept: Callable[[str], bool] = lambda _: True
    """Rules out a series for reasons that only apt knows."""

    def suggest(self) -> str | None:
        # Where no toolkit suits the machine, torch alone may.
        without_toolkit = [_ANY_TORCH | {"no_system": True}] * (self.request.torch == "none")
        for given in ({}, *without_toolkit):
            if nearest := self._find_nearest(given):
                return "Try: " + self._format_command(*nearest)
            if other := self._suggest_one_per_gpu(given) or self._suggest_newer_driver(given):
                return other
        if self.index and _can_run_cuda(replace(self.request, torch=None), self.machine):
            return "Check --torch-mirror: nothing on it fits."
        return self._suggest_cpu()

    def suggest_series(self, series: str, solution: Solution) -> str | None:
        """Return the nearest command with a torch that is built for `series`, if one resolves."""
        request, version = self.request, torch.strip_variant(solution.stack.packages["torch"])
        if request.lock or request.steering.limits or request.steering.files or request.conda:
            return None  # A file of the user's names the build, so no flag can move it.
        same: Changes = {"torch": version} if request.torch not in (None, "any") else {}
        later = _list_other_releases(replace(request, torch=version), self.machine)[:3]
        for more in (same, *later, _ANY_TORCH):
            changes = {"cuda": series, **more}
            moved = self._try_solving(replace(request, **changes))
            if moved and moved.stack.variant == cuda.format_variant(series):
                return self._format_command(changes, moved)
        return None

    def _suggest_one_per_gpu(self, given: Changes) -> str | None:
        alone = [
            {"gpu": (fit.format_sm(gpu.capability or ""),)}
            for gpu in fit.list_distinct_gpus(self.machine)
        ]
        found = [self._find_nearest(given | each) for each in alone] if len(alone) > 1 else []
        answers = [each for each in found if each]
        if not answers or len(answers) < len(found):
            return None
        series = [solution.stack.cuda for _, solution in answers]
        commands = []
        for changes, solution in answers:
            own: Changes = {"cuda": solution.stack.cuda}
            is_shared = self.request.venv or series.count(own["cuda"]) > 1
            if is_shared and self.request.verb == "up":
                own["venv"] = f"{solution.stack.venv}-{changes['gpu'][0]}"
            commands.append(self._format_command(changes | own, solution))
        return "Try one environment for each GPU:\n" + "\n".join(commands)

    def _suggest_newer_driver(self, given: Changes) -> str | None:
        too_new = [
            each for each in cuda.load_releases() if not fit.is_driver_enough(each, self.machine)
        ]
        first = max(
            (cuda.find_first_branch(gpu.capability or "") for gpu in self.machine.gpus), default=0
        )
        drivers = (
            max(fit.get_minimum_driver(each, self.machine), str(first), key=parse_version)
            for each in too_new
        )
        for driver in dict.fromkeys(drivers):
            nearest = self._find_nearest(given | {"driver": driver})
            if nearest:
                changes, solution = nearest
                if self.request.verb == "up" and not self.request.driver:
                    del changes["driver"]
                update = f"Update the {fit.name_driver(self.machine)} to {driver} or later"
                system = self.machine.system
                if self.request.verb == "up" and not (system.wsl or system.container):
                    update += " (--install-driver can)"
                return f"{update}, then try: {self._format_command(changes, solution)}"
        return None

    def _suggest_cpu(self) -> str | None:
        if self.request.verb == "up":
            return "For a CPU build of torch, try: wslcuda pick --cpu"
        wanted = "any" if self.request.torch == "none" else self.request.torch
        plain = {"torch": torch.strip_variant(wanted)} if wanted else {}
        nearest = (
            None if self.request.cpu else self._find_nearest({"cpu": True, "cuda": None, **plain})
        )
        return "For a CPU build, try: " + self._format_command(*nearest) if nearest else None

    def _find_nearest(self, given: Changes) -> tuple[Changes, Solution] | None:
        """With `given`, the fewest further changes that resolve."""
        request = replace(self.request, **given)
        if not (request.cpu or _can_run_cuda(request, self.machine)):
            return None
        for more in _list_relaxations(request, self.machine):
            solution = self._try_solving(replace(request, **more)) if given or more else None
            if solution:
                return given | more, solution
        return None

    def _try_solving(self, request: Request) -> Solution | None:
        machine = model.apply_overrides(self.machine, request)
        named = values.find_torch_series(request.torch)
        if named and request.cuda and cuda.parse_major(named) != cuda.parse_major(request.cuda):
            return None
        try:
            solution = solver.solve(request, machine, self.index)
        except Problem as problem:
            is_unknown = self.index and problem.code in listing.NO_ANSWER
            return replace(self, index=None)._try_solving(request) if is_unknown else None
        series = solution.stack.cuda
        if not series or request.no_system or request.verb == "pick":
            return solution
        return (
            solution
            if self.accept(series) and not toolkits.find_install_risk(series, request, machine)
            else None
        )

    def _format_command(self, changes: Changes, solution: Solution) -> str:
        """Choices stand by name, so that they also override a settings file and the record."""
        named, stack = dict(changes), solution.stack
        if changes.get("torch") == "any":
            is_stored = self.request.nightly and "nightly" not in self.request.typed
            named["torch"] = torch.strip_variant(stack.packages["torch"]) + _get_cpu_suffix(
                self.request
            )
            named["nightly"] = False if is_stored else None
        if "python" in changes:
            named["python"] = stack.python
        return self.request.format_command(**named)


def _can_run_cuda(request: Request, machine: Machine) -> bool:
    """Whether anything at all suits these GPUs, this driver and this glibc."""
    machine = model.apply_overrides(machine, request)
    wheels = [
        each
        for each in torch.load_builds(machine.system.platform)
        if fit.is_platform_new_enough(each.floor, machine)
    ]
    everything = (
        [(series, each.targets) for series, each in cuda.load_releases().items()]
        if request.torch == "none"
        else [(each.cuda or "", each.kernels) for each in wheels]
    )
    return any(
        series in cuda.load_releases()
        and fit.is_driver_enough(series, machine)
        and not fit.find_unsupported_gpu(targets, machine)
        for series, targets in everything
    )


def _list_relaxations(request: Request, machine: Machine) -> Iterator[Changes]:
    """Ever larger changes. A toolkit is given up last."""
    series = remembered.find_implied_series(request, machine)
    near = series or (request.cuda and request.cuda + ".9")  # A major version's newest.
    others: list[Changes] = [{"cuda": each} for each in _list_other_series(request, near, machine)]
    yield {}
    if request.torch == "none":
        yield from others
        return
    any_python: Changes = {"python": None} if request.python else {}
    yield any_python
    is_pypi = "torch_mirror" in request.typed and request.torch_mirror == "pypi"
    any_index: Changes = {"torch_mirror": None} if is_pypi else {}
    yield any_index
    if series and request.needs_venv:
        fresh = remembered.locate_default_venv(series, machine)
        is_taken = machine.get_venv_state(fresh)["state"] != "absent"
        yield {"venv": fresh + "-new" if is_taken else fresh}
    if request.nightly or torch.is_nightly(request.torch or ""):
        yield _ANY_TORCH | ({"cuda": series} if series else {})
    elif values.find_torch_series(request.torch):
        yield {"torch": torch.strip_variant(request.torch or "")}
    yield from others
    yield from _list_other_releases(request, machine)
    loosest = [each | _ANY_TORCH | any_python for each in ({}, *others)]
    yield from loosest
    if any_index:
        loosest = [each | any_index for each in loosest]
        yield from loosest
    if request.libtorch_debug:
        yield from (each | {"libtorch_debug": False} for each in ({}, *loosest))
    if request.format == "libtorch":
        yield from (each | {"libtorch_debug": False, "format": None} for each in ({}, *loosest))
    if request.verb == "up":
        yield from (each | {"no_system": True} for each in ({}, *others, *loosest))


def _list_other_series(request: Request, series: str | None, machine: Machine) -> list[str]:
    """By distance from `series`; with a torch, those that have one of their own."""
    if not series or request.cpu:
        return []
    built_for = {build.cuda for build in torch.load_builds(machine.system.platform)}
    others = [
        each
        for each in reversed(cuda.load_releases())
        if each != series and (request.torch == "none" or each in built_for)
    ]
    return sorted(others, key=lambda each: toolkits.measure_distance(each, series))


def _list_other_releases(request: Request, machine: Machine) -> list[Changes]:
    """The releases after the one asked for, nearest first, then those before it."""
    if request.torch in (None, "any") or request.nightly or torch.is_nightly(request.torch or ""):
        return []
    asked = parse_version(torch.strip_variant(request.torch or ""))
    releases = sorted({each.release for each in torch.load_builds(machine.system.platform)})
    # Of each minor, its last patch.
    last = list({each[:2]: each for each in releases}.values())
    order = [each for each in last if each >= asked] + [each for each in last[::-1] if each < asked]
    return [{"torch": ".".join(map(str, each)) + _get_cpu_suffix(request)} for each in order]


def _get_cpu_suffix(request: Request) -> str:
    """It may be all that asks for a CPU build."""
    return "+cpu" * (request.torch or "").endswith("+cpu")
