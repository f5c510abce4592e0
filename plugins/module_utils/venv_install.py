"""Install into an environment, all or nothing."""

import contextlib
import os
import shutil
from typing import Dict, Iterator, Optional

from . import (
    additions,
    cudnn_links,
    distributions,
    installers,
    journal,
    layout,
    matched_set,
    venv_files,
    venv_stash,
    venv_state,
    wheel_files,
)
from .installers import Installer
from .pip import Pip
from .problem import Json, Problem
from .venv_stash import Stash

# Each holds a whole earlier torch.
_STASHES_KEPT = 3
_WITHOUT_A_JOURNAL = "0-00000000"


def create(installer: Installer, wanted: Json) -> str:
    path, run = wanted["path"], journal.current_run()
    had_folder = os.path.isdir(path)
    python = installers.python_for(wanted["python"], isinstance(installer, Pip))
    try:
        log = installer.create(python)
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


def install(installer: Installer, wanted: Json, owner: Json) -> str:
    path = wanted["path"]
    killed = venv_stash.cut_short(path)
    if killed is not None:
        _clear_away_halves(path, killed)
    state = venv_state.observe(path)
    drift, lacking = venv_state.drift(state, wanted), additions.lacking_files(state, wanted)
    with wheel_files.obtained(lacking, owner) as from_files, _all_or_nothing(path, killed):
        log = _install(installer, wanted, drift, from_files)
        unmatched = [name for name, (_, new) in drift.packages.items() if not new]
        if unmatched:
            log += installer.uninstall(unmatched)
        if drift.additions:
            others = [each for name, each in from_files.items() if name not in wanted["packages"]]
            log += installer.add([*others, *wanted["additions"]], venv_files.constraints(wanted))
        left = venv_state.drift(venv_state.observe(path), wanted).packages
        if left:
            evidence = [f"{name} is {old}, not {new}." for name, (old, new) in left.items()]
            raise Problem("wrong-build-installed", "the index gave another build", evidence)
        cudnn_links.make(path)
    if drift.additions:
        additions.note(path, wanted["additions"])
    return log


def link_libraries(venv: str) -> None:
    """Make cuDNN's missing links as an install does, so that undo takes them back alike."""
    with _all_or_nothing(venv, None):
        cudnn_links.make(venv)


def _install(
    installer: Installer, wanted: Json, drift: venv_state.Drift, from_files: Dict[str, str]
) -> str:
    replaced = [name for name, (_, new) in drift.packages.items() if new]
    if wanted["wheels"]:
        return installer.install_exactly(wanted["wheels"], wanted["index_url"], replaced)
    extras = wanted["extras"] if drift.is_cut_short else drift.extras
    log = installer.install(extras) if extras else ""
    if replaced or drift.is_cut_short:
        versions = sorted(wanted["packages"].items())
        pins = [from_files.get(name, f"{name}=={version}") for name, version in versions]
        caps = venv_files.caps(wanted)
        log += matched_set.install(installer, pins, caps, wanted["index_url"], replaced)
    return log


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
                shutil.rmtree(layout.extended(stash.root), ignore_errors=True)
