"""Point this machine's apt-get and dpkg-query at a made-up package database in a folder.

The answers are real apt's. Nothing is installed or removed: a command that would change packages
is recorded in place of being run.
"""

import re
import shutil

import pytest
from wslcuda.target.apt import apt_sources, dpkg, dpkg_process
from wslcuda.target.base import files, shell
from wslcuda.target.state import backups, journal

needs_apt = pytest.mark.skipif(not shutil.which("apt-get"), reason="asks the real apt")


def package(name, depends="", version="1", status="install ok installed", **fields):
    """Return a package's control fields. Further ones are given as `Conflicts="other"`."""
    return {
        "Package": name,
        "Status": status,
        "Architecture": "all",
        "Version": version,
        "Maintainer": "Nobody <nobody@example.org>",
        "Description": name,
        "Depends": depends,
        **fields,
    }


def hold(fields):
    return fields | {"Status": "hold ok installed"}


class AptRoot:
    def __init__(self, root, monkeypatch, installed=(), offered=(), automatic=()):
        self.root = root
        self.changes = []
        """Each apt-get command that would have changed packages: its verb, then the names."""
        self._installed = {fields["Package"]: dict(fields) for fields in installed}
        self._marks = root / "var/lib/apt/extended_states"
        native = dpkg.read_architecture()
        self._write_status()
        self.write(
            "var/lib/apt/extended_states",
            "".join(
                f"Package: {name}\nArchitecture: {native}\nAuto-Installed: 1\n\n"
                for name in automatic
            ),
        )
        archive = {"Status": "", "Filename": "./a.deb", "Size": "1", "SHA256": "0" * 64}
        listing = _format_stanzas(fields | archive for fields in offered)
        self.write("repo/Packages", listing)
        # As apt-get update would name it.
        escaped = str(root / "repo/Packages").replace("_", "%5f").replace("/", "_")
        self.write("var/lib/apt/lists/" + escaped, listing)
        sources = self.write("etc/apt/sources.list", f"deb [trusted=yes] file:{root}/repo /\n")
        for folder in ("var/cache/apt/archives/partial", "var/log/apt", "etc/apt/preferences.d"):
            (root / folder).mkdir(parents=True)
        config = self.write(
            "apt.conf",
            f'Dir "{root}/";\nDir::State::status "{root}/var/lib/dpkg/status";\n'
            f'Dir::Bin::dpkg "/bin/false";\nAPT::Architectures {{"{native}";}};\n'
            'APT::Sandbox::User "root";\nDir::Cache::pkgcache "";\nDir::Cache::srcpkgcache "";\n',
        )
        monkeypatch.setenv("APT_CONFIG", str(config))
        monkeypatch.setenv("DPKG_ADMINDIR", str(root / "var/lib/dpkg"))
        monkeypatch.setattr(apt_sources, "MAIN_LIST", str(sources))
        monkeypatch.setattr(backups, "SYSTEM_ROOT", str(root / "backups"))
        monkeypatch.setattr(journal, "SYSTEM_ROOT", str(root / "journal"))
        monkeypatch.setattr(dpkg_process, "run", self._record)
        read_text = files.read_text
        monkeypatch.setattr(
            files,
            "read_text",
            lambda path: read_text(f"{root}{path}" if path.startswith("/var/lib/") else path),
        )

    @property
    def automatic(self):
        text = self._marks.read_text()
        return sorted(re.findall(r"Package: (\S+)\n.*\nAuto-Installed: 1", text))

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def _write_status(self):
        self.write("var/lib/dpkg/status", _format_stanzas(self._installed.values()))

    def _record(self, argv, *_, **__):
        verb = next(word for word in argv if word in ("install", "remove", "purge"))
        names = argv[argv.index("--") + 1 :]
        if "--download-only" not in argv:
            self.changes.append([verb, *names])
            for name in names:
                if verb == "remove" or name.endswith("-"):
                    self._installed[name.removesuffix("-")]["Status"] = "deinstall ok config-files"
            self._write_status()
        return shell.Result(0, "", "")


def _format_stanzas(packages):
    return "".join(
        "".join(f"{name}: {value}\n" for name, value in fields.items() if value) + "\n"
        for fields in packages
    )
