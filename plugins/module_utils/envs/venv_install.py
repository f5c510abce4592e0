"""Install into an environment, all or nothing."""

import contextlib
import os
import re
import shutil
import time
from typing import Dict, Iterator, List, Optional, Set

from ..addons import addon_notes
from ..base import background, distributions, files, layout
from ..base.problem import Problem
from ..base.system import Account
from ..installers import git_dates, install_failure, installer_choice, matched_set, wheel_files
from ..installers.installer_choice import Installer
from ..installers.installer_options import Sources
from ..installers.pip import Pip
from ..nvidia import cudnn_links
from ..state import backups, journal, ownership
from ..state.journal_schema import CreatedEnvironment
from ..toolchain import old_python
from . import (
    activation,
    bound_packages,
    bytecode,
    damage,
    extra_packages,
    image,
    layer,
    leftovers,
    neighbours,
    venv_backup,
    venv_files,
    venv_state,
)
from .addon_install import AddonInstall
from .states import Damage
from .venv_backup import Backup
from .venv_options import Target

# Each holds a whole earlier torch.
_BACKUPS_KEPT = 3
_WITHOUT_A_JOURNAL = "0-00000000"


def create(installer: Installer, wanted: Target) -> str:
    """Create the environment. Its folder is absent, empty, or has what `remove` has kept."""
    path, run = wanted["path"], journal.get_current_run()
    had_folder, kept = os.path.isdir(path), set(ownership.walk(path))
    python = installer_choice.resolve_python(wanted["python"], isinstance(installer, Pip))
    if old_python.is_needed(python):
        python = old_python.ensure(python, wanted.get("conda_channel"))
    try:
        with _saving_overwritten(path, kept) as overwritten:
            log = installer.create(python)
    except Problem:
        # Half an environment would be refused ever after.
        ownership.delete(path, set(ownership.walk(path)) - kept)
        if not had_folder:
            shutil.rmtree(path, ignore_errors=True)
        raise
    ownership.add(path, (set(ownership.walk(path)) - kept) | set(overwritten))
    leftovers.forget(path)
    if run:
        created: CreatedEnvironment = {"had_folder": had_folder}
        journal.open_environment_part(path, run).update(
            lambda content: content.update({"created": created})
        )
    return log


@contextlib.contextmanager
def _saving_overwritten(venv: str, kept: Set[str]) -> Iterator[Dict[str, str]]:
    """Yield what will hold the copy of each kept file that a new environment has written over."""
    folder = f"{ownership.SAVED}/edited-{time.strftime('%Y%m%d-%H%M%S')}"
    scaffolding = (
        r"(bin/|Scripts/|.*/_virtualenv\.)[^/]*|pyvenv\.cfg|\.gitignore|CACHEDIR\.TAG|lib64"
    )
    copies = {
        path: f"{folder}/{path}"
        for path in kept
        if re.fullmatch(scaffolding, path) and backups.read_state(f"{venv}/{path}") != "folder"
    }
    for path, copy in copies.items():
        os.makedirs(os.path.dirname(f"{venv}/{copy}"), exist_ok=True)
        shutil.copy2(f"{venv}/{path}", f"{venv}/{copy}", follow_symlinks=False)
    try:
        yield copies
    finally:
        for path, copy in list(copies.items()):
            if backups.read_state(f"{venv}/{path}") == backups.read_state(f"{venv}/{copy}"):
                ownership.delete(venv, [copies.pop(path)])
        kept.update(copies.values())


class AdditionsFailed(Problem):
    """The further packages failed, and the environment's first torch stays."""


