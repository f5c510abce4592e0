"""Decide which of a run's changes to packages apt can undo without harm to anything else."""

import re
from typing import Dict, List, Sequence, Set, Tuple

from ..apt import dpkg, system_journal
from ..apt.apt_get import Apt, InstallSize
from ..base import background
from ..base.problem import Problem
from ..state.journal_schema import PackageEntry

_NAMED_BY_US = re.compile(
    r"cuda|cudnn|nvidia|nsight|nvlsm|-\d+-\d$|^g\+\+-\d+$|^linux-headers|^(gdal-bin|pkg-config)$"
    r"|^(libfreetype|libgdal|libjpeg|python3[\d.]*|zlib1g)-dev$"
)


class PackageUndo(InstallSize):
    remove: List[str]
    install: List[str]
    warnings: List[str]


def find_changes(noted: Dict[str, PackageEntry]) -> Tuple[List[str], Dict[str, str]]:
    """Return what the run added, and the versions to go back to, less what has changed since."""
    now = dpkg.read_versions_on_disk()
    added = [name for name, entry in noted.items() if not entry["was"] and now.get(name)]
    earlier = {
        name: entry["was"]
        for name, entry in noted.items()
        if entry["was"] and entry["was"] != now.get(name) == entry["becomes"]
    }
    return sorted(added), earlier


def find_claimed(noted: Dict[str, PackageEntry]) -> Set[str]:
    """Return the packages that the run left as automatic, and that are manual now."""
    automatic, now = system_journal.read_automatic(), dpkg.read_versions_on_disk()
    # A run that was killed may have written no marks at all.
    wrote_marks = any(name in automatic for name in noted if not noted[name]["was"])

    def was_left_auto(name: str) -> bool:
        """Guess for an older journal, which does not say: a run names only a few kinds."""
        guess = wrote_marks and not noted[name]["was"] and not _NAMED_BY_US.search(name)
        return bool(noted[name].get("left_auto", guess))

    return {
        name for name in noted if now.get(name) and name not in automatic and was_left_auto(name)
    }


def simulate(apt: Apt, noted: Dict[str, PackageEntry]) -> PackageUndo:
    """Return the packages to remove and to install, with a warning about those that stay."""
    added, earlier = find_changes(noted)
    claimed = find_claimed(noted)
    added = [name for name in added if name not in claimed]
    obtainable = _find_obtainable(apt, earlier, noted)
    apt = apt.pin_versions(obtainable, may_downgrade=True)

    def is_feasible(names: Sequence[str], removals: Sequence[str]) -> bool:
        outcome = apt.simulate(names, removals, may_downgrade=True)
        return not outcome.failure and set(outcome.removals) <= set(removals)

    remove, install = added, sorted(obtainable)
    if not is_feasible(install, remove):
        remove = added if is_feasible([], added) else _find_unneeded(apt, added)
        if not is_feasible([], remove):
            failure = apt.simulate([], remove).failure
            raise Problem("apt-cannot-remove", "apt cannot remove what that run added", failure)
    if not is_feasible(install, remove):
        verdicts = background.map_in_threads(lambda name: is_feasible([name], remove), install)
        install = [name for name, is_fine in zip(install, verdicts) if is_fine]
        install = install if is_feasible(install, remove) else []
    outcomes = (
        (
            [f"{name} {version}" for name, version in earlier.items() if name not in obtainable],
            "These cannot be restored, because no source offers them",
        ),
        (
            set(obtainable) - set(install),
            "These cannot be restored, because apt cannot meet their needs",
        ),
        (
            [
                f"{name} (was {earlier[name]})"
                for name in install
                if obtainable[name] != earlier[name]
            ],
            "These come back in the version that a source offers now",
        ),
        (
            [name for name in claimed if not noted[name]["was"]],
            "These stay, because they have been installed by name since",
        ),
        (set(added) - set(remove), "These stay, being on hold or needed by other packages"),
    )
    warnings = [f"{text}: {', '.join(sorted(names))}." for names, text in outcomes if names]
    installs = apt.simulate(install, remove, may_downgrade=True).installs
    return {"remove": remove, "install": install, "warnings": warnings, **apt.measure(installs)}


def _find_obtainable(
    apt: Apt, earlier: Dict[str, str], noted: Dict[str, PackageEntry]
) -> Dict[str, str]:
    offered = apt.list_versions(list(earlier))
    exact = {name: version for name, version in earlier.items() if version in offered.get(name, [])}
    # A package that was removed is better back in another version than not at all.
    others = {
        name: offered[name][0]
        for name in earlier
        if name not in exact and name in offered and not noted[name]["becomes"]
    }
    return {**exact, **others}


def _find_unneeded(apt: Apt, added: Sequence[str]) -> List[str]:
    """Return what autoremove would take, if only these had been installed automatically."""
    native = dpkg.read_architecture()
    stanzas = (
        f"Package: {name}\nArchitecture: {arch or native}\nAuto-Installed: 1\n\n"
        for name, _, arch in (package.partition(":") for package in added)
    )
    return sorted(
        set(re.findall(r"(?m)^Remv (\S+)", apt.simulate_autoremove("".join(stanzas)))) & set(added)
    )
