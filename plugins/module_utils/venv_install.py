"""Install into an environment, all or nothing."""

import contextlib
import os
import shutil
import time
from typing import Dict, Iterator, List, Optional

from . import (
    additions,
    cudnn_links,
    distributions,
    edits,
    files,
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
        created = {"had_folder": had_folder, "digests": edits.note_fresh(path)}
        journal.of_environment(path, run).update(lambda it: it.update(created=created))
    return log


class AdditionsFailed(Problem):
    """The further packages failed, and the environment's first torch stays."""


def install(installer: Installer, wanted: Json, owner: Json) -> str:
    path = wanted["path"]
    killed = venv_stash.cut_short(path)
    if killed is not None:
        _clear_away_halves(path, killed)
    state = venv_state.observe(path)
    drift, lacking = venv_state.drift(state, wanted), additions.lacking_files(state, wanted)
    failure = None
    with wheel_files.obtained(lacking, owner) as from_files, _all_or_nothing(path, killed) as stash:
        others = [each for name, each in from_files.items() if name not in wanted["packages"]]
        log = _install(installer, wanted, drift, from_files)
        _require_planned_set(wanted)
        # An earlier torch is better back, with all that goes with it.
        keeps_torch = bool(drift.additions) and "torch" not in state["packages"]
        try:
            with stash.checkpoint() if keeps_torch else contextlib.ExitStack():
                if drift.additions:
                    specs = [*others, *wanted["additions"]]
                    log += installer.add(specs, venv_files.constraints(wanted))
                    _require_planned_set(wanted)
        except Problem as problem:
            if not keeps_torch:
                raise
            evidence = [*problem.evidence, f"torch itself is installed in {path}, and stays."]
            failure = AdditionsFailed(
                problem.code, problem.message, evidence, problem.hint, problem.log
            )
        cudnn_links.make(path)
    if failure:
        raise failure
    if drift.additions:
        additions.note(path, wanted["additions"])
    return log


def _require_planned_set(wanted: Json) -> None:
    left = venv_state.drift(venv_state.observe(wanted["path"]), wanted).packages
    if left:
        evidence = [f"{name} is {old}, not {new}." for name, (old, new) in left.items()]
        raise Problem("wrong-build-installed", "the index gave another build", evidence)


def link_libraries(venv: str) -> None:
    """Make cuDNN's missing links as an install does, so that undo takes them back alike."""
    with _all_or_nothing(venv, None):
        cudnn_links.make(venv)


def _install(
    installer: Installer, wanted: Json, drift: venv_state.Drift, from_files: Dict[str, str]
) -> str:
    replaced = [name for name, (_, new) in drift.packages.items() if new]
    unmatched = [name for name in drift.packages if name not in replaced]
    if wanted["wheels"]:
        log = installer.install_exactly(wanted["wheels"], wanted["index_url"], replaced)
    else:
        log = _install_set(installer, wanted, drift, from_files, replaced)
    return log + (installer.uninstall(unmatched) if unmatched else "")


def _install_set(
    installer: Installer,
    wanted: Json,
    drift: venv_state.Drift,
    from_files: Dict[str, str],
    replaced: List[str],
) -> str:
    # Each turn gets them, or it would ask an index for a package that the user has brought.
    others = [each for name, each in from_files.items() if name not in wanted["packages"]]
    extras = wanted["extras"] if drift.is_cut_short else drift.extras
    log = installer.install(extras, provided=others) if extras else ""
    if replaced or drift.is_cut_short:
        versions = sorted(wanted["packages"].items())
        pins = [from_files.get(name, f"{name}=={version}") for name, version in versions]
        caps = venv_files.caps(wanted)
        log += matched_set.install(installer, pins, caps, wanted["index_url"], replaced, others)
    return log


@contextlib.contextmanager
def _all_or_nothing(venv: str, killed: Optional[str]) -> Iterator[Stash]:
    run = journal.current_run()
    stash = Stash(venv, run or _WITHOUT_A_JOURNAL)
    if not run:
        stash.part.discard()
    try:
        stash.take()
        yield stash
        _guard_edits(venv, stash)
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
    # What a killed run or the user's own uv has linked. Until now the stash shared every file.
    with contextlib.suppress(OSError):
        edits.unshare(venv, venv_stash.tree(venv))
    venv_stash.unmark(venv)
    if not run:
        stash.part.discard()
    _forget_old_stashes(venv)


def _guard_edits(venv: str, stash: Stash) -> None:
    """Save the edits that the install has replaced, and keep later ones from spreading."""
    changes, earlier = stash.changes(), distributions.found_in(stash.root)
    replaced = [earlier[name] for name in changes["packages"] if name in earlier]
    for path in set(edits.find(replaced)) & set(changes["paths"]):
        saved = f"{venv}/wslcuda/saved/edited-{time.strftime('%Y%m%d-%H%M%S')}/{path}"
        files.replace_with_copy(layout.extended(f"{stash.root}/{path}"), layout.extended(saved))
    edits.unshare(venv, changes["paths"])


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
