"""Find the smallest change to a refused request that resolves, and suggest it as a command.

This is the only part of the solver that builds a changed Request.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypedDict

from wslcuda import lockfile
from wslcuda.catalog import cuda, torch
from wslcuda.index import listing
from wslcuda.index.listing import Index
from wslcuda.machine import model
from wslcuda.machine.model import Machine
from wslcuda.settings import values
from wslcuda.settings.request import SETTINGS, Request
from wslcuda.solve import fit, remembered, solver, toolkits
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.base.problem import Code
from wslcuda.target.base.system import parse_version
from wslcuda.target.checks import known_limits
from wslcuda.target.toolchain import sources

ANOTHER_BUNDLE = (
    "Make a bundle for this host: run doctor --save FILE here, and bundle --from FILE there."
)
_SUGGESTED = "a suggested flag"


class Changes(TypedDict, total=False):
    """The settings that a suggestion may change."""

    cuda: str | None
    torch: str
    nightly: bool | None
    python: str | None
    venv: str
    cpu: bool
    no_system: bool
    torch_mirror: None
    gpu: tuple[str, ...]
    driver: str
    libtorch_debug: bool
    format: None


_ANY_TORCH: Changes = {"torch": "any", "nightly": False}


def suggest(
    request: Request, constraints: Constraints, machine: Machine, index: Index | None
) -> str | None:
    """Return the hint for a request that was refused."""
    if request.bundle:  # It holds one stack, so no flag can choose another.
        return ANOTHER_BUNDLE
    if request.lock:  # Likewise.
        return lockfile.RELOCK
    # The catalog speaks for the public index, but not for a mirror.
    mirror = index if constraints.index_mirror else None
    return _Adviser(request, constraints, machine, mirror).suggest()


def suggest_after_apt_error(code: Code, solution: Solution) -> str | None:
    """Return the hint for a solution whose toolkit apt then refused, if a home can have it."""
    is_of_apt = code in ("apt-rejects-key", "toolkit-not-installable")
    command = format_rootless_command(solution) if is_of_apt else None
    return command and "For a toolkit in your home, try: " + command


def format_rootless_command(solution: Solution) -> str | None:
    """Return the command for the same stack without root, if there is such a toolkit."""
    is_fixed = solution.request.lock or solution.request.bundle
    if is_fixed or not sources.has_series("nvidia", solution.stack.cuda or ""):
        return None
    dropped = {name: None for name, setting in SETTINGS.items() if setting.needs_apt}
    return solution.format_command(rootless=True, extra_toolkits=(), **dropped)


def warn_of_limits(solution: Solution, machine: Machine) -> Iterator[str]:
    """Name what is known to fail with this stack on these GPUs, and the command that avoids it."""
    built_for = values.find_torch_series(f"+{solution.stack.variant}")
    adviser = _Adviser(solution.request, solution.inputs, machine, None)
    for gpu in fit.list_distinct_gpus(machine):
        if limit := known_limits.find(built_for, gpu.capability):
            command = adviser.suggest_series(limit.mended_in, solution)
            remedy = f"To avoid that, use: {command}" if command else f"{limit.mended_in} fixes it."
            yield (
                f"On {gpu.name}, {limit.what_fails} are reported to fail with CUDA {built_for} "
                f"({limit.error}). {remedy}"
            )


@dataclass(frozen=True)
class _Adviser:
    request: Request
    constraints: Constraints
    machine: Machine
    index: Index | None

    def suggest(self) -> str | None:
        starts: list[Changes] = [{}]
        if self.constraints.torch == "none":  # Where no toolkit suits the machine, torch alone may.
            starts.append(_ANY_TORCH | {"no_system": True})
        for given in starts:
            if nearest := self._find_nearest(given):
                return "Try: " + self._format_command(*nearest)
            if other := self._suggest_one_per_gpu(given) or self._suggest_newer_driver(given):
                return other
        if self.index and self._change({"torch": "any"})._can_run_cuda():
            return "Check --torch-mirror: nothing on it fits."
        return self._suggest_cpu()

    def suggest_series(self, series: str, solution: Solution) -> str | None:
        """Return the nearest command with a torch that is built for `series`, if one resolves."""
        request, constraints = self.request, self.constraints
        if (
            request.lock
            or request.bundle
            or constraints.limits
            or constraints.allowed_builds
            or constraints.wheel_files
            or request.conda
        ):
            return None  # A file of the user's names the build, so no flag can move it.
        version = torch.strip_variant(solution.stack.packages["torch"])
        same: Changes = {"torch": version} if constraints.torch_version else {}
        later = self._change({"torch": version})._list_other_releases()[:3]
        for release in (same, *later, _ANY_TORCH):
            changes: Changes = {"cuda": series, **release}
            moved = self._change(changes)._try_solving()
            if moved and moved.stack.variant == cuda.format_variant(series):
                return self._format_command(changes, moved)
        return None

    def _suggest_one_per_gpu(self, given: Changes) -> str | None:
        gpus = fit.list_distinct_gpus(self.machine)
        if len(gpus) < 2:
            return None
        names = [fit.format_sm(gpu.capability or "") for gpu in gpus]
        attempts = [self._find_nearest(given | {"gpu": (name,)}) for name in names]
        answers = [attempt for attempt in attempts if attempt]
        if len(answers) < len(attempts):
            return None
        every_series = [solution.stack.cuda for _, solution in answers]
        commands = []
        for name, (changes, solution) in zip(names, answers, strict=True):
            changes["cuda"] = solution.stack.cuda
            is_shared = self.request.venv or every_series.count(solution.stack.cuda) > 1
            if is_shared and self.request.verb == "up":
                changes["venv"] = f"{solution.stack.venv}-{name}"
            commands.append(self._format_command(changes, solution))
        return "Try one environment for each GPU:\n" + "\n".join(commands)

    def _suggest_newer_driver(self, given: Changes) -> str | None:
        request, machine = self.request, self.machine
        first_branch = max(
            (cuda.find_first_branch(gpu.capability or "") for gpu in machine.gpus), default=0
        )
        drivers = (
            max(fit.get_minimum_driver(series, machine), str(first_branch), key=parse_version)
            for series in cuda.load_releases()
            if not fit.is_driver_enough(series, machine)
        )
        for driver in dict.fromkeys(drivers):
            if nearest := self._find_nearest(given | {"driver": driver}):
                changes, solution = nearest
                if request.verb == "up" and not request.driver:
                    del changes["driver"]
                update = f"Update the {fit.name_driver(machine)} to {driver} or later"
                if request.verb == "up" and not (machine.system.wsl or machine.system.container):
                    update += " (--install-driver can)"
                return f"{update}, then try: {self._format_command(changes, solution)}"
        return None

    def _suggest_cpu(self) -> str | None:
        if self.request.verb == "up":
            return "For a CPU build of torch, try: wslcuda pick --cpu"
        if self.constraints.cpu:
            return None
        changes: Changes = {"cpu": True, "cuda": None}
        if version := self.constraints.torch:
            changes["torch"] = "any" if version == "none" else torch.strip_variant(version)
        nearest = self._find_nearest(changes)
        return "For a CPU build, try: " + self._format_command(*nearest) if nearest else None

    def _find_nearest(self, given: Changes) -> tuple[Changes, Solution] | None:
        """Return `given` with the fewest further changes that resolve, and their solution."""
        start = self._change(given)
        if not (start.constraints.cpu or start._can_run_cuda()):
            return None
        for further in start._list_relaxations():
            if (given or further) and (solution := start._change(further)._try_solving()):
                return given | further, solution
        return None

    def _change(self, changes: Changes) -> "_Adviser":
        """Return an adviser for the request with these flags, which outrank every other source."""
        old = self.constraints
        constraints = replace(
            old.pin("cuda", changes.get("cuda", old.cuda), _SUGGESTED)
            .pin("torch", changes.get("torch", old.torch), _SUGGESTED)
            .pin("python", changes.get("python", old.python), _SUGGESTED),
            nightly=changes.get("nightly", old.nightly),
            venv=changes.get("venv", old.venv),
            cpu=changes.get("cpu", old.cpu),
            no_system=changes.get("no_system", old.no_system),
            rootless=old.rootless and "no_system" not in changes,
            torch_mirror=changes.get("torch_mirror", old.torch_mirror),
        )
        return replace(self, request=replace(self.request, **changes), constraints=constraints)

    def _try_solving(self) -> Solution | None:
        request, constraints = self.request, self.constraints
        machine = model.apply_overrides(self.machine, request)
        named = values.find_torch_series(constraints.torch)
        if named and not cuda.is_same_major(constraints.cuda or named, named):
            return None
        try:
            solution = solver.choose_stack(request, constraints, machine, self.index)
        except Problem as problem:
            is_unknown = self.index and problem.code in listing.NO_ANSWER
            return replace(self, index=None)._try_solving() if is_unknown else None
        series = solution.stack.cuda
        if not series or constraints.no_system or request.verb == "pick":
            return solution
        risk = toolkits.find_install_risk(series, request, constraints, machine)
        return None if risk else solution

    def _format_command(self, changes: Changes, solution: Solution) -> str:
        """Spell out each choice, so that it also overrides a settings file and the record."""
        named, stack = changes.copy(), solution.stack
        if changes.get("torch") == "any":
            is_stored = self.constraints.nightly and "nightly" not in self.request.typed
            named["torch"] = torch.strip_variant(stack.packages["torch"]) + self._cpu_suffix
            named["nightly"] = False if is_stored else None
        if "python" in changes:
            named["python"] = stack.python
        no_toolkit = {"rootless": None, "toolkit_from": None} if "no_system" in changes else {}
        return self.constraints.format_command(self.request, **named, **no_toolkit)

    def _can_run_cuda(self) -> bool:
        """Tell whether anything at all suits these GPUs, this driver and this glibc."""
        machine = model.apply_overrides(self.machine, self.request)
        releases = cuda.load_releases()
        if self.constraints.torch == "none":
            candidates = [(series, release.targets) for series, release in releases.items()]
        else:
            candidates = [
                (build.cuda or "", build.kernels)
                for build in torch.load_builds(machine.system.platform)
                if fit.is_platform_new_enough(build.min_platform, machine)
            ]
        return any(
            series in releases
            and fit.is_driver_enough(series, machine)
            and not fit.find_unsupported_gpu(targets, machine)
            for series, targets in candidates
        )

    def _list_relaxations(self) -> Iterator[Changes]:
        """Yield ever larger changes. A toolkit is given up last."""
        request, constraints, machine = self.request, self.constraints, self.machine
        series = remembered.find_series(request, constraints, machine)
        other_series = self._list_other_series(series)
        unchanged: Changes = {}
        yield unchanged
        if constraints.torch == "none":
            yield from other_series
            return
        any_python: Changes = {"python": None} if constraints.python else {}
        yield any_python
        is_pypi = "torch_mirror" in request.typed and constraints.torch_mirror == "pypi"
        any_index: Changes = {"torch_mirror": None} if is_pypi else {}
        yield any_index
        if series and constraints.needs_venv(request):
            fresh = remembered.locate_default_venv(series, machine)
            is_taken = machine.get_venv_state(fresh)["state"] != "absent"
            yield {"venv": fresh + "-new" if is_taken else fresh}
        if constraints.nightly or torch.is_nightly(constraints.torch or ""):
            yield _ANY_TORCH | {"cuda": series} if series else _ANY_TORCH
        elif values.find_torch_series(constraints.torch):
            yield {"torch": torch.strip_variant(constraints.torch or "")}
        yield from other_series
        yield from self._list_other_releases()
        loosest = [changes | _ANY_TORCH | any_python for changes in (unchanged, *other_series)]
        yield from loosest
        if any_index:
            loosest = [changes | any_index for changes in loosest]
            yield from loosest
        for sacrifice, starts in self._list_sacrifices(other_series, loosest):
            yield from (changes | sacrifice for changes in (unchanged, *starts))

    def _list_sacrifices(
        self, other_series: list[Changes], loosest: list[Changes]
    ) -> Iterator[tuple[Changes, list[Changes]]]:
        """Yield each part of the request that can be given up, and the changes to try with that."""
        if self.request.libtorch_debug:
            yield {"libtorch_debug": False}, loosest
        if self.request.format == "libtorch":
            yield {"libtorch_debug": False, "format": None}, loosest
        if self.request.verb == "up":
            yield {"no_system": True}, other_series + loosest

    def _list_other_series(self, series: str | None) -> list[Changes]:
        """List the other series, nearest first. With a torch, each has a build of its own."""
        constraints = self.constraints
        if constraints.cpu or not (series or constraints.cuda):
            return []
        start = series or f"{constraints.cuda}.9"  # A major version counts as its newest series.
        built_for = {build.cuda for build in torch.load_builds(self.machine.system.platform)}
        others = [
            other
            for other in reversed(cuda.load_releases())
            if other != start and (constraints.torch == "none" or other in built_for)
        ]
        others.sort(key=lambda other: toolkits.measure_distance(other, start))
        return [{"cuda": other} for other in others]

    def _list_other_releases(self) -> list[Changes]:
        """List the releases after the one asked for, nearest first, then those before it."""
        version = self.constraints.torch_version
        if not version or self.constraints.nightly or torch.is_nightly(version):
            return []
        asked = parse_version(torch.strip_variant(version))
        builds = torch.load_builds(self.machine.system.platform)
        releases = sorted({build.release for build in builds})
        last_patches = list({release[:2]: release for release in releases}.values())
        later = [release for release in last_patches if release >= asked]
        earlier = [release for release in reversed(last_patches) if release < asked]
        return [
            {"torch": ".".join(map(str, release)) + self._cpu_suffix} for release in later + earlier
        ]

    @property
    def _cpu_suffix(self) -> str:
        """The +cpu of --torch, which may be all that asks for a CPU build."""
        return "+cpu" if (self.constraints.torch or "").endswith("+cpu") else ""
