"""Find the fewest builds of torch that serve every host of a fleet."""

import itertools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wslcuda.catalog import cuda, torch
from wslcuda.machine.model import Machine
from wslcuda.results import Group
from wslcuda.settings.request import Request
from wslcuda.solve import solver
from wslcuda.solve.constraints import Constraints
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version


class Build(NamedTuple):
    torch: str
    cuda: str

    def rank(self) -> tuple[tuple[int, ...], ...]:
        return parse_version(self.torch), parse_version(self.cuda)


Options = Mapping[Build, str | None]
"""For one host, why each build does not serve it, or None if it does."""


def list_options(request: Request, constraints: Constraints, machine: Machine) -> Options:
    """Judge each release in the catalog, or raise the Problem of a host that none serves."""
    solver.choose_stack(request, constraints, machine, None)
    options: dict[Build, str | None] = {}
    for known in torch.load_builds(machine.system.platform):
        is_asked = torch.is_match(known.torch, constraints.torch_version)
        if known.cuda and is_asked and cuda.is_admitted(constraints.cuda, known.cuda):
            build = Build(torch.strip_variant(known.torch), known.cuda)
            options[build] = _find_objection(build, request, constraints, machine)
    if all(options.values()):
        raise Problem(
            "no-solution", "no release of torch for CUDA in the catalog runs on this host"
        )
    return options


def _find_objection(
    build: Build, request: Request, constraints: Constraints, machine: Machine
) -> str | None:
    pinned = constraints.pin("cuda", build.cuda, "the fleet").pin("torch", build.torch, "the fleet")
    try:
        solution = solver.choose_stack(request, pinned, machine, None)
    except Problem as problem:
        return " ".join(problem.evidence[:1]) or problem.message
    is_itself = solution.choice and solution.choice.build.cuda == build.cuda
    return None if is_itself else f"It would take another build than that for CUDA {build.cuda}."


def group(hosts: Mapping[str, Options]) -> list[Group]:
    """Return the groups, the newest torch first. Of as few, those with the newest torch win."""
    served: dict[Build, frozenset[str]] = {
        build: frozenset(name for name in hosts if hosts[name].get(build, "") is None)
        for build in {build for options in hosts.values() for build in options}
    }
    # Of the builds that serve the same hosts, only the newest can win.
    newest = {served[build]: build for build in sorted(served, key=Build.rank) if served[build]}
    chosen = _cover(newest, len(hosts))
    left, groups = list(hosts), []
    for build in chosen:
        own = [name for name in left if name in served[build]]
        left = [name for name in left if name not in own]
        others = (other for other in chosen if other != build)
        groups.append(Group(build.cuda, build.torch, own, list(_explain(own, others, hosts))))
    return groups


def _cover(builds: Mapping[frozenset[str], Build], count: int) -> list[Build]:
    for size in range(1, count + 1):
        covers = [
            sorted((builds[hosts] for hosts in choice), key=Build.rank)
            for choice in itertools.combinations(builds, size)
            if len(frozenset[str]().union(*choice)) == count
        ]
        if covers:
            return max(covers, key=lambda cover: list(map(Build.rank, cover)))[::-1]
    return []


def _explain(
    own: list[str], others: Iterable[Build], hosts: Mapping[str, Options]
) -> Iterable[str]:
    """Name, for each other group's build, a host of this group that it does not serve."""
    for other in others:
        objections = {name: hosts[name].get(other, "It has no such build.") for name in own}
        name = next(name for name in own if objections[name])
        yield f"{name} cannot have torch {other.torch} for CUDA {other.cuda}: {objections[name]}"
