"""Resolve a stack's wheels to their hashes, and hold a lock file's against the indexes."""

import contextlib
import os
from typing import Dict, Iterator, List, Optional, Tuple

from ..base import as_user, distributions, system
from ..base.problem import Json, Problem
from ..installers import uv_download
from ..installers.uv import Uv
from . import extra_packages, venv_files


def resolve(wanted: Json, user: Optional[str]) -> Json:
    """The `wheels` of the stack, in the versions that are installed, and the `others` there."""
    present, added = as_user.call(system.find_owner(user), _read_installed, wanted["path"])
    with _borrow_uv({**wanted, "additions": [*wanted["additions"], *added]}, user) as uv:
        more = list(map(extra_packages.strip_hashes, wanted["additions"]))
        named = {*map(extra_packages.parse_name, more), *wanted["packages"]}
        more += [f"{name}=={present[name]}" for name in added if name not in named]
        extras = uv.compile([*wanted["extras"], *more], None, present, with_dependencies=not more)
        pins = [f"{name}=={each['version']}" for name, each in extras.items()]
        wheels = uv.compile(
            [*venv_files.list_constraints(wanted), *pins, *more], wanted["index_url"], present
        )
    return {"wheels": wheels, "others": sorted(set(present) - set(wheels))}


def _read_installed(venv: str) -> Tuple[Dict[str, str], List[str]]:
    """Return each package's version, and the names that earlier runs added from an index."""
    found = distributions.list_installed(venv)
    noted = {name for met_by in extra_packages.observe(venv).values() for name in met_by}
    added = [name for name in sorted(noted & set(found)) if not found[name].is_from_url()]
    return {name: each.version for name, each in found.items()}, added


def require_obtainable(wanted: Json, user: Optional[str], names: List[str]) -> None:
    locked: Dict[str, Json] = {name: wanted["wheels"][name] for name in names}
    with _borrow_uv(wanted, user) as uv:
        try:
            offered = _resolve_offered(uv, locked, wanted["index_url"])
        except Problem as problem:
            if problem.code != "no-solution":
                raise
            gone = [
                f"{name} {each['version']} is on no index."
                for name, each in locked.items()
                if not _is_offered(uv, {name: each}, wanted["index_url"])
            ]
            message = "the lock file names wheels that can no longer be had"
            raise Problem("lock-expired", message, gone or problem.evidence) from None
    other = [
        f"{name} {each['version']} has none of the locked hashes."
        for name, each in locked.items()
        if not set(each["sha256"]) & set(offered[name]["sha256"])
    ]
    if other:
        hint = "If the mirror is right, the files have been replaced since: find out by whom."
        raise Problem("wrong-hash", "the index has other files than were locked", other, hint)


def _resolve_offered(uv: Uv, locked: Dict[str, Json], index: Optional[str]) -> Dict[str, Json]:
    pins = [f"{name}=={each['version']}" for name, each in locked.items()]
    return uv.compile(pins, index, {}, with_dependencies=False)


def _is_offered(uv: Uv, locked: Dict[str, Json], index: Optional[str]) -> bool:
    with contextlib.suppress(Problem):
        return bool(_resolve_offered(uv, locked, index))
    return False


@contextlib.contextmanager
def _borrow_uv(wanted: Json, user: Optional[str]) -> Iterator[Uv]:
    owner = system.find_owner(user)
    # Root does not run a uv from the user's home.
    home = owner["home"] if owner["is_caller"] else os.path.expanduser("~root")
    with uv_download.borrow(home, wanted["uv"], wanted["pypi_mirror"]) as program:
        yield Uv(program, wanted)