def install(
    installer: Installer, wanted: Target, owner: Account, pypi_mirror: Optional[str], found: Damage
) -> str:
    path = wanted["path"]
    killed = venv_backup.read_interrupted_run(path)
    if killed is not None:
        _remove_partial_packages(path, killed)
    failure = None
    with contextlib.ExitStack() as stack:
        backup = stack.enter_context(_roll_back_on_failure(path, killed))
        before = venv_state.observe(path)
        had_torch, changes_layer = (
            "torch" in before["packages"],
            not layer.is_current(before, wanted["layered_on"]),
        )
        if changes_layer:
            layer.write(path, before["python"], wanted.get("image"), wanted["packages"])
        versions = stack.enter_context(_without_damaged(installer, backup, found))
        state = venv_state.observe(path)
        state["is_cut_short"] = killed is not None  # The marker that is there now is this run's.
        drift = venv_state.find_drift({**state, "damage": found}, wanted)
        if found["broken"]:  # The installers find what is missing, once they are asked for all.
            drift = drift._replace(is_cut_short=True, additions=wanted["additions"])
        # What they need may have been the image's.
        drift = drift._replace(additions=wanted["additions"] if changes_layer else drift.additions)
        missing = extra_packages.find_missing_files(state, wanted)
        from_files = stack.enter_context(wheel_files.obtain(missing, owner))
        provided = [line for name, line in from_files.items() if name not in wanted["packages"]]
        is_only_repair = not (drift.packages.keys() - versions.keys() or drift.addons)
        pins = wanted.get("resolution", {}).get("pins") or (versions if is_only_repair else {})
        installer.hold(pins)
        changing = [*drift.packages, *extra_packages.list_unmet_specs(state, wanted["additions"])]
        # First, so that what a new URL turns out to need comes back.
        log = installer.uninstall(drift.unasked) if drift.unasked else ""
        log += bound_packages.install(installer, wanted, state, changing, are_built=False)
        is_early = not had_torch and _may_come_early(installer, wanted, drift)
        if is_early:
            log += _install_code_first(installer, wanted, state["python"], owner["home"])
        else:
            stack.callback(bytecode.restore, path, owner["home"])
            log += _install(installer, wanted, drift, from_files, provided)
        _require_planned_set(wanted)
        # If the additions fail, a first torch stays. One that replaced another is rolled back.
        has_more = bool(drift.additions or drift.addons or wanted.get("addons", {}).get("sources"))
        keeps_torch = has_more and not had_torch
        try:
            is_all_there = is_early and not wanted["resolution"].get("without_dependencies")
            with (
                backup.checkpoint() if keeps_torch and not is_all_there else contextlib.ExitStack()
            ):
                if has_more:
                    addons = AddonInstall(installer, wanted, state, owner["home"], pypi_mirror)
                    specs = addons.install_all(drift.addons)
                    log += addons.log + _install_locked_sources(installer, wanted)
                    installer.set_variables(activation.build_compiler_variables(wanted))
                    log += bound_packages.install(installer, wanted, state, changing, True)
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
        ownership.add(path, [extra_packages.NOTE])
    return log


def _may_come_early(installer: Installer, wanted: Target, drift: venv_state.Drift) -> bool:
    """Tell whether every package is a wheel whose version alone says which file is meant."""
    resolution = wanted.get("resolution", {})
    plain = {"pins", "note", "as_of", "undated", "without_dependencies", "constraints"}
    is_special = (
        wanted["files"] or wanted.get("wheels") or wanted.get("addons") or wanted.get("image")
    )
    is_usual = (
        resolution.get("pins")
        and {key for key, value in resolution.items() if value} <= plain
        and not drift.is_cut_short
    )
    return bool(is_usual and not is_special) and not isinstance(installer, Pip)


def _install_code_first(installer: Installer, wanted: Target, python: str, home: str) -> str:
    """Install all but torch's libraries, and copy and compile that while those download."""
    path, pins, index = wanted["path"], wanted["resolution"]["pins"], wanted["index_url"]
    matched = [f"{name}=={version}" for name, version in sorted(wanted["packages"].items())]
    specs = [f"{name}=={version}" for name, version in pins.items() if not image.is_library(name)]
    log = installer.add([*specs, *([] if index else matched)], [], {}, with_dependencies=False)
    log += installer.install_from(index, matched) if index else ""
    copied = background.start(damage.unshare, path, venv_backup.scan_files(path))
    try:
        with bytecode.compiling(path, python, home):
            return log + matched_set.install(
                installer, matched, venv_files.list_caps(wanted), index
            )
    finally:
        copied()


@contextlib.contextmanager
def _without_damaged(
    installer: Installer, backup: Backup, found: Damage
) -> Iterator[Dict[str, str]]:
    """Take the damaged packages out for the block to install again, and yield their versions.

    Their edits come back afterwards, and so does a package that nothing has asked for.
    """
    venv, addons = backup.venv, addon_notes.read_all(backup.venv)
    before = distributions.list_installed(venv)
    names = [name for name in found["broken"] if name in before and name not in addons]
    for name in names:
        paths = (f"{venv}/{path}" for path in found["broken"][name])
        # The backup has one link. A further one is that of uv's cache, which is damaged too.
        if any(os.path.isfile(path) and os.stat(path).st_nlink > 2 for path in paths):
            installer.forget(name)
        venv_backup.remove_files(venv, before[name].list_paths())
    yield {name: before[name].version for name in names}
    after = distributions.list_installed(venv)
    for name in names:
        if name not in after:
            backup.restore(before[name]._replace(root=backup.root).list_paths())
        elif after[name].version == before[name].version:
            backup.restore(found["edited"].get(name, []))


