"""Query and run apt-get.

Ansible's apt module needs python3-apt, which it cannot install in check mode or while the sources
are broken, and it neither reports progress nor bounds what a removal takes along.
"""

import re
from typing import Dict, List, Mapping, NamedTuple, Optional, Sequence

from ..base import cli_socket, files, shell, tempfiles
from ..base.problem import Problem
from ..base.typed import TypedDict
from ..net import network
from ..state import journal
from . import apt_lock, downloaded_debs, dpkg, dpkg_process, system_journal

_SETTINGS = (
    "APT::Install-Recommends=false",
    "APT::Install-Suggests=false",
    "APT::Get::AutomaticRemove=false",
    "APT::Get::AllowUnauthenticated=false",
    "APT::Cmd::Pattern-Only=true",  # Or an unknown `g++-9` is read as a regular expression.
    "Acquire::Retries=2",
    f"DPkg::Lock::Timeout={apt_lock.WAIT_S}",
    "APT::Solver=internal",  # From apt 3.1.12 on, another is the default.
    "Dpkg::Use-Pty=false",
    "Dpkg::Options::=--force-confdef",
    "Dpkg::Options::=--force-confold",
)
_NO_CACHE = ("Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache=")
NO_LOCKING = "Debug::NoLocking=true"


class Simulation(NamedTuple):
    installs: Dict[str, str]
    removals: List[str]
    failure: List[str]


class InstallSize(TypedDict):
    """These are all the packages of an install, dependencies too, and their sizes."""

    versions: Dict[str, str]
    download_bytes: int
    disk_bytes: int


