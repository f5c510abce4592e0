"""Provide pip to a Python that has none, out of the distro's packages and without root."""

import glob
import shutil
from typing import List

from ..apt import apt_sources
from ..apt.apt_sandbox import open_sandbox
from ..base import shell
from ..base.problem import Code, Problem

# Before 3.12 pip needs the rest of distutils.
_RUN = """\
import glob, runpy, sys
root = sys.argv.pop(1)
sys.path[:0] = glob.glob(root + "/usr/share/python-wheels/*.whl")
for folder in glob.glob(root + "/usr/lib/python%d.%d/distutils" % sys.version_info[:2]):
    import distutils
    distutils.__path__.append(folder)
runpy.run_module("pip", run_name="__main__")
"""


def is_available() -> bool:
    return bool(shutil.which("apt-get", path=shell.SYSTEM_PATH))


def unpack(folder: str, code: Code) -> List[str]:
    """Return the arguments that stand in for `-m pip`. `code` names a failure."""
    # Flat repositories hold no pip, and NVIDIA's may be what keeps apt from starting.
    entries = apt_sources.observe()["entries"]
    flat = [entry for entry in entries if entry["malformed"] or entry["suite"].endswith("/")]
    with open_sandbox(flat) as sandbox:
        complaints = sandbox.update()
        offered = sandbox.apt.read_candidates(
            ["python3-pip-whl", "python-pip-whl", "python3-distutils"]
        )
        if not any(name.endswith("-whl") for name in offered):
            raise Problem(code, "this Python has no pip, and apt offers none", complaints[:3])
        for name in offered:
            shell.require(sandbox.apt.download(name, folder), code, f"could not download {name}")
    for package in glob.glob(glob.escape(folder) + "/*.deb"):
        unpacked = shell.run(["dpkg-deb", "--extract", package, folder + "/root"])
        shell.require(unpacked, code, f"could not unpack {package}")
    return ["-c", _RUN, folder + "/root"]
