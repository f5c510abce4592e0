"""Install into an environment, all or nothing."""

import contextlib
import os
import shutil
import time
from typing import Dict, Iterator, List, Optional

from ..base import distributions, files, layout
from ..base.problem import Problem
from ..base.system import Account
from ..installers import install_failure, installer_choice, matched_set, wheel_files
from ..installers.installer_choice import Installer
from ..installers.pip import Pip
from ..nvidia import cudnn_links
from ..state import journal
from ..state.journal_schema import CreatedEnvironment, InstallChanges
from ..toolchain import old_python
from . import (
    build_environment,
    edits,
    extra_packages,
    neighbours,
    venv_backup,
    venv_files,
    venv_state,
)
from .addon_install import AddonInstall
from .venv_backup import Backup
from .venv_options import Target

# Each holds a whole earlier torch.
_BACKUPS_KEPT = 3
_WITHOUT_A_JOURNAL = "0-00000000"


def create(installer: Installer, wanted: Target) -> str:
    path, run = wanted["path"], journal.get_current_run()
    had_folder = os.path.isdir(path)
    python = installer_choice.resolve_python(wanted["python"], isinstance(installer, Pip))
    if old_python.is_needed(python):
        python = old_python.ensure(python, wanted.get("conda_channel"))
    try:
        log = installer.create(python)
    except Problem:
        # It was absent or empty, and half an environment would be refused ever after.
        shutil.rmtree(path, ignore_errors=True)
        if had_folder:
            os.makedirs(path, exist_ok=True)
        raise
    if run:
        created: CreatedEnvironment = {
            "had_folder": had_folder,
            "digests": edits.hash_new_environment(path),
        }
        journal.open_environment_part(path, run).update(
            lambda content: content.update({"created": created})
        )
    return log


class AdditionsFailed(Problem):
    """The further packages failed, and the environment's first torch stays."""


def install(
    installer: Installer, wanted: Target, owner: Account, pypi_mirror: Optional[str] = None
) -> str:
    path = wanted["path"]
    killed = venv_backup.read_interrupted_run(path)
    if killed is not None:
        _remove_partial_packages(path, killed)
    state = venv_state.observe(path)
    drift = venv_state.find_drift(state, wanted)
    obtaining = wheel_files.obtain(extra_packages.find_missing_files(state, wanted), owner)
    failure = None
    with obtaining as from_files, _roll_back_on_failure(path, killed) as backup:
        provided = [line for name, line in from_files.items() if name not in wanted["packages"]]
        installer.hold(wanted.get("resolution", {}).get("pins", {}))
        log = _install(installer, wanted, drift, from_files, provided)
        _require_planned_set(wanted)
        # If the additions fail, a first torch stays. One that replaced another is rolled back.
        has_more = bool(drift.additions or drift.addons or wanted.get("addons", {}).get("sources"))
        keeps_torch = has_more and "torch" not in state["packages"]
        try:
            with backup.checkpoint() if keeps_torch else contextlib.ExitStack():
                if has_more:
                    addons = AddonInstall(installer, wanted, state, owner["home"], pypi_mirror)
                    specs = addons.install_all(drift.addons)
                    log += addons.log + _install_locked_sources(installer, wanted)
                    log += _add(installer, wanted, specs, provided)
                    _require_planned_set(wanted)
        except Problem as problem:
            if not keeps_torch:
                raise
            evidence = [*problem.evidence, f"torch itself is installed in {path}, and stays."]
            failure = AdditionsFailed(
                problem.code, problem.message, evidence, problem.hint, problem.log
            )
        cudnn_links.create(path)
        neighbours.create_links(path)
    if failure:
        raise failure
    if drift.additions:
        extra_packages.write_note(path, wanted["additions"])
    return log


def _install_locked_sources(installer: Installer, wanted: Target) -> str:
    """Install those of a lock's source archives that have turned out to be no add-ons."""
    if not (wanted.get("wheels") and wanted.get("addons", {}).get("sources")):
        return ""
    missing = venv_state.find_missing_wheels(venv_state.observe(wanted["path"]), wanted)
    wheels = {name: wanted["wheels"][name] for name in missing}
    return installer.install_exactly(wheels, wanted["index_url"], []) if wheels else ""


def _add(installer: Installer, wanted: Target, named: Dict[str, str], provided: List[str]) -> str:
    """Install the further packages, and then the folders whose requirements were among them.

    `named` has what to ask for in place of each add-on's spec. Those are installed by now.
    """
    resolution, constraints = wanted.get("resolution", {}), venv_files.list_constraints(wanted)
    installer.set_variables(build_environment.build_variables(wanted))
    folders = resolution.get("without_dependencies", [])
    last = [spec for spec in folders if spec not in named]
    asked = dict.fromkeys([*provided, *wanted["additions"], *named])
    specs = [named.get(spec, spec) for spec in asked if spec not in folders]
    if not (specs or last):
        return ""
    # Only as a requirement does torch hold its own CUDA libraries. pip would want its hash.
    if not (isinstance(installer, Pip) and any(" --hash" in spec for spec in specs)):
        specs += [pin for pin in constraints if "==" in pin]
    try:
        log = installer.add(specs, constraints, resolution)
    except Problem as problem:
        # What a URL or a source archive needs was not known when the pins were chosen.
        if not (resolution.get("pins") and install_failure.is_unsolvable(problem)):
            raise
        installer.hold({})
        log = installer.add(specs, constraints, resolution)
    if last:
        log += installer.add(last, constraints, resolution, with_dependencies=False)
    return log