class Apt:
    def __init__(self, settings: Sequence[str] = (), config_file: Optional[str] = None) -> None:
        self._settings = tuple(settings)
        self._config_file = config_file

    def restrict_sources(self, source_list: str) -> "Apt":
        """Return this apt with no other sources. With /dev/null it sees only installed packages."""
        only = (
            "Dir::Etc::sourcelist=" + source_list,
            "Dir::Etc::sourceparts=/dev/null",
            "APT::Get::List-Cleanup=false",
        )
        return self.add_settings(*only, *_NO_CACHE)

    def require_readable_sources(self) -> None:
        result = self._run("apt-get", "update", "--print-uris")
        if result.status != 0:
            raise Problem(
                "apt-sources-broken",
                "apt cannot read its sources",
                shell.find_error_lines(result.err),
                "Fix the source that apt names. The default purge removes NVIDIA's broken ones.",
            )

    def pin_versions(self, versions: Mapping[str, str], may_downgrade: bool = False) -> "Apt":
        """Return this apt, pinned to these versions wherever it has them."""
        if not versions:
            return self
        require_package_names(list(versions))
        for version in versions.values():
            if not re.fullmatch(r"\d[\w.+~:-]*", version):
                raise Problem("bad-setting", f"{version!r} is not a package's version")
        priority = 1001 if may_downgrade else 999
        text = "".join(
            f"Package: {name}\nPin: version {version}\nPin-Priority: {priority}\n\n"
            for name, version in versions.items()
        ) + (files.read_text("/etc/apt/preferences") or "")
        return self.add_settings(
            "Dir::Etc::preferences=" + tempfiles.write_private(files.encode(text))
        )

    def add_settings(self, *settings: str) -> "Apt":
        return Apt(self._settings + settings, self._config_file)

    def update(self) -> List[str]:
        """Refresh the lists. Return apt's complaints, since one broken source need not stop us."""
        self.require_readable_sources()
        if NO_LOCKING in self._settings:
            result = self._run("apt-get", "update", limit_s=shell.SMALL_DOWNLOAD_S)
        else:
            argv = self._build_argv("apt-get", "update")
            result = dpkg_process.run(argv, "", may_stop=True, limit_s=shell.SMALL_DOWNLOAD_S)
        if result.status == shell.TIMED_OUT:
            raise shell.build_timeout_problem("apt-get update", shell.SMALL_DOWNLOAD_S)
        failed = result.status != 0 or "Failed to fetch" in result.text
        return re.findall(r"(?m)^[EW]: .*", result.text) if failed else []

    def read_candidates(self, names: Sequence[str]) -> Dict[str, Dict[str, str]]:
        """Return the control fields of the version of each name that apt would install."""
        if not names:
            return {}
        output = self._run("apt-cache", "show", "--no-all-versions", "--", *names).out
        stanzas = (
            dict(re.findall(r"(?m)^([\w-]+): (.*)", stanza)) for stanza in output.split("\n\n")
        )
        return {fields["Package"]: fields for fields in stanzas if fields.get("Package") in names}

    def read_priority(self, name: str) -> Optional[int]:
        """Return the priority of the version that apt would install."""
        output = self._run("apt-cache", "policy", "--", name).out
        match = re.search(r"(?ms)^ +Candidate: (\S+)$.*?^[ *]+\1 (-?\d+)$", output)
        return int(match.group(2)) if match else None

    def list_package_names(self) -> List[str]:
        return self._run("apt-cache", "pkgnames").out.split()

    def list_versions(self, names: Sequence[str]) -> Dict[str, List[str]]:
        """Return the versions of each name that a source offers, newest first."""
        listing = self._run("apt-cache", "madison", "--", *names).out if names else ""
        versions: Dict[str, List[str]] = {}
        for name, version in re.findall(r"(?m)^ *(\S+) \| +(\S+) \|.*Packages$", listing):
            versions.setdefault(name, []).append(version)
        return versions

    def simulate_autoremove(self, marks: str) -> str:
        """Return autoremove's output, with `marks` as extended_states, ignoring Recommends."""
        apt = self.add_settings(
            "Dir::State::extended_states=" + tempfiles.write_private(marks.encode()),
            "APT::AutoRemove::RecommendsImportant=false",
            "APT::AutoRemove::SuggestsImportant=false",
            "APT::Get::AutomaticRemove=true",
        )
        return apt._run("apt-get", "autoremove", "--simulate").out

    def measure(self, installs: Dict[str, str]) -> InstallSize:
        candidates = self.read_candidates(list(installs)).values()
        return {
            "versions": installs,
            "download_bytes": sum(int(fields.get("Size", 0)) for fields in candidates),
            "disk_bytes": sum(int(fields.get("Installed-Size", 0)) for fields in candidates) * 1024,
        }

    def simulate(
        self,
        install: Sequence[str] = (),
        remove: Sequence[str] = (),
        reinstall: Sequence[str] = (),
        may_downgrade: bool = False,
    ) -> Simulation:
        words = _format_changes([*install, *reinstall], remove)
        flags = ["--reinstall"] if reinstall else []
        if may_downgrade:
            flags.append("--allow-downgrades")
        return self._simulate(["install", "--yes", *flags, "--", *words])

    def print_uris(self, names: Sequence[str]) -> str:
        words = ["install", "--print-uris", "--yes", "--", *require_package_names(names)]
        return self._run("apt-get", *words).out

    def install(self, names: Sequence[str], reinstall: bool = False) -> str:
        """Install packages without removing any, and return the log."""
        flags = ["--no-remove", "--reinstall"] if reinstall else ["--no-remove"]
        return self.fetch(names, flags) + self.unpack(names, flags)

    def fix_broken(self) -> str:
        flags = ["--no-remove", "--fix-broken"]
        return self.fetch([], flags) + self.unpack([], flags)

    def fetch(self, names: Sequence[str], flags: Sequence[str], remove: Sequence[str] = ()) -> str:
        """Download the packages. This is the half of an install that may be interrupted."""
        words = [
            "install",
            "--download-only",
            "--yes",
            *flags,
            "--",
            *_format_changes(names, remove),
        ]
        with downloaded_debs.recording():
            log = self._run_with_progress(words, may_stop=True)
        cli_socket.raise_if_cancelled()
        return log

    def unpack(self, names: Sequence[str], flags: Sequence[str], remove: Sequence[str] = ()) -> str:
        return self._change(
            ["install", "--yes", *flags, "--", *_format_changes(names, remove)], names
        )

    def remove(self, names: Sequence[str], purge: bool = False) -> str:
        return self._change(
            ["purge" if purge else "remove", "--yes", "--", *require_package_names(names)]
        )

    def mark(self, names: Sequence[str], is_auto: bool) -> None:
        if names:
            _note({}, names)
            result = self._run("apt-mark", "auto" if is_auto else "manual", "--", *names)
            shell.require(result, "apt-failed", "apt-mark failed")
            system_journal.note_marks()

    def download(self, name: str, folder: str) -> shell.Result:
        argv = self._build_argv("apt-get", "download", "--", name)
        return shell.run(argv, timeout=shell.LARGE_DOWNLOAD_S, cwd=folder)

    def _build_argv(self, program: str, *words: str) -> List[str]:
        config = ["-c", self._config_file] if self._config_file else []
        settings = [*_SETTINGS, *network.build_apt_settings(), *self._settings]
        options = [word for setting in settings for word in ("-o", setting)]
        return [program, "-q", *config, *options, *words]

    def _run(self, program: str, *words: str, limit_s: Optional[int] = None) -> shell.Result:
        # In the plain C locale apt matches its pins a third faster.
        return shell.run(
            self._build_argv(program, *words), shell.build_environment({"LC_ALL": "C"}), limit_s
        )

    def _simulate(self, words: List[str]) -> Simulation:
        result = self._run("apt-get", "--simulate", *words)
        return Simulation(
            installs=dict(re.findall(r"(?m)^Inst (\S+) (?:\[\S+\] )?\((\S+)", result.out)),
            removals=sorted(re.findall(r"(?m)^(?:Remv|Purg) (\S+)", result.out)),
            failure=shell.find_error_lines(result.text) if result.status else [],
        )

    def _change(self, words: List[str], named: Sequence[str] = ()) -> str:
        if journal.get_current_run():
            apt_lock.wait()  # What another program installs meanwhile is not ours to undo.
            outcome = self._simulate(words)
            _note({**dict.fromkeys(outcome.removals), **outcome.installs}, named)
        log = self._run_with_progress(words, may_stop=False)
        system_journal.note_marks()
        return log

    def _run_with_progress(self, words: List[str], may_stop: bool) -> str:
        label = "installing" if words[0] == "install" else "removing"
        result = dpkg_process.run(self._build_argv("apt-get", *words), label, may_stop)
        return shell.require(result, "apt-failed", f"apt-get {words[0]} failed").text


def _note(becoming: Dict[str, Optional[str]], marked: Sequence[str]) -> None:
    """Note these changes in the journal, and the `marked` packages: naming one changes its mark."""
    if journal.get_current_run():
        present = dpkg.read_versions_on_disk()
        staying = {name: present[name] for name in marked if present.get(name)}
        system_journal.note_packages({**staying, **becoming})


def require_package_names(names: Sequence[str]) -> Sequence[str]:
    """Return `names`, once it is sure that apt reads each as one package and not as a pattern."""
    for name in names:
        if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9]+)?", name):
            raise Problem("bad-setting", f"{name!r} is not a package name")
    return names


def _format_changes(install: Sequence[str], remove: Sequence[str]) -> List[str]:
    return [
        *require_package_names(install),
        *(name + "-" for name in require_package_names(remove)),
    ]
