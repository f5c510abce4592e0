"""Find the packages that wslcuda has installed, and that nothing asks for any more."""

from typing import Dict, List, Optional, Set

from ..base import as_user, distributions, system
from ..base.distributions import Distribution
from ..state import ownership
from . import extra_packages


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
