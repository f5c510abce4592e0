"""Run an apt of our own in a temporary folder. It needs no root and leaves the host's alone."""

import contextlib
import glob
import os
import shutil
import tempfile
from typing import Dict, Iterator, List, Optional, Sequence

from ..base import files, tempfiles
from ..base.problem import Problem
from . import apt_sources
from .apt_get import NO_LOCKING, Apt
from .downloaded_debs import ARCHIVES

# The host's hooks act on the host's files, and the other indexes only cost time.
_CONFIG = """\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear Acquire::IndexTargets::deb::CNF;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::DEP-11-icons-small;
#clear Acquire::IndexTargets::deb::DEP-11-icons;
#clear Acquire::IndexTargets::deb::Contents-deb;
Acquire::Languages "none";
"""


class Sandbox:
    """A sandbox copies the host's sources and pins, less the entries `without`, under `root`."""

    def __init__(self, root: str, without: Sequence[apt_sources.ParsedEntry]) -> None:
        self.root = root
        for folder in (
            "lists/partial",
            "cache/archives/partial",
            "etc/apt/sources.list.d",
            "etc/apt/preferences.d",
        ):
            os.makedirs(os.path.join(root, folder))
        for path in apt_sources.list_source_files():
            text = apt_sources.drop_entries(path, files.read_text(path) or "", without)
            files.write(root + path, files.encode(text), 0o600)
        for path in glob.glob("/etc/apt/preferences.d/*"):
            self.put(path, files.read_bytes(path) or b"")
        self._locking = Apt(
            (
                f"Dir::State::lists={root}/lists",
                f"Dir::Cache={root}/cache",
                "Dir::Cache::pkgcache=pkgcache.bin",
                "Dir::Cache::srcpkgcache=srcpkgcache.bin",
                f"Dir::Etc::sourcelist={root}{apt_sources.MAIN_LIST}",
                f"Dir::Etc::sourceparts={root}{apt_sources.MAIN_LIST}.d",
                f"Dir::Etc::preferencesparts={root}/etc/apt/preferences.d",
                "Dir::Log::Planner=",
            ),
            self.put("/apt.conf", _CONFIG.encode()),
        )
        self.apt = self._locking.add_settings(NO_LOCKING)

    def build_real_apt(self) -> Apt:
        """Return an apt with which root changes the host's packages from these sources.

        The archives go to the host's cache: after a kill, no source of the host's may offer them.
        """
        return self._locking.add_settings("Dir::Cache::archives=" + ARCHIVES)

    def keep_readable(self, sources: Dict[str, Optional[bytes]]) -> None:
        """Make these the sources, less each file that apt cannot read beside those before it."""
        for path in apt_sources.list_source_files(self.root):
            files.write(path, b"", 0o600)
        for path, content in sources.items():
            files.write(self.root + path, content or b"", 0o600)
            try:
                self.apt.require_readable_sources()
            except Problem:
                files.write(self.root + path, b"", 0o600)

    def put(self, path: str, content: bytes) -> str:
        """Write a file at `path` inside the sandbox, and return its real path."""
        files.write(self.root + path, content)
        return self.root + path

    def redirect(self, keyring: str, copy: str) -> None:
        """Make the sources that name `keyring` name its `copy`."""
        for path in apt_sources.list_source_files(self.root):
            text = files.read_text(path)
            if text and keyring in text:
                moved = text.replace(copy, keyring).replace(keyring, copy)
                files.write(path, files.encode(moved), 0o600)

    def update(self) -> List[str]:
        """Refresh all lists, starting from the host's, so that only what is new is fetched."""
        # A flat repository's lists are small, and the one that was just checked must stay.
        for pattern in ("*_dists_*Release*", "*_dists_*_Packages*"):
            for path in glob.glob("/var/lib/apt/lists/" + pattern):
                with contextlib.suppress(OSError):
                    shutil.copy2(path, os.path.join(self.root, "lists"))
        return self.apt.update()


@contextlib.contextmanager
def open_sandbox(without: Sequence[apt_sources.ParsedEntry]) -> Iterator[Sandbox]:
    # Not TMPDIR: apt's sandbox user must reach it, and its path goes into a source line.
    parent = tempfiles.choose_folder("/var/tmp", "/tmp")
    umask = os.umask(0o022)
    try:
        with tempfile.TemporaryDirectory(prefix="wslcuda-apt-", dir=parent) as root:
            os.chmod(root, 0o755)
            yield Sandbox(root, without)
    finally:
        os.umask(umask)
