"""Find a uv of the tested series, or fetch the pinned one, also with no pip, venv or root."""

import glob
import os
import shutil
import sys
import tempfile
import zipfile
from typing import Dict, List, Optional

from ..base import files, shell, system, tempfiles
from ..base.problem import Problem
from ..base.system import Owner, parse_version
from ..net import network
from . import distro_pip

VERSION = "0.13.15"
_HASHES = (
    "58264a947daa2a6da71cd7d63542c0cb3369e70aec905fa13d936d7c67c93b28",  # x86_64
    "90cdd39dec3db716a6cfcc3b90747c380c47ec5b5996f3c68df472f58ec34e77",  # aarch64
    "7f8d136d62775710dbcf4b00b784ffbee59151d6f6a68e5dc832505290fb4086",  # aarch64, glibc 2.28
)
# Its prose is read, which any minor release may change.
_USABLE = parse_version(VERSION)[:2]
_WHEEL_NEEDS = (3, 8)
# The user's rules for their installs. This is a download, and its hash is checked here.
_NO_RULES = {
    "PIP_REQUIRE_VIRTUALENV": "false",
    "PIP_REQUIRE_VENV": "false",
    "PIP_REQUIRE_HASHES": "false",
    "PIP_CONSTRAINT": os.devnull,
}


def find(home: str, preferred: Optional[str] = None) -> Optional[str]:
    on_path = shutil.which("uv", path=f"{home}/.local/bin:{shell.SYSTEM_PATH}")
    for program in filter(None, (preferred, _get_pinned_path(home), on_path)):
        answer = shell.run([program, "--version"], timeout=20)
        if answer.status == 0 and parse_version(answer.out)[:2] == _USABLE:
            return program
    return None


def ensure(home: str, preferred: Optional[str] = None, pypi_mirror: Optional[str] = None) -> str:
    return find(home, preferred) or download(_get_pinned_path(home), pypi_mirror)


def find_trusted_home(owner: Owner) -> str:
    """Return the home to look for uv in. Root does not run a uv from a user's home."""
    return owner["home"] if owner["is_caller"] else os.path.expanduser("~root")


def _get_pinned_path(home: str) -> str:
    return f"{system.get_cache(home)}/uv-{VERSION}/uv"


def download(destination: str, pypi_mirror: Optional[str]) -> str:
    from . import index_config  # Every ./run loads this file.

    with tempfile.TemporaryDirectory(
        prefix="wslcuda-uv-", dir=tempfiles.find_temp_folder()
    ) as folder:
        # pip knows where PyPI is, and honours the mirror, proxy and CA that it is set up with.
        index = index_config.build_pip_variables(pypi_mirror)
        env = shell.build_environment(
            {**network.build_ca_variables(), **index, **_NO_RULES, "TMPDIR": folder}
        )
        pip, flags = _find_pip(folder), []
        if sys.version_info < _WHEEL_NEEDS:
            # The program in the wheel needs no Python. So old a pip cannot be told that.
            pip = [sys.executable, "-I", _download_wheel(pip, ["pip"], folder, env) + "/pip"]
            flags = ["--python-version", "{}.{}".format(*_WHEEL_NEEDS)]
        wheel = _download_wheel(pip, [*flags, "uv==" + VERSION], folder, env)
        digest = files.hash_file(wheel)
        if digest not in _HASHES:
            evidence = [f"{os.path.basename(wheel)} has sha256 {digest}."]
            raise Problem("wrong-hash", "the downloaded uv is not the pinned one", evidence)
        with zipfile.ZipFile(wheel) as archive:
            files.write(destination, archive.read(f"uv-{VERSION}.data/scripts/uv"), 0o755)
    return destination


def _download_wheel(pip: List[str], arguments: List[str], folder: str, env: Dict[str, str]) -> str:
    """Download the wheel that the last of `arguments` names, and return its path."""
    flags = ["--no-deps", "--no-cache-dir", "--only-binary", ":all:", "--dest", folder]
    fetched = shell.run([*pip, "download", *flags, *arguments], env, shell.SMALL_DOWNLOAD_S)
    shell.require(fetched, "uv-unavailable", f"could not download uv {VERSION}")
    return glob.glob(f"{glob.escape(folder)}/{arguments[-1].partition('=')[0]}-*.whl")[0]


def _find_pip(folder: str) -> List[str]:
    argv = [sys.executable, "-I", "-m", "pip"]
    if shell.run([*argv, "--version"]).status == 0:
        return argv
    # The distro's pip may be too old for a Python that is not the distro's.
    for wheel in glob.glob(glob.escape(os.path.dirname(os.__file__)) + "/ensurepip/*/pip-*.whl"):
        return [sys.executable, "-I", wheel + "/pip"]
    if not distro_pip.is_available():
        raise Problem("uv-unavailable", "this host has neither uv nor pip", hint="Install either.")
    return [sys.executable, "-I", *distro_pip.unpack(folder, "uv-unavailable")]
