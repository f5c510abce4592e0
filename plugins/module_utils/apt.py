"""Ask and drive apt-get.

Ansible's apt module needs python3-apt, which it cannot install in check mode or while the sources
are broken, and it neither reports progress nor bounds what a removal takes along.
"""

import re
import subprocess
import time
from typing import Dict, List, NamedTuple, Optional, Sequence

from . import shell, watcher
from .problem import Json, Problem

_LOCK_WAIT_S = 600
_ENVIRONMENT = {
    "DEBIAN_FRONTEND": "noninteractive",
    "APT_LISTCHANGES_FRONTEND": "none",
    "NEEDRESTART_SUSPEND": "1",  # Other people's services are not ours to restart.
}
_SETTINGS = (
    "APT::Install-Recommends=false",
    "APT::Install-Suggests=false",
    "APT::Get::AutomaticRemove=false",
    "APT::Cmd::Pattern-Only=true",  # Or an unknown `g++-9` is read as a regular expression.
    "Acquire::Retries=2",
    f"DPkg::Lock::Timeout={_LOCK_WAIT_S}",
    "Dpkg::Use-Pty=false",
    "Dpkg::Options::=--force-confdef",
    "Dpkg::Options::=--force-confold",
)
_NO_CACHE = ("Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache=")
_STATUS = re.compile(r"(dl|pm)status:.*?:(\d+(?:\.\d+)?):")


class Simulation(NamedTuple):
    installs: Dict[str, str]
    removals: List[str]
    failure: List[str]


