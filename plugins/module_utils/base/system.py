"""Find out what kind of system this is, and whose environment we work on."""

import functools
import getpass
import os
import platform
import re
import sys
from typing import Dict, List, Optional, Tuple

from . import files, layout
from .problem import Problem
from .typed import TypedDict

IS_LINUX = sys.platform == "linux"
_ARCHES = {"amd64": "x86_64", "arm64": "aarch64"}
_UBUNTUS = {"focal": "20.04", "jammy": "22.04", "noble": "24.04", "resolute": "26.04"}


class _SystemInfo(TypedDict):
    os: str
    arch: str
    kernel: str
    wsl: Optional[int]
    container: bool
    distro: str
    distro_version: str
    distro_name: str
    glibc: Optional[str]
    apt: bool
    apt_rejects_sha1: bool


class SystemInfo(_SystemInfo, total=False):
    macos: Optional[str]
    is_described: bool  # By the user's flags, and not observed.


class Account(TypedDict):
    name: str
    uid: int
    gid: int
    home: str


class Owner(Account):
    is_caller: bool
    caller_is_root: bool


@functools.lru_cache(maxsize=4096)
def parse_version(version: str) -> Tuple[int, ...]:
    """Return the numbers in `version`, for comparing. Letters, as in `rc1`, are ignored."""
    return tuple(int(part) for part in re.findall(r"\d+", version))


def require_series(text: str) -> str:
    if not re.fullmatch(r"[1-9][0-9]?\.[0-9]", text):
        raise Problem("bad-setting", f"{text!r} is not a CUDA version such as '11.7'")
    return text


def detect_wsl_version(
    kernel: str, has_run_wsl: bool, has_dxg: bool, in_container: bool
) -> Optional[int]:
    if in_container:
        return None  # A container inherits WSL's kernel and /dev/dxg, but is not WSL.
    if "Microsoft" in kernel:
        return 1
    return 2 if "microsoft" in kernel or has_run_wsl or has_dxg else None


def find_base_distro(release: Dict[str, str]) -> Tuple[str, str]:
    """Return the distro and its version. Mint and Pop!_OS count as the Ubuntu underneath."""
    ubuntu = _UBUNTUS.get(release.get("UBUNTU_CODENAME", ""))
    if ubuntu:
        return "ubuntu", ubuntu
    return release.get("ID", "linux"), release.get("VERSION_ID", "")


def is_under_rosetta() -> bool:
    """Tell whether this is an Intel process on Apple silicon, whose kernel still says ARM64."""
    return platform.machine() == "x86_64" and "ARM64" in platform.version()


def observe_desktop() -> SystemInfo:
    """Describe Windows or macOS."""
    is_mac, arch = platform.system() == "Darwin", platform.machine().lower()
    release = platform.mac_ver()[0] if is_mac else platform.release()
    return {
        "os": "macos" if is_mac else platform.system().lower(),
        "arch": "aarch64" if is_under_rosetta() else _ARCHES.get(arch, arch),
        "kernel": platform.release(),
        "wsl": None,
        "container": False,
        "distro": "macos" if is_mac else platform.system().lower(),
        "distro_version": release,
        "distro_name": f"{'macOS' if is_mac else platform.system()} {release}",
        "glibc": None,
        "macos": release if is_mac else None,
        "apt": False,
        "apt_rejects_sha1": False,
    }


def observe() -> SystemInfo:
    """Describe this Linux."""
    kernel = (files.read_text("/proc/sys/kernel/osrelease") or platform.release()).strip()
    has_run_wsl = os.path.isdir("/run/WSL")
    # A distro that was made by docker export keeps that file, but only WSL makes /run/WSL.
    in_docker = os.path.exists("/.dockerenv") and not has_run_wsl
    in_container = in_docker or os.path.exists("/run/.containerenv")
    release = _read_os_release()
    distro, version = find_base_distro(release)
    return {
        "os": platform.system().lower(),
        "arch": platform.machine(),
        "kernel": kernel,
        "wsl": detect_wsl_version(kernel, has_run_wsl, os.path.exists("/dev/dxg"), in_container),
        "container": in_container,
        "distro": distro,
        "distro_version": version,
        "distro_name": release.get("PRETTY_NAME", platform.system()),
        "glibc": _read_glibc_version(),
        "apt": os.path.exists("/usr/bin/apt-get"),
        # Debian's apt verifies with Sequoia where that is installed; Ubuntu's keeps to gpgv.
        "apt_rejects_sha1": distro != "ubuntu" and os.path.exists("/usr/bin/sqv"),
    }


def find_owner(name: Optional[str] = None) -> Owner:
    """Return the environment's owner: the named user, else whoever called sudo, else us."""
    if os.name == "nt":
        return _find_windows_user(name)
    import pwd

    me = os.geteuid()
    name = name or (os.environ.get("SUDO_USER") if me == 0 else None)
    try:
        account = pwd.getpwnam(name) if name else pwd.getpwuid(me)
    except KeyError:
        raise Problem("unknown-user", f"there is no user {name or me} on this machine") from None
    home = os.environ.get("HOME", "")
    home_is_ours = account.pw_uid == me and os.path.isdir(home) and os.stat(home).st_uid == me
    return {
        "name": account.pw_name,
        "uid": account.pw_uid,
        "gid": account.pw_gid,
        "home": home if home_is_ours else account.pw_dir,
        "is_caller": account.pw_uid == me,
        "caller_is_root": me == 0,
    }


def _find_windows_user(name: Optional[str]) -> Owner:
    me, home = getpass.getuser(), layout.to_slashes(os.path.expanduser("~"))
    if name not in (None, me):
        raise Problem("unknown-user", "on Windows, --user can only be yourself")
    return {
        "name": me,
        "uid": 0,
        "gid": 0,
        "home": home,
        "is_caller": True,
        "caller_is_root": False,
    }


def find_caller() -> Owner:
    """Return the user that this process runs as, which is root under sudo."""
    if os.name == "nt":
        return find_owner()
    import pwd

    return find_owner(pwd.getpwuid(os.geteuid()).pw_name)


def become(user: Account, groups: Optional[List[int]] = None) -> None:
    """Give up root for good, so that a user's paths are never followed with root's rights."""
    if os.name == "posix" and os.geteuid() != user["uid"]:
        os.setgroups(groups or os.getgrouplist(user["name"], user["gid"]))
        os.setgid(user["gid"])
        os.setuid(user["uid"])
        os.environ.pop("XDG_CACHE_HOME", None)  # It was root's.
    os.environ["HOME"] = user["home"]


def get_cache(home: str) -> str:
    """Return wslcuda's cache for the user with that home. Only the caller's variable is known."""
    named = os.environ.get("XDG_CACHE_HOME", "")
    is_callers = os.path.isabs(named) and home == os.environ.get("HOME")
    return (named.rstrip("/") if is_callers else home + "/.cache") + "/wslcuda"


def expand_path(path: str, user: Account) -> str:
    """Return `path` as an absolute one, with ~ standing for the home of `user`."""
    return layout.make_absolute(user["home"] + path[1:] if path[:2] in ("~", "~/") else path)


def _read_os_release() -> Dict[str, str]:
    text = files.read_text("/etc/os-release") or ""
    return {key: value.strip("\"'") for key, value in re.findall(r"(?m)^(\w+)=(.*)$", text)}


def _read_glibc_version() -> Optional[str]:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2] or None
    except (OSError, ValueError):
        return None