def _install_locked_sources(installer: Installer, wanted: Target) -> str:
    """Install those of a lock's source archives that have turned out to be no add-ons."""
    if not (wanted.get("wheels") and wanted.get("addons", {}).get("sources")):
        return ""
    missing = venv_state.find_missing_wheels(venv_state.observe(wanted["path"]), wanted)
    wheels = {name: wanted["wheels"][name] for name in missing}
    return (
        installer.install_exactly(wheels, wanted["index_url"], [], _list_all_indexes(wanted))
        if wheels
        else ""
    )


def _list_all_indexes(wanted: Target) -> Sources:
    resolution = wanted.get("resolution", {})
    urls = [*resolution.get("origins", {}).values(), *resolution.get("indexes", [])]
    sources: Sources = resolution
    return {**sources, "indexes": list(dict.fromkeys(urls))}


def _add(installer: Installer, wanted: Target, named: Dict[str, str], provided: List[str]) -> str:
    """Install the further packages, and then the folders whose requirements were among them.

    `named` has what to ask for in place of each add-on's spec. Those are installed by now.
    """
    resolution, constraints = wanted.get("resolution", {}), venv_files.list_constraints(wanted)
    hashed = resolution.get("hashed", {})
    folders = resolution.get("without_dependencies", [])
    last = [spec for spec in folders if spec not in named]
    asked = dict.fromkeys([*provided, *wanted["additions"], *named])
    specs = [named.get(spec, spec) for spec in asked if spec not in folders]
    if not (specs or last):
        return ""
    # Those have been checked, and to pip one hash would call for all.
    specs = [
        extra_packages.strip_hashes(spec) if distributions.parse_name(spec) in hashed else spec
        for spec in specs
    ]
    specs = [git_dates.hold(spec, resolution.get("as_of")) for spec in specs]
    # Only as a requirement does torch hold its own CUDA libraries. pip would want its hash.
    if not (isinstance(installer, Pip) and any(" --hash" in spec for spec in specs)):
        specs += [pin for pin in constraints if "==" in pin]
    constraints += resolution.get("constraints", [])
    sources = _allow_building(resolution, specs)
    try:
        log = installer.add(specs, constraints, sources)
    except Problem as problem:
        # What a URL or a source archive needs was not known when the pins were chosen.
        if not (resolution.get("pins") and install_failure.is_unsolvable(problem)):
            raise
        bound = bound_packages.list_specs(wanted)
        installer.hold({name: pin for name, pin in resolution["pins"].items() if name in bound})
        log = installer.add(specs, constraints, sources)
    if last:
        log += installer.add(last, constraints, {**sources, "only_binary": []}, False)
    return log


def _allow_building(sources: Sources, specs: List[str]) -> Sources:
    """Exempt what a URL names from --only-binary, as pip does."""
    urls = (spec for spec in specs if "://" in spec and ".whl" not in spec)
    names = list(filter(None, map(distributions.parse_name, urls)))
    is_needed = names and sources.get("only_binary")
    return (
        {**sources, "no_binary": [*sources.get("no_binary", []), *names]} if is_needed else sources
    )


def _require_planned_set(wanted: Target) -> None:
    differing = venv_state.find_drift(venv_state.observe(wanted["path"]), wanted).packages
    unplanned = [name for name, (_, planned) in differing.items() if planned is None]
    if unplanned:  # A folder or URL is read only after the plan.
        message = f"the other packages need {', '.join(unplanned)}, which the plan left out"
        hint = f"Add --packages {','.join([*wanted['packages'], *unplanned])}"
        raise Problem("wrong-build-installed", message, hint=hint)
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
        log += installer.install_exactly(
            wheels, wanted["index_url"], replaced, _list_all_indexes(wanted)
        )
    else:
        extras = wanted["extras"] if drift.is_cut_short else drift.extras
        if extras:
            log += installer.install(extras, provided=provided)
        if replaced or drift.is_cut_short:
            versions = sorted(wanted["packages"].items())
            pins = [from_files.get(name, f"{name}=={version}") for name, version in versions]
            caps, index = venv_files.list_caps(wanted), wanted["index_url"]
            again = set(replaced) - set(wanted.get("resolution", {}).get("hashed", {}))
            log += matched_set.install(installer, pins, caps, index, sorted(again), provided)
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
        earlier = backup.create()
        yield backup
        changes = backup.find_changes()
        damage.unshare(venv, changes["paths"])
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
        damage.unshare(venv, earlier)
    # An edit that came back after a repair is as it was before, so it is not among the changes.
    is_lock_ours = files.read_bytes(venv + "/.lock") == b""  # uv's.
    ownership.add_installed(venv, [*changes["paths"], *([".lock"] if is_lock_ours else [])])
    damage.accept(venv, changes["packages"])
    venv_backup.unmark_installing(venv)
    if not run:
        backup.part.discard()
    _delete_old_backups(venv)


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
