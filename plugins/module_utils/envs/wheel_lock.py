"""Resolve a stack's wheels to their hashes, and check those of a lock file against the indexes."""

import contextlib
from typing import Dict, Iterator, List, Optional, Tuple

from ..base import as_user, distributions, system
from ..base.problem import Problem
from ..base.typed import TypedDict
from ..installers import uv_download
from ..installers.installer_options import LockedWheel
from ..installers.uv import Uv
from . import extra_packages, venv_files
from .venv_options import DownloadOptions


class Resolution(TypedDict):
    wheels: Dict[str, LockedWheel]
    others: List[str]  # Installed, but no part of the stack.


def resolve(wanted: DownloadOptions, user: Optional[str]) -> Resolution:
    """Resolve the stack's wheels, keeping to the versions that are installed."""
    present, added = as_user.call(system.find_owner(user), _read_installed, wanted["path"])
    specs = list(map(extra_packages.strip_hashes, wanted["additions"]))
    named = {*map(extra_packages.parse_name, specs), *wanted["packages"]}
    specs += [f"{name}=={present[name]}" for name in added if name not in named]
    # A build would run a stranger's code before any consent, and maybe as root.
    may_build = not (wanted["additions"] or added)
    with _borrow_uv(wanted, user) as uv:
        extras = uv.compile(
            [*wanted["extras"], *specs],
            None,
            present,
            with_dependencies=not specs,
            may_build=may_build,
        )
        requirements = [*venv_files.list_constraints(wanted), *_format_pins(extras), *specs]
        wheels = uv.compile(requirements, wanted["index_url"], present, may_build=may_build)
    return {"wheels": wheels, "others": sorted(set(present) - set(wheels))}


def _read_installed(venv: str) -> Tuple[Dict[str, str], List[str]]:
    """Return each package's version, and the names that earlier runs added from an index."""
    installed = distributions.list_installed(venv)
    noted = {name for met_by in extra_packages.observe(venv).values() for name in met_by}
    added = [name for name in sorted(noted & set(installed)) if not installed[name].is_from_url()]
    return {name: package.version for name, package in installed.items()}, added


def require_obtainable(wanted: DownloadOptions, user: Optional[str], names: List[str]) -> None:
    """Refuse a lock if no index has one of the named wheels with a locked hash."""
    locked = {name: wanted["wheels"][name] for name in names}
    with _borrow_uv(wanted, user) as uv:
        try:
            offered = _resolve_offered(uv, locked, wanted)
        except Problem as problem:
            if problem.code != "no-solution":
                raise
            gone = [
                f"{name} {wheel['version']} is on no index."
                for name, wheel in locked.items()
                if not _is_offered(uv, {name: wheel}, wanted)
            ]
            message = "the lock file names wheels that can no longer be had"
            raise Problem("lock-expired", message, gone or problem.evidence) from None
    mismatches = [
        f"{name} {wheel['version']} has none of the locked hashes."
        for name, wheel in locked.items()
        if not set(wheel["sha256"]) & set(offered[name]["sha256"])
    ]
    if mismatches:
        hint = "If the mirror is right, the files have been replaced since: find out by whom."
        raise Problem("wrong-hash", "the index has other files than were locked", mismatches, hint)


def _format_pins(wheels: Dict[str, LockedWheel]) -> List[str]:
    return [f"{name}=={wheel['version']}" for name, wheel in wheels.items()]


def _resolve_offered(
    uv: Uv, locked: Dict[str, LockedWheel], wanted: DownloadOptions
) -> Dict[str, LockedWheel]:
    # Without dependencies uv reads no metadata, so it builds nothing.
    return uv.compile(_format_pins(locked), wanted["index_url"], {}, with_dependencies=False)


def _is_offered(uv: Uv, locked: Dict[str, LockedWheel], wanted: DownloadOptions) -> bool:
    with contextlib.suppress(Problem):
        return bool(_resolve_offered(uv, locked, wanted))
    return False


@contextlib.contextmanager
def _borrow_uv(wanted: DownloadOptions, user: Optional[str]) -> Iterator[Uv]:
    home = uv_download.find_trusted_home(system.find_owner(user))
    with uv_download.borrow(home, wanted["uv"], wanted["pypi_mirror"]) as program:
        yield Uv(program, wanted["path"], wanted, wanted["python_version"])
