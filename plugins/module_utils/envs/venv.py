"""Bring an environment to the wanted state, as its owner and never as root on their behalf."""

import os
import re
import stat
from typing import List, Optional, Tuple, cast

from ..apt import dpkg
from ..base import distributions, files, layout, path_lock, system
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.system import Account
from ..installers import index_config, installer_choice, uv_cache
from ..installers.installer_choice import Installer
from ..nvidia import toolkit_state
from ..state import backups, journal, ownership
from ..toolchain import selection, store
from ..toolchain.selection import Toolchain
from . import (
    damage,
    extra_packages,
    layer,
    prefetch,
    resolution_note,
    undo_environment,
    venv_files,
    venv_install,
    venv_state,
)
from .states import VenvState
from .venv_options import Contents, Options, Resolution, Target


class StepOptions(Options):
    step: str  # create, install or guard.


def run_task(options: StepOptions, check: bool) -> Changes:
    """Do the work of the module `environment`."""
    return {"create": create, "install": install, "guard": guard}[options["step"]](options, check)


def converge(options: Options, check: bool) -> Changes:
    """Take the role's three steps, where there is no Ansible."""
    results = [step(options, check) for step in (create, install, guard)]
    return {
        "added": [line for result in results for line in result.get("added", [])],
        "removed": [line for result in results for line in result.get("removed", [])],
        "log": "".join(result.get("log", "") for result in results),
    }


def create(options: Options, check: bool) -> Changes:
    wanted, state = _observe(options)
    if state["state"] == "venv":
        return {}
    log = "" if check else venv_install.create(_choose_installer(options, wanted)[0], wanted)
    return {"added": [wanted["path"]], "log": log}


def install(options: Options, check: bool) -> Changes:
    """Install all that is missing or damaged, in one transaction."""
    wanted, state = _observe(options)
    path = wanted["path"]
    if state["state"] == "venv" and not state["is_cut_short"]:
        found = damage.find(path, venv_state.list_specs(wanted))
        state["damage"] = found if check else damage.try_edits(path, found)
    drift = venv_state.find_drift(state, wanted)
    result: Changes = {
        "removed": [f"{name} {old}" for name, (old, _) in drift.packages.items() if old]
        + drift.unasked,
        "added": _list_added(drift),
    }
    if check or not (result["added"] or result["removed"]):
        return result
    try:
        with path_lock.hold(path):
            if drift.needs_uv:
                result["log"] = _install(options, wanted, drift)
            elif drift.links:
                venv_install.link_libraries(path)
            damage.accept(path, [*drift.damage["broken"], *drift.damage["edited"]])
    except Problem as problem:
        # After Ctrl-C, the next run carries on in it.
        if problem.code != "interrupted":
            _remove_if_new_and_empty(path)
        raise
    return result


def guard(options: Options, check: bool) -> Changes:
    """Write the files that pin torch, and that give the environment its toolkit."""
    wanted, state = _observe(options)
    is_there = state["state"] == "venv"  # In check mode it has not been created.
    outdated = venv_state.find_drift(state, wanted).files if is_there else [venv_files.CONSTRAINTS]
    if outdated and not check:
        with path_lock.hold(wanted["path"]):
            _write_files(wanted)
    return {"added": outdated}


def _observe(options: Options) -> Tuple[Target, VenvState]:
    wanted = _build_target(options, system.find_caller())
    state = venv_state.observe(wanted["path"])
    venv_state.require_usable(state, None if "/" in wanted["python"] else wanted["python"])
    return wanted, state


def _choose_installer(options: Options, wanted: Target) -> Tuple[Installer, Optional[str]]:
    """Return the installer, and its mirror of PyPI."""
    owner, path = system.find_caller(), wanted["path"]
    prefetch.wait(owner)
    if not options["pypi_mirror"] and options["installer"] != "pip":  # pip finds its own.
        mirror = index_config.activate_default_mirror(owner["home"], path)
        options = {**options, "pypi_mirror": mirror}
    _add_extra_indexes(wanted, owner)
    return installer_choice.choose(path, options, owner["home"]), options["pypi_mirror"]


def _remove_if_new_and_empty(path: str) -> None:
    run = journal.get_current_run()
    if run and "torch" not in distributions.list_installed(path):
        part = journal.open_environment_part(path, run)
        if part.exists and part.read()["created"]:
            undo_environment.converge(path, run, check=False)


def _add_extra_indexes(wanted: Target, owner: Account) -> None:
    if wanted["additions"] or wanted.get("wheels"):
        resolution = wanted.get("resolution", {})
        sources = index_config.add_extra_indexes(resolution, owner["home"], wanted["path"])
        wanted["resolution"] = cast(Resolution, {**resolution, **sources})


def _build_target(options: Options, owner: Account) -> Target:
    """Check the options, expand their paths, and add what this torch and this host call for."""
    wanted: Options = {**options, "path": system.expand_path(options["path"], owner)}
    if "torch" in options["packages"]:
        torch, is_windows = str(options["packages"]["torch"]), layout.is_windows(wanted["path"])
        wanted["extras"] = venv_files.cap_extras(options["extras"], torch, is_windows)
    if "/" in options["python"]:
        wanted["python"] = system.expand_path(options["python"], owner)
    _require_plain(wanted)
    prefix, python = options.get("conda_prefix"), options.get("image")
    wanted["conda_prefix"] = prefix and system.expand_path(prefix, owner)
    contents: Contents = wanted
    image = layer.require_image(python) if python else None
    return {**contents, "toolchain": _observe_toolchain(contents, owner), "layered_on": image}