class Apt:
    def __init__(self, settings: Sequence[str] = (), config_file: Optional[str] = None) -> None:
        self._settings = tuple(settings)
        self._config_file = config_file

    def reading_only(self, source_list: str) -> "Apt":
        """This apt, blind to other sources. With /dev/null it sees installed packages alone."""
        only = (
            "Dir::Etc::sourcelist=" + source_list,
            "Dir::Etc::sourceparts=/dev/null",
            "APT::Get::List-Cleanup=false",
        )
        return Apt(self._settings + only + _NO_CACHE, self._config_file)

    def require_readable_sources(self) -> None:
        result = self._run("apt-get", "update", "--print-uris")
        if result.status != 0:
            raise Problem(
                "apt-sources-broken",
                "apt cannot read its sources",
                shell.telling_lines(result.err),
                "Mend the source that apt names. The default purge removes NVIDIA's broken ones.",
            )

    def update(self) -> List[str]:
        """Refresh the lists. Returns apt's complaints, since one broken source need not stop us."""
        self.require_readable_sources()
        deadline = time.monotonic() + _LOCK_WAIT_S
        result = self._run("apt-get", "update")
        while "Could not get lock" in result.err and time.monotonic() < deadline:
            watcher.stop_if_abandoned()
            time.sleep(2)
            result = self._run("apt-get", "update")
        failed = result.status != 0 or "Failed to fetch" in result.err
        return re.findall(r"(?m)^[EW]: .*", shell.redact(result.err)) if failed else []

    def candidates(self, names: Sequence[str]) -> Dict[str, Dict[str, str]]:
        """The control fields of the version that apt would install, for each name that has one."""
        if not names:
            return {}
        shown = self._run("apt-cache", "show", "--no-all-versions", "--", *names).out
        stanzas = (dict(re.findall(r"(?m)^([\w-]+): (.*)", each)) for each in shown.split("\n\n"))
        return {each["Package"]: each for each in stanzas if each.get("Package") in names}

    def package_names(self) -> List[str]:
        return self._run("apt-cache", "pkgnames").out.split()

    def all_versions(self, names: Sequence[str]) -> List[str]:
        listing = self._run("apt-cache", "madison", "--", *names).out if names else ""
        return re.findall(r"(?m)^ *\S+ \| +(\S+) \|.*Packages$", listing)

    def weigh(self, installs: Dict[str, str]) -> Json:
        fields = self.candidates(list(installs)).values()
        return {
            "versions": installs,
            "download_bytes": sum(int(each.get("Size", 0)) for each in fields),
            "disk_bytes": sum(int(each.get("Installed-Size", 0)) for each in fields) * 1024,
        }

    def simulate(
        self,
        install: Sequence[str] = (),
        remove: Sequence[str] = (),
        reinstall: Sequence[str] = (),
        may_downgrade: bool = False,
    ) -> Simulation:
        words = _changes([*install, *reinstall], remove)
        flags = ["--reinstall"] * bool(reinstall) + ["--allow-downgrades"] * may_downgrade
        result = self._run("apt-get", "install", "--simulate", "--yes", *flags, "--", *words)
        return Simulation(
            installs=dict(re.findall(r"(?m)^Inst (\S+) (?:\[\S+\] )?\((\S+)", result.out)),
            removals=sorted(re.findall(r"(?m)^(?:Remv|Purg) (\S+)", result.out)),
            failure=shell.telling_lines(result.text) if result.status else [],
        )

    def install(self, names: Sequence[str], reinstall: bool = False) -> str:
        """Removes nothing."""
        flags = ["--no-remove", *["--reinstall"] * reinstall]
        return self.fetch(names, flags) + self.unpack(names, flags)

    def fetch(self, names: Sequence[str], flags: Sequence[str], remove: Sequence[str] = ()) -> str:
        """The half of an install that may be interrupted."""
        words = ["install", "--download-only", "--yes", *flags, "--", *_changes(names, remove)]
        log = self._follow(words, may_stop=True)
        watcher.stop_if_abandoned()
        return log

    def unpack(self, names: Sequence[str], flags: Sequence[str], remove: Sequence[str] = ()) -> str:
        return self._follow(
            ["install", "--yes", *flags, "--", *_changes(names, remove)], may_stop=False
        )

    def remove(self, names: Sequence[str], purge: bool = False) -> str:
        verb = "purge" if purge else "remove"
        return self._follow([verb, "--yes", "--", *checked(names)], may_stop=False)

    def mark_manual(self, names: Sequence[str]) -> None:
        shell.require(
            self._run("apt-mark", "manual", "--", *names), "apt-failed", "apt-mark failed"
        )

    def download(self, name: str, folder: str) -> shell.Result:
        return shell.run(self._argv("apt-get", "download", "--", name), cwd=folder)

    def _argv(self, program: str, *words: str) -> List[str]:
        config = ["-c", self._config_file] if self._config_file else []
        settings = [word for each in _SETTINGS + self._settings for word in ("-o", each)]
        return [program, "-q", *config, *settings, *words]

    def _run(self, program: str, *words: str) -> shell.Result:
        # In the plain C locale apt matches its pins a third faster.
        return shell.run(self._argv(program, *words), shell.environment({"LC_ALL": "C"}))

    def _follow(self, words: List[str], may_stop: bool) -> str:
        lines: List[str] = []
        with subprocess.Popen(
            self._argv("apt-get", "-o", "APT::Status-Fd=1", *words),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=shell.environment(_ENVIRONMENT),
            cwd="/",
            encoding="utf-8",
            errors="replace",
        ) as process:
            size = None
            for line in process.stdout or ():
                status = _STATUS.match(line)
                if status is None:
                    size = size or _download_size(line)
                    lines.append(line)
                elif status.group(1) == "pm":
                    label = "installing" if words[0] == "install" else "removing"
                    watcher.report(label, float(status.group(2)) / 100)
                elif may_stop:
                    watcher.report("downloading", float(status.group(2)) / 100, size)
                    watcher.stop_if_abandoned(process)
        result = shell.Result(process.returncode, "".join(lines), "")
        return shell.require(result, "apt-failed", f"apt-get {words[0]} failed").text


def checked(names: Sequence[str]) -> Sequence[str]:
    """`names`, once it is sure that apt will read each as one package and not as a pattern."""
    for name in names:
        if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9]+)?", name):
            raise Problem("bad-setting", f"{name!r} is not a package name")
    return names


def _changes(install: Sequence[str], remove: Sequence[str]) -> List[str]:
    return [*checked(install), *(name + "-" for name in checked(remove))]


def _download_size(line: str) -> Optional[int]:
    match = re.match(r"Need to get ([\d.,]+) ([kMG]?)B", line)
    if match is None:
        return None
    scale = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9}[match.group(2)]
    return int(float(match.group(1).replace(",", "")) * scale)
