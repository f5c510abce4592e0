"""Install into an environment, all or nothing."""

import contextlib
import os
import shutil
from typing import Iterator, List, Optional

from . import distributions, journal, venv_files, venv_stash, venv_state
from .problem import Json, Problem
from .uv import Uv
from .venv_stash import Stash

# Each holds a whole earlier torch.
_STASHES_KEPT = 3
_WITHOUT_A_JOURNAL = "0-00000000"


def create(uv: Uv, wanted: Json) -> str:
    path, run = wanted["path"], journal.current_run()
    had_folder = os.path.isdir(path)
    try:
        log = uv.create(wanted["python"])
    except Problem:
        # It was absent or empty, and half an environment would be refused ever after.
        shutil.rmtree(path, ignore_errors=True)
        if had_folder:
            os.makedirs(path, exist_ok=True)
        raise
    if run:
        created = {"had_folder": had_folder}
        journal.of_environment(path, run).update(lambda it: it.update(created=created))
    return log


def install(uv: Uv, wanted: Json) -> str:
    path = wanted["path"]
    killed = venv_stash.cut_short(path)
    if killed is not None:
        _clear_away_halves(path, killed)
    drift = venv_state.drift(venv_state.observe(path), wanted)
    with _all_or_nothing(path, killed):
        log = (
            _install_locked(uv, wanted, drift) if wanted["wheels"] else _install(uv, wanted, drift)
        )
        unmatched = [name for name, (_, new) in drift.packages.items() if not new]
        if unmatched:
            log += uv.uninstall(unmatched)
        left = venv_state.drift(venv_state.observe(path), wanted).packages
        if left:
            evidence = [f"{name} is {old}, not {new}." for name, (old, new) in left.items()]
            raise Problem("wrong-build-installed", "the index gave another build", evidence)
    return log


def _replaced(drift: venv_state.Drift) -> List[str]:
    return [name for name, (_, new) in drift.packages.items() if new]


def _install(uv: Uv, wanted: Json, drift: venv_state.Drift) -> str:
    # From PyPI and first: torch's index mirrors some of these, in stale versions.
    extras = wanted["extras"] if drift.is_cut_short else drift.extras
    log = uv.install(extras) if extras else ""
    if _replaced(drift) or drift.is_cut_short:
        log += uv.install(venv_files.constraints(wanted), wanted["index_url"], _replaced(drift))
    return log


def _install_locked(uv: Uv, wanted: Json, drift: venv_state.Drift) -> str:
    return uv.install_exactly(wanted["wheels"], wanted["index_url"], _replaced(drift))


@contextlib.contextmanager
def _all_or_nothing(venv: str, killed: Optional[str]) -> Iterator[None]:
    run = journal.current_run()
    stash = Stash(venv, run or _WITHOUT_A_JOURNAL)
    if not run:
        stash.part.discard()
    try:
        stash.take()
        yield
    except BaseException:
        stash.restore(stash.changes()["paths"])
        if stash.part.read()["created"]:
            stash.seal()
        else:
            stash.part.discard()
        if killed is None:
            venv_stash.unmark(venv)
        raise
    stash.seal()
    venv_stash.unmark(venv)
    if not run:
        stash.part.discard()
    _forget_old_stashes(venv)


def _clear_away_halves(venv: str, run: str) -> None:
    """uv would take a package that it had half installed or half removed for a whole one."""
    present = distributions.found_in(venv)
    with contextlib.suppress(Problem):  # Without its journal, every package is looked at.
        stash = Stash(venv, run)
        if os.path.isdir(stash.root):
            stash.seal()
            present = {
                name: present[name] for name in stash.changes()["packages"] if name in present
            }
    for each in present.values():
        if not each.is_whole():
            venv_stash.remove(venv, each.paths())
            shutil.rmtree(f"{venv}/{each.folder}", ignore_errors=True)


def _forget_old_stashes(venv: str) -> None:
    runs = journal.runs_in(f"{venv}/{journal.ENVIRONMENT_ROOT}")
    stashes = [each for each in (Stash(venv, run) for run in runs) if os.path.isdir(each.root)]
    for stash in stashes[:-_STASHES_KEPT]:
        with contextlib.suppress(Problem):
            if not stash.part.read()["created"]:  # That one holds next to nothing.
                shutil.rmtree(stash.root, ignore_errors=True)