def _observe_toolchain(wanted: Contents, owner: Account) -> Toolchain:
    if not (wanted["cuda"] and system.IS_LINUX):
        return {"cuda_home": None, "compilers": {}, "python_headers": None}
    series = system.require_series(wanted["cuda"])
    cuda_home = system.expand_path(wanted.get("cuda_home") or toolkit_state.get_home(series), owner)
    state = venv_state.observe(wanted["path"])
    host = selection.Host(
        system.observe(),
        dpkg.observe()["installed"],
        [folder["path"] for folder in store.observe(owner["home"]) if folder["is_whole"]],
        owner["home"],
        selection.has_default_compiler(),
    )
    has_nvcc = os.access(cuda_home + "/bin/nvcc", os.X_OK)
    lacks_headers = None if state.get("has_headers", True) else state["python"]
    return selection.choose(series, cuda_home if has_nvcc else None, lacks_headers, host)


def _list_added(drift: venv_state.Drift) -> List[str]:
    added = [f"{name} {new}" for name, (_, new) in drift.packages.items() if new]
    added += [*drift.extras, *drift.additions, *drift.addons, *drift.damage["broken"]]
    added += [f"a note of the edits in {name}" for name in drift.damage["edited"]]
    if drift.changes_layer:
        added.append("the image's packages as they are now")
    if drift.is_cut_short:
        added.append("the rest of an install that was cut short")
    return [*added, *drift.links]


def _install(options: Options, wanted: Target, drift: venv_state.Drift) -> str:
    installer, mirror = _choose_installer(options, wanted)
    may_build = drift.additions or drift.addons or wanted.get("addons")
    if may_build and wanted["toolchain"]["compilers"]:
        _write_compiler_links(wanted)  # A source archive's build finds them on PATH.
    with uv_cache.recording():
        try:
            return venv_install.install(
                installer, wanted, system.find_caller(), mirror, drift.damage
            )
        except venv_install.AdditionsFailed:
            _write_files(wanted)  # torch stays, and the role ends here.
            raise


def _require_plain(wanted: Options) -> None:
    pins = {
        **wanted.get("resolution", {}).get("pins", {}),
        **wanted.get("addons", {}).get("sources", {}),
    }
    resolution = wanted.get("resolution", {})
    lines = [*resolution.get("hashed", {}).values(), *resolution.get("constraints", [])]
    lines += [*resolution.get("overrides", []), *map("{0[0]}=={0[1]}".format, pins.items())]
    extra_packages.require_plain([*wanted["additions"], *lines])
    for name, value in wanted.get("variables", {}).items():
        if not (re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and isinstance(value, str)):
            raise Problem("bad-setting", f"{name!r} is not a variable with a quoted value")
    for name, version in wanted["packages"].items():
        if name not in venv_state.MATCHED_SET or not re.fullmatch(r"\d[\w.+]*", str(version)):
            raise Problem(
                "bad-setting",
                f"{name}: {version!r} is not an exact version of torch, torchvision or torchaudio",
            )
    for name, wheel in wanted.get("wheels", {}).items():
        line = " ".join([f"{name}=={wheel.get('version')}", *map(str, wheel.get("sha256", []))])
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*==\d[\w.+!]*( [0-9a-f]{64})+", line):
            raise Problem("bad-setting", f"{name!r} needs an exact version and its sha256 hashes")


def _write_files(wanted: Target) -> None:
    path = wanted["path"]
    state = venv_state.observe(path)
    outdated = venv_state.find_drift(state, wanted).files
    owned = venv_files.render_owned_files(wanted, state["python"])
    texts = {name: text for name, text in owned.items() if name in outdated}
    note = resolution_note.render(state, wanted)
    if note:
        texts[resolution_note.PATH] = note
    shared = venv_state.render_shared_files(path)
    users_own = ownership.select_unproven(path, shared, with_wheels=False)
    saver = _open_backups(path)
    for name, text in {**texts, **shared}.items():
        file, mode = f"{path}/{name}", 0o755 if name == venv_files.UV_GUARD else 0o644
        if name in shared and os.path.exists(file):
            mode = stat.S_IMODE(os.stat(file).st_mode)
        saver.write(file, files.encode(text), mode)
    ownership.add(path, {*texts, *shared} - set(users_own))
    _write_compiler_links(wanted)


def _write_compiler_links(wanted: Target) -> None:
    path, links = wanted["path"], wanted["toolchain"]["compilers"]
    saver = _open_backups(path)
    for name, present in venv_state.observe(path)["compiler_links"].items():
        link = f"{path}/{venv_files.COMPILERS}/{name}"
        if name in links and present != links[name]:
            saver.link(link, links[name])
            ownership.add(path, [f"{venv_files.COMPILERS}/{name}"])
        elif present and name not in links:
            saver.move(link)


def _open_backups(venv: str) -> backups.Backups:
    run = journal.get_current_run()
    part = journal.open_environment_part(venv, run) if run else None
    return backups.Backups(f"{venv}/{ownership.SAVED}", part)
