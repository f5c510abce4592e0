"""Choose a toolkit's packages by asking apt.

`cuda-X-Y` is taken whole if it resolves and brings no driver. Otherwise it is opened, level by
level, and every part that does resolve is taken.
"""

from typing import Dict, Iterable, List, Optional, Sequence, Set

from ..base import background, failure_hints
from ..base.problem import Problem, shorten
from ..base.typed import TypedDict
from . import package_names
from .apt_get import Apt, Simulation
from .dpkg import parse_dependencies

# These hold no files, so leaving one out loses nothing that is not listed anyway.
_METAPACKAGES = (
    "cuda",
    "cuda-command-line-tools",
    "cuda-compiler",
    "cuda-libraries",
    "cuda-libraries-dev",
    "cuda-runtime",
    "cuda-toolkit",
    "cuda-tools",
    "cuda-visual-tools",
)


class Selection(TypedDict):
    """These are a toolkit's `packages` to install, and the parts `left_out`, with the causes."""

    packages: List[str]
    left_out: Dict[str, List[str]]


class Resolver:
    """A resolver simulates installs, given that `avoid` is being removed and must not come back.

    `complaints` are those of the last update; they often explain a failure. `versions` are those of
    a lock file, to which `apt` is pinned.
    """

    def __init__(
        self,
        apt: Apt,
        installed: Iterable[str],
        avoid: Sequence[str] = (),
        complaints: Sequence[str] = (),
        versions: Optional[Dict[str, str]] = None,
    ) -> None:
        self.versions = versions or {}
        self.apt = apt
        self.complaints = list(complaints[:3])
        self._avoid = set(avoid)
        self._leaving = sorted(self._avoid & set(installed))

    def simulate(self, names: Sequence[str], reinstall: Sequence[str] = ()) -> Simulation:
        """Simulate an install. It also fails if it brings a driver, undoes the purge or removes."""
        returning = sorted(self._avoid & set(names))
        outcome = self.apt.simulate(names, self._leaving, reinstall)
        objections = (
            ("the purge removes", returning or sorted(self._avoid & set(outcome.installs))),
            (
                "it would install the Linux driver",
                list(filter(package_names.is_driver, outcome.installs)),
            ),
            ("it would remove", sorted(set(outcome.removals) - self._avoid)),
        )
        failure = [f"{why} {', '.join(which)}" for why, which in objections if which]
        return outcome._replace(failure=outcome.failure or failure)

    def require(self, names: Sequence[str], reinstall: Sequence[str] = ()) -> Dict[str, str]:
        """Return the versions that apt would install, or raise a Problem if it cannot."""
        self.require_locked_versions(names)
        outcomes = [self.simulate(names)] if names else []
        if reinstall:
            outcomes.append(self.simulate([], reinstall))
        installs = {
            name: version for outcome in outcomes for name, version in outcome.installs.items()
        }
        failure = [line for outcome in outcomes for line in outcome.failure] or [
            f"No source offers {name} any more." for name in reinstall if name not in installs
        ]
        if failure:
            requested = [*names, *reinstall]
            listed = ", ".join(requested[:8]) + (" and more" if requested[8:] else "")
            message = f"apt cannot install {listed}"
            raise self.explain(Problem("apt-cannot-install", message, failure + self.complaints))
        self.require_locked_versions(list(installs))
        return installs

    def explain(self, problem: Problem) -> Problem:
        """Add why the lists could not be refreshed, unless that was only some source being down."""
        explained = failure_hints.explain(problem)
        return problem if explained.code == "mirror-unreachable" else explained

    def require_locked_versions(self, names: Sequence[str]) -> None:
        locked = {name: self.versions[name] for name in names if name in self.versions}
        offered, chosen = (
            self.apt.list_versions(list(locked)),
            self.apt.read_candidates(list(locked)),
        )
        gone = [
            f"{name} {version}: apt has {', '.join(offered.get(name, [])[:3]) or 'no version'}."
            for name, version in locked.items()
            if version not in offered.get(name, [])
        ]
        if gone:
            message = "the lock file names packages that apt no longer offers"
            raise Problem("lock-expired", message, shorten(gone) + self.complaints)
        newer = [
            f"{name} is locked at {version}, and {chosen[name]['Version']} is installed."
            for name, version in locked.items()
            if name in chosen and chosen[name]["Version"] != version
        ]
        if newer:
            message = "this host has newer packages than the lock file, and none is downgraded"
            raise Problem("lock-differs", message, shorten(newer))


