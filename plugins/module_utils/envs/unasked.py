"""Tell which installed packages ask for another, and which of ours nothing asks for any more."""

from typing import Dict, List, Optional, Set

from ..base import as_user, distributions, system
from ..base.distributions import Distribution
from ..base.typed import TypedDict
from ..state import ownership
from . import extra_packages


class Package(TypedDict):
    askers: List[List[str]]  # Each a package with its version, and its requirement.
    is_ours: bool


def describe(venv: str, name: str, user: Optional[str]) -> Package:
    def look() -> Package:
        present = distributions.list_installed(venv)
        askers = [
            [f"{other} {package.version}", line]
            for other, package in present.items()
            for line in package.read_requirement_lines()
            if distributions.parse_name(line) == name
        ]
        is_theirs = select_theirs(venv, {name} & set(present), present)
        return {"askers": askers, "is_ours": not is_theirs}

    return as_user.call(system.find_owner(user), look)


def observe(venv: str, specs: List[str], user: Optional[str]) -> List[str]:
    return as_user.call(system.find_owner(user), find, venv, specs)


def find(venv: str, specs: List[str]) -> List[str]:
    """`specs` is all that is asked for. What the user has installed stays, with what it needs."""
    present = distributions.list_installed(venv)
    asked = {*map(distributions.parse_name, specs), *extra_packages.list_names(venv, specs)}
    others = set(present) - _add_needs(asked, present)
    return sorted(set(present) - _add_needs(asked | select_theirs(venv, others, present), present))


def select_theirs(venv: str, names: Set[str], present: Dict[str, Distribution]) -> Set[str]:
    """Return those that the manifest does not prove to be wslcuda's."""
    records = {present[name].folder + "/RECORD": name for name in names}
    unproven = ownership.select_unproven(venv, records, with_wheels=False) if records else []
    return {records[path] for path in unproven}


def _add_needs(names: Set[str], present: Dict[str, Distribution]) -> Set[str]:
    # No resolver has said which extras a folder or a URL brings.
    from_urls = (present[name] for name in names & set(present) if present[name].is_from_url())
    roots = names.union(*(package.list_requirements(with_extras=True) for package in from_urls))
    return roots | distributions.find_dependencies(roots, present)
