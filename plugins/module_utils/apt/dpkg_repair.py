"""Finish what dpkg was doing when it was cut short. Until then apt changes nothing."""

import glob
import os
from typing import List

from ..base import failure_hints, shell
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.typed import TypedDict
from . import apt_lock, dpkg, dpkg_process
from .apt_get import Apt
from .downloaded_debs import ARCHIVES

_DPKG = ("dpkg", "--force-confdef", "--force-confold")


class Options(TypedDict):
    """The module `dpkg_repair` has none."""


def run_task(options: Options, check: bool) -> Changes:
    """Do the work of the module `dpkg_repair`."""
    return converge(check)


def converge(check: bool) -> Changes:
    if not check:
        apt_lock.wait()  # Whoever holds it may be about to finish.
    state = dpkg.observe()
    if not state["interrupted"]:
        return {}
    added = ["the rest of dpkg's work", *state["unfinished"]]
    return {"added": added, "log": "" if check else _finish(state)}


def _finish(state: dpkg.DpkgState) -> str:
    leaving = [name for name, aim in state["unfinished"].items() if aim == "remove"]
    log = ""
    if leaving:
        log += dpkg_process.run([*_DPKG, "--remove", "--", *leaving], "removing").text
    archives = _find_cached_archives(dpkg.list_half_unpacked())
    if archives:
        log += dpkg_process.run([*_DPKG, "--unpack", "--", *archives], "installing").text
    # This fails for a package whose files or dependencies have not all arrived. apt brings them.
    log += dpkg_process.run([*_DPKG, "--configure", "--pending"], "installing").text
    try:
        if dpkg.observe()["interrupted"]:
            apt = Apt()
            apt.update()
            log += apt.fix_broken()
    except Problem as problem:
        if problem.code == "interrupted":
            raise
        log += problem.log or "\n".join(problem.evidence)
    left = dpkg.observe()
    if left["interrupted"]:
        without_archive = dpkg.list_half_unpacked() if "can't find an archive" in log else []
        message = "dpkg cannot finish " + (", ".join(left["unfinished"]) or "its earlier work")
        hint = "Fix or remove that package, until sudo dpkg --configure -a succeeds."
        if without_archive:
            hint = "Install it from its file, or run: sudo dpkg --remove --force-remove-reinstreq "
            hint += " ".join(without_archive)
        raise failure_hints.explain(
            Problem("dpkg-interrupted", message, shell.find_error_lines(log), hint, log)
        )
    return log


def _find_cached_archives(names: List[str]) -> List[str]:
    """Return the last fetched archive of each package that apt cannot fetch again, as cuDNN."""
    offered, native = Apt().list_versions(names), dpkg.read_architecture()
    archives = []
    for name in names:
        package, _, arch = name.partition(":")
        patterns = (f"{ARCHIVES}/{package}_*_{suffix}.deb" for suffix in (arch or native, "all"))
        cached = [path for pattern in patterns for path in glob.glob(pattern)]
        if cached and name not in offered:
            archives.append(max(cached, key=os.path.getctime))
    return archives
