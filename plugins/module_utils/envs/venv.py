"""Bring an environment to the wanted state, as its owner and never as root on their behalf."""

import os
import re
import stat
from typing import List, Optional

from ..apt import dpkg
from ..base import distributions, files, layout, path_lock, system
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.system import Account
from ..installers import index_config, installer_choice
from ..nvidia import toolkit_state
from ..state import backups, journal
from ..toolchain import selection, store
from ..toolchain.selection import Toolchain
from . import (
    extra_packages,
    prefetch,
    resolution_note,
    undo_environment,
    venv_files,
    venv_install,
    venv_state,
)
from .venv_options import Contents, Options, Target


def converge(options: Options, check: bool) -> Changes:
    """Do the work of the module `environment`."""
    owner = system.find_caller()
    wanted = _build_target(options, owner)
    path = wanted["path"]
    state = venv_state.observe(path)
    venv_state.require_usable(state, None if "/" in wanted["python"] else wanted["python"])
    drift = venv_state.find_drift(state, wanted)
    result: Changes = {
        "removed": [f"{name} {old}" for name, (old, _) in drift.packages.items() if old],
        "added": _list_added(path, drift),
    }
    if check or not (result["added"] or result["removed"]):
        return result
    log = ""
    if drift.needs_uv:
        prefetch.wait(owner)
        if not options["pypi_mirror"] and options["installer"] != "pip":  # pip finds its own.
            mirror = index_config.activate_default_mirror(owner["home"], path)
            options = {**options, "pypi_mirror": mirror}
        installer = installer_choice.choose(path, options, owner["home"])
        if drift.create:
            log = venv_install.create(installer, wanted)
            wanted["toolchain"] = _observe_toolchain(wanted, owner)  # Now it has a Python.
    try:
        with path_lock.hold(path):
            may_build = drift.additions or drift.addons or wanted.get("addons")
            if may_build and wanted["toolchain"]["compilers"]:
                _write_compiler_links(wanted)  # A source archive's build finds them on PATH.
            if drift.needs_uv:
                log += _install(installer, wanted, owner, options["pypi_mirror"])
            elif drift.links:
                venv_install.link_libraries(path)
            _write_files(wanted)
    except Problem as problem:
        run = journal.get_current_run()
        is_empty = "torch" not in distributions.list_installed(path)
        # After Ctrl-C, the next run carries on in it.
        if run and drift.create and is_empty and problem.code != "interrupted":
            undo_environment.converge(path, run, check=False)
        raise
    return {**result, "log": log}


def _build_target(options: Options, owner: Account) -> Target:
    """Check the options, expand their paths, and add what this torch and this host call for."""
    wanted: Options = {**options, "path": system.expand_path(options["path"], owner)}
    if "torch" in options["packages"]:
        torch, is_windows = str(options["packages"]["torch"]), layout.is_windows(wanted["path"])
        wanted["extras"] = venv_files.cap_extras(options["extras"], torch, is_windows)
    if "/" in options["python"]:
        wanted["python"] = system.expand_path(options["python"], owner)
    _require_plain(wanted)
    contents: Contents = wanted
    return {**contents, "toolchain": _observe_toolchain(contents, owner)}


def _observe_toolchain(wanted: Contents, owner: Account) -> Toolchain:
    toolchain: Toolchain = {"cuda_home": None, "compilers": {}, "python_headers": None}
    if not (wanted["cuda"] and system.IS_LINUX):
        return toolchain
    series = system.require_series(wanted["cuda"])
    cuda_home = system.expand_path(wanted.get("cuda_home") or toolkit_state.get_home(series), owner)
    if not os.access(cuda_home + "/bin/nvcc", os.X_OK):
        return toolchain
    whole = [folder["path"] for folder in store.observe(owner["home"]) if folder["is_whole"]]
    installed, state = dpkg.observe()["installed"], venv_state.observe(wanted["path"])
    headers = store.get_headers_path(owner["home"], state.get("python", ""))
    return {
        "cuda_home": cuda_home,
        "compilers": selection.choose_compilers(
            series, cuda_home, system.observe(), installed, whole
        ),
        "python_headers": headers if headers in whole and not state["has_headers"] else None,
    }


def _list_added(path: str, drift: venv_state.Drift) -> List[str]:
    added = [path] if drift.create else []
    added += [f"{name} {new}" for name, (_, new) in drift.packages.items() if new]
    added += [*drift.extras, *drift.additions, *drift.addons]
    if drift.is_cut_short:
        added.append("the rest of an install that was cut short")
    return [*added, *drift.links, *drift.files]


def _install(
    installer: installer_choice.Installer, wanted: Target, owner: Account, mirror: Optional[str]
) -> str:
    try:
        return venv_install.install(installer, wanted, owner, mirror)
    except venv_install.AdditionsFailed:
        _write_files(wanted)
        raise


def _require_plain(wanted: Options) -> None:
    pins = {
        **wanted.get("resolution", {}).get("pins", {}),
        **wanted.get("addons", {}).get("sources", {}),
    }
    extra_packages.require_plain(
        [*wanted["additions"], *map("{0[0]}=={0[1]}".format, pins.items())]
    )
    path = wanted["path"]
    without_drive = path[2:] if layout.is_windows(path) else path
    if re.search(r"[:\x00-\x1f]", without_drive):
        message = f"{path!r} cannot go on PATH: it has a colon or control character"
        raise Problem("bad-setting", message)
    for name, version in wanted["packages"].items():
        if name not in venv_state.MATCHED_SET or not re.fullmatch(r"\d[\w.+]*", str(version)):
            raise Problem(
                "bad-setting",
                f"{name}: {version!r} is not an exact version of torch or a companion",
            )
    for name, wheel in wanted.get("wheels", {}).items():
        line = " ".join([f"{name}=={wheel.get('version')}", *map(str, wheel.get("sha256", []))])
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*==\d[\w.+!]*( [0-9a-f]{64})+", line):
            raise Problem("bad-setting", f"{name!r} needs an exact version and its sha256 hashes")


def _write_files(wanted: Target) -> None:
    path = wanted["path"]
    state = venv_state.observe(path)
    outdated = venv_state.find_drift(state, wanted).files
    saver = _open_backups(path)
    for name, text in venv_files.render_owned_files(wanted, state["python"]).items():
        if name in outdated:
            saver.write(f"{path}/{name}", files.encode(text))
    note = resolution_note.render(state, wanted)
    if note:
        saver.write(f"{path}/{resolution_note.PATH}", files.encode(note))
    _write_compiler_links(wanted)
    for name, text in venv_state.render_shared_files(path).items():
        file = f"{path}/{name}"
        mode = stat.S_IMODE(os.stat(file).st_mode) if os.path.exists(file) else 0o644
        saver.write(file, files.encode(text), mode)


def _write_compiler_links(wanted: Target) -> None:
    path, links = wanted["path"], wanted["toolchain"]["compilers"]
    saver = _open_backups(path)
    for name, present in venv_state.observe(path)["compiler_links"].items():
        link = f"{path}/{venv_files.COMPILERS}/{name}"
        if name in links and present != links[name]:
            saver.link(link, links[name])
        elif present and name not in links:
            saver.move(link)


def _open_backups(venv: str) -> backups.Backups:
    run = journal.get_current_run()
    part = journal.open_environment_part(venv, run) if run else None
    return backups.Backups(venv + "/wslcuda/saved", part)
