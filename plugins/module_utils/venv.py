"""Bring an environment to the wanted state. Runs as its owner, never as root on their behalf."""

import os
import re
import stat
from typing import List

from . import dpkg, files, system, toolkit_state, uv_download, venv_files, venv_state
from .problem import Json, Problem
from .uv import Uv


def converge(wanted: Json, owner: Json, check: bool) -> Json:
    _require_plain(wanted)
    series = wanted["cuda"] and system.checked_series(wanted["cuda"])
    has_nvcc = bool(series) and os.access(toolkit_state.home(series) + "/bin/nvcc", os.X_OK)
    wanted = venv_state.with_toolkit(wanted, has_nvcc, dpkg.observe()["installed"])
    state = venv_state.observe(wanted["path"])
    venv_state.require_usable(state, None if "/" in wanted["python"] else wanted["python"])
    drift = venv_state.drift(state, wanted)
    result: Json = {
        "removed": [f"{name} {old}" for name, (old, _) in drift.packages.items() if old],
        "added": [
            *([wanted["path"]] if drift.create else []),
            *(f"{name} {new}" for name, (_, new) in drift.packages.items() if new),
            *drift.extras,
            *drift.files,
        ],
    }
    if check:
        return result
    if drift.create or drift.packages or drift.extras:
        uv = Uv(uv_download.ensure(owner["home"], wanted["uv"], wanted["pypi_mirror"]), wanted)
        result["log"] = _install(uv, wanted, drift)
    _write_files(wanted)
    return result


def _require_plain(wanted: Json) -> None:
    if re.search(r"[:\x00-\x1f]", wanted["path"]):
        raise Problem(
            "bad-setting",
            f"{wanted['path']!r} cannot go on PATH: it has a colon or control character",
        )
    for name, version in wanted["packages"].items():
        if name not in venv_state.MATCHED_SET or not re.fullmatch(r"\d[\w.+]*", str(version)):
            raise Problem(
                "bad-setting",
                f"{name}: {version!r} is not an exact version of torch or a companion",
            )


def _install(uv: Uv, wanted: Json, drift: venv_state.Drift) -> str:
    log: List[str] = []
    if drift.create:
        log.append(uv.create(wanted["python"]))
    # From PyPI and first: torch's index mirrors some of these, in stale versions.
    if drift.extras:
        log.append(uv.install(drift.extras))
    replaced = [name for name, (_, new) in drift.packages.items() if new]
    if replaced:
        log.append(
            uv.install(venv_files.constraints(wanted), wanted["index_url"], reinstall=replaced)
        )
    unmatched = [name for name, (_, new) in drift.packages.items() if not new]
    if unmatched:
        log.append(uv.uninstall(unmatched))
    left = venv_state.drift(venv_state.observe(wanted["path"]), wanted).packages
    if left:
        evidence = [f"{name} is {old}, not {new}." for name, (old, new) in left.items()]
        raise Problem("wrong-build-installed", "the index gave another build", evidence)
    return "".join(log)


def _write_files(wanted: Json) -> None:
    path = wanted["path"]
    state = venv_state.observe(path)
    outdated = venv_state.drift(state, wanted).files
    for name, text in venv_files.owned_texts(wanted, state["python"]).items():
        if name in outdated:
            files.write(f"{path}/{name}", files.encode(text))
    if venv_files.COMPILERS in outdated:
        links = venv_files.compiler_links(wanted)
        for name, present in state["compiler_links"].items():
            link = f"{path}/{venv_files.COMPILERS}/{name}"
            if name in links:
                files.link(link, links[name])
            elif present:
                os.unlink(link)
    attic = files.Attic(path + "/wslcuda/saved")
    for name, text in venv_state.shared_texts(path).items():
        file = f"{path}/{name}"
        attic.save(file)
        mode = stat.S_IMODE(os.stat(file).st_mode) if os.path.exists(file) else 0o644
        files.write(file, files.encode(text), mode)