def _require_planned_set(wanted: Target) -> None:
    differing = venv_state.find_drift(venv_state.observe(wanted["path"]), wanted).packages
    if differing:
        evidence = [f"{name} is {old}, not {new}." for name, (old, new) in differing.items()]
        raise Problem("wrong-build-installed", "the index gave another build", evidence)


def link_libraries(venv: str) -> None:
    """Make cuDNN's missing links as an install does, so that undo takes them back alike."""
    with _roll_back_on_failure(venv, None):
        cudnn_links.create(venv)
        neighbours.create_links(venv)


def _install(
    installer: Installer,
    wanted: Target,
    drift: venv_state.Drift,
    from_files: Dict[str, str],
    provided: List[str],
) -> str:
    """Install the matched set and the extras, and return the log.

    `from_files` has a requirement for each wheel file, and `provided` those outside the set. Each
    step gets the latter, or it would ask an index for a package that the user has brought.
    """
    replaced = [name for name, (_, new) in drift.packages.items() if new]
    log = ""
    if wanted.get("wheels"):
        built = wanted.get("addons", {}).get("sources", {})
        wheels = {name: wheel for name, wheel in wanted["wheels"].items() if name not in built}
        log += installer.install_exactly(wheels, wanted["index_url"], replaced)
    else:
        extras = wanted["extras"] if drift.is_cut_short else drift.extras
        if extras:
            log += installer.install(extras, provided=provided)
        if replaced or drift.is_cut_short:
            versions = sorted(wanted["packages"].items())
            pins = [from_files.get(name, f"{name}=={version}") for name, version in versions]
            caps, index = venv_files.list_caps(wanted), wanted["index_url"]
            log += matched_set.install(installer, pins, caps, index, replaced, provided)
    unmatched = [name for name in drift.packages if name not in replaced]
    if unmatched:
        log += installer.uninstall(unmatched)
    return log


@contextlib.contextmanager
def _roll_back_on_failure(venv: str, killed: Optional[str]) -> Iterator[Backup]:
    run = journal.get_current_run()
    backup = Backup(venv, run or _WITHOUT_A_JOURNAL)
    if not run:
        backup.part.discard()
    try:
        backup.create()
        yield backup
        changes = backup.find_changes()
        _save_replaced_edits(venv, backup, changes)
        edits.unshare(venv, changes["paths"])
    except BaseException:
        backup.restore(backup.find_changes()["paths"])
        if backup.part.read()["created"]:
            backup.finalize()
        else:
            backup.part.discard()
        if killed is None:
            venv_backup.unmark_installing(venv)
        raise
    backup.finalize(changes)
    # A killed run or the user's own uv may have linked others. Until now the backup shared all.
    with contextlib.suppress(OSError):
        edits.unshare(venv, venv_backup.scan_files(venv))
    venv_backup.unmark_installing(venv)
    if not run:
        backup.part.discard()
    _delete_old_backups(venv)


def _save_replaced_edits(venv: str, backup: Backup, changes: InstallChanges) -> None:
    """Keep a copy of each edited file that the install has replaced."""
    earlier = distributions.list_installed(backup.root)
    replaced = [earlier[name] for name in changes["packages"] if name in earlier]
    for path in set(edits.find(replaced)) & set(changes["paths"]):
        saved = f"{venv}/wslcuda/saved/edited-{time.strftime('%Y%m%d-%H%M%S')}/{path}"
        files.replace_with_copy(
            layout.to_extended_path(f"{backup.root}/{path}"), layout.to_extended_path(saved)
        )


def _remove_partial_packages(venv: str, run: str) -> None:
    """Remove what a killed run left half done. uv would take such a package for a whole one."""
    present = distributions.list_installed(venv)
    with contextlib.suppress(Problem):  # Without its journal, every package is looked at.
        backup = Backup(venv, run)
        if os.path.isdir(backup.root):
            backup.finalize()
            present = {
                name: present[name] for name in backup.find_changes()["packages"] if name in present
            }
    for package in present.values():
        if not package.is_complete():
            venv_backup.remove_files(venv, package.list_paths())
            shutil.rmtree(f"{venv}/{package.folder}", ignore_errors=True)


def _delete_old_backups(venv: str) -> None:
    runs = journal.list_runs(f"{venv}/{journal.ENVIRONMENT_ROOT}")
    kept = [backup for backup in (Backup(venv, run) for run in runs) if os.path.isdir(backup.root)]
    for backup in kept[:-_BACKUPS_KEPT]:
        with contextlib.suppress(Problem):
            if not backup.part.read()["created"]:  # That one holds next to nothing.
                shutil.rmtree(layout.to_extended_path(backup.root), ignore_errors=True)