def select(resolver: Resolver, series: str, is_slim: bool = False) -> Selection:
    """Choose the packages of this series' toolkit that apt can install.

    A slim toolkit does without profilers, debuggers, documents and samples.
    """
    roots = [package_names.add_series(stem, series) for stem in ("cuda", "cuda-toolkit")]
    offered = resolver.apt.read_candidates(roots)
    if not offered:
        raise Problem(
            "no-such-cuda-toolkit",
            f"apt finds neither {roots[0]} nor {roots[1]}",
            resolver.complaints,
            details={"series": series},
        )
    walk = _Walk(resolver, series, is_slim)
    packages = walk.descend(next(root for root in roots if root in offered))
    causes = {name: sorted(walk.find_causes(name)) for name in walk.opened}
    nvcc = package_names.add_series("cuda-nvcc", series)
    if nvcc in causes or not packages:
        raise Problem(
            "toolkit-not-installable",
            f"apt cannot install CUDA {series}'s compiler on this distro",
            [
                f"{name}: {'; '.join(why)}"
                for name, why in causes.items()
                if name in (nvcc, roots[0])
            ],
        )
    metapackages = {package_names.add_series(stem, series) for stem in _METAPACKAGES}
    left_out = {name: why for name, why in causes.items() if name not in metapackages}
    return {"packages": sorted(packages), "left_out": left_out}


class _Walk:
    """A walk goes down a toolkit's dependencies, opening each package that does not install."""

    def __init__(self, resolver: Resolver, series: str, is_slim: bool) -> None:
        self._is_slim = is_slim
        self._resolver = resolver
        self._series = series
        self._failures: Dict[str, List[str]] = {}
        self.opened: Dict[str, List[List[str]]] = {}

    def descend(self, root: str) -> List[str]:
        taken: List[str] = []
        level = [root]
        while level:
            self._simulate_new(level)
            taken += [name for name in level if not self._failures[name]]
            failed = [name for name in level if self._failures[name]]
            fields = self._resolver.apt.read_candidates(failed)
            for name in failed:
                self.opened[name] = parse_dependencies(fields.get(name, {}).get("Depends", ""))
            parts = {group[0] for name in failed for group in self.opened[name]}
            level = sorted(filter(self._is_wanted, parts - set(taken) - set(self.opened)))
        return taken

    def find_causes(self, name: str, seen: Sequence[str] = ()) -> Set[str]:
        """Return why `name` fails, traced to the dependencies outside the toolkit."""
        causes: Set[str] = set()
        for group in self.opened[name]:
            if group[0] in self.opened:
                if group[0] not in seen:
                    causes |= self.find_causes(group[0], [*seen, name])
            elif self._is_spared(group[0]):
                continue
            elif all(self._is_uninstallable(alternative) for alternative in group):
                driver = ", a Linux driver" if package_names.is_driver(group[0]) else ""
                causes.add(f"needs {group[0]}{driver}")
        return causes or {self._failures[name][0]}

    def _is_uninstallable(self, name: str) -> bool:
        self._simulate_new([name])
        return bool(self._failures[name])

    def _simulate_new(self, names: Sequence[str]) -> None:
        new = [name for name in names if name not in self._failures]
        self._failures.update(zip(new, background.map_in_threads(self._simulate, new)))

    def _simulate(self, name: str) -> List[str]:
        outcome = self._resolver.simulate([name])
        brings_spared = any(map(self._is_spared, outcome.installs))
        return outcome.failure or (["--slim leaves a part of it out"] if brings_spared else [])

    def _is_wanted(self, name: str) -> bool:
        is_part = package_names.parse_toolkit_series(name) == self._series
        return (is_part or package_names.is_profiler(name)) and not self._is_spared(name)

    def _is_spared(self, name: str) -> bool:
        return self._is_slim and not package_names.is_needed_to_build(name)
