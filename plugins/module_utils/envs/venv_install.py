"""Install into an environment, all or nothing."""

import contextlib
import os
import shutil
import time
from typing import Dict, Iterator, List, Optional

from ..base import distributions, files, layout
from ..base.problem import Json, Problem
from ..installers import installer_choice, matched_set, wheel_files
from ..installers.installer_choice import Installer
from ..installers.pip import Pip
from ..nvidia import cudnn_links
from ..state import journal
from . import edits, extra_packages, venv_backup, venv_files, venv_state
from .venv_backup import Backup

# Each holds a whole earlier torch.
_BACKUPS_KEPT = 3
_WITHOUT_A_JOURNAL = "0-00000000"


def create(installer: Installer, wanted: Json) -> str:
    path, run = wanted["path"], journal.get_current_run()
    had_folder = os.path.isdir(path)
    python = installer_choice.resolve_python(wanted["python"], isinstance(installer, Pip))
    try:
        log = installer.create(python)
    except Problem:
        # It was absent or empty, and half an environment would be refused ever after.
        shutil.rmtree(path, ignore_errors=True)
        if had_folder:
            os.makedirs(path, exist_ok=True)
        raise
    if run:
        created = {"had_folder": had_folder, "digests": edits.hash_new_environment(path)}
        journal.open_environment_part(path, run).update(lambda it: it.update(created=created))
    return log


class AdditionsFailed(Problem):
    """The further packages failed, and the environment's first torch stays."""


def install(installer: Installer, wanted: Json, owner: Json) -> str:
    path = wanted["path"]
    killed = venv_backup.read_interrupted_run(path)
    if killed is not None:
        _remove_partial_packages(path, killed)
    state = venv_state.observe(path)
    drift, lacking = (
        venv_state.find_drift(state, wanted),
        extra_packages.find_missing_files(state, wanted),
    )
    failure = None
    with wheel_files.obtain(lacking, owner) as from_files, _roll_back_on_failure(
        path, killed
    ) as stash:
        others = [each for name, each in from_files.items() if name not in wanted["packages"]]
        log = _install(installer, wanted, drift, from_files)
        _require_planned_set(wanted)
        # An earlier torch is better back, with all that goes with it.
        keeps_torch = bool(drift.additions) and "torch" not in state["packages"]
        try:
            with stash.checkpoint() if keeps_torch else contextlib.ExitStack():
                if drift.additions:
                    specs = [*others, *wanted["additions"]]
                    log += installer.add(specs, venv_files.list_constraints(wanted))
                    _require_planned_set(wanted)
        except Problem as problem:
            if not keeps_torch:
                raise
            evidence = [*problem.evidence, f"torch itself is installed in {path}, and stays."]
            failure = AdditionsFailed(
                problem.code, problem.message, evidence, problem.hint, problem.log
            )
        cudnn_links.create(path)
    if failure:
        raise failure
    if drift.additions:
        extra_packages.write_note(path, wanted["additions"])
    return log


def _require_planned_set(wanted: Json) -> None:
    left = venv_state.find_drift(venv_state.observe(wanted["path"]), wanted).packages
    if left:
        evidence = [f"{name} is {old}, not {new}." for name, (old, new) in left.items()]
        raise Problem("wrong-build-installed", "the index gave another build", evidence)


def link_libraries(venv: str) -> None:
    """Make cuDNN's missing links as an install does, so that undo takes them back alike."""
    with _roll_back_on_failure(venv, None):
        cudnn_links.create(venv)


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
        caps = venv_files.list_caps(wanted)
        log += matched_set.install(installer, pins, caps, wanted["index_url"], replaced, others)
    return log


@contextlib.contextmanager
def _roll_back_on_failure(venv: str, killed: Optional[str]) -> Iterator[Backup]:
    run = journal.get_current_run()
    stash = Backup(venv, run or _WITHOUT_A_JOURNAL)
    if not run:
        stash.part.discard()
    try:
        stash.create()
        yield stash
        _guard_edits(venv, stash)
    except BaseException:
        stash.restore(stash.find_changes()["paths"])
        if stash.part.read()["created"]:
            stash.finalize()
        else:
            stash.part.discard()
        if killed is None:
            venv_backup.unmark_installing(venv)
        raise
    stash.finalize()
    # What a killed run or the user's own uv has linked. Until now the stash shared every file.
    with contextlib.suppress(OSError):
        edits.unshare(venv, venv_backup.scan_files(venv))
    venv_backup.unmark_installing(venv)
    if not run:
        stash.part.discard()
    _delete_old_backups(venv)


def _guard_edits(venv: str, stash: Backup) -> None:
    """Save the edits that the install has replaced, and keep later ones from spreading."""
    changes, earlier = stash.find_changes(), distributions.list_installed(stash.root)
    replaced = [earlier[name] for name in changes["packages"] if name in earlier]
    for path in set(edits.find(replaced)) & set(changes["paths"]):
        saved = f"{venv}/wslcuda/saved/edited-{time.strftime('%Y%m%d-%H%M%S')}/{path}"
        files.replace_with_copy(
            layout.to_extended_path(f"{stash.root}/{path}"), layout.to_extended_path(saved)
        )
    edits.unshare(venv, changes["paths"])


def _remove_partial_packages(venv: str, run: str) -> None:
    """uv would take a package that it had half installed or half removed for a whole one."""
    present = distributions.list_installed(venv)
    with contextlib.suppress(Problem):  # Without its journal, every package is looked at.
        stash = Backup(venv, run)
        if os.path.isdir(stash.root):
            stash.finalize()
            present = {
                name: present[name] for name in stash.find_changes()["packages"] if name in present
            }
    for each in present.values():
        if not each.is_complete():
            venv_backup.remove_files(venv, each.list_paths())
            shutil.rmtree(f"{venv}/{each.folder}", ignore_errors=True)


def _delete_old_backups(venv: str) -> None:
    runs = journal.list_runs(f"{venv}/{journal.ENVIRONMENT_ROOT}")
    stashes = [each for each in (Backup(venv, run) for run in runs) if os.path.isdir(each.root)]
    for stash in stashes[:-_BACKUPS_KEPT]:
        with contextlib.suppress(Problem):
            if not stash.part.read()["created"]:  # That one holds next to nothing.
                shutil.rmtree(layout.to_extended_path(stash.root), ignore_errors=True)
