"""Fetch the package list of a repository that has just been enabled."""

from ..apt import distro_packages
from ..apt.apt_get import Apt
from ..base.changes import Changes
from ..base.typed import TypedDict
from . import driver_vendor


class Options(TypedDict):
    source: str


def run_task(options: Options, check: bool) -> Changes:
    """Do the work of the module `apt_list`."""
    if not check:
        distro_packages.refresh(Apt(), options["source"])
        driver_vendor.update_pin()
    return {"added": ["the package list of " + options["source"]]}
