"""Find out what a requirement's URL or folder leads to, and what that needs. It runs none of it."""

import json
import os
import re
import tempfile
import zipfile
from typing import Dict, List, Optional

from ..base import as_user, distributions, files, shell, system, tempfiles
from ..base.problem import Problem
from ..base.typed import TypedDict
from ..net import downloader

_PACKAGE_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_LIMIT_S = shell.SMALL_DOWNLOAD_S


class Installed(TypedDict):
    name: str
    url: str  # Without a revision or a fragment.
    subdirectory: Optional[str]
    exact: Optional[str]  # A commit, or an archive's sha256.
    requires: List[str]


class Found(TypedDict):
    exact: str
    name: Optional[str]
    requires: Optional[List[str]]
    texts: Dict[str, str]  # Those of a repository's files that may say what it needs.


def list_installed(venv: str, user: Optional[str]) -> List[Installed]:
    def read() -> List[Installed]:
        packages = distributions.list_installed(venv).items()
        return [each for each in (_describe(*package) for package in packages) if each]

    return as_user.call(system.find_owner(user), read)


def read_repository(
    url: str, revision: Optional[str], subdirectory: Optional[str], user: Optional[str]
) -> Found:
    def read() -> Found:
        env = shell.build_environment(
            {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh", "GIT_TERMINAL_PROMPT": "0"}
        )
        with tempfile.TemporaryDirectory(
            prefix="wslcuda-", dir=tempfiles.find_temp_folder()
        ) as bare:

            def git(*words: str) -> shell.Result:
                return shell.run(["git", "-C", bare, *words], env, _LIMIT_S)

            cloned = git("clone", "--quiet", "--bare", "--filter=blob:none", "--", url, ".")
            shell.require(cloned, "mirror-unreachable", f"{url} cannot be cloned")
            commit = git("rev-parse", "--verify", f"{(revision or 'HEAD').lstrip('-')}^{{commit}}")
            exact = shell.require(commit, "no-solution", f"{url} has no {revision}").out.strip()
            paths = {name: os.path.join(subdirectory or "", name) for name in _PACKAGE_FILES}
            read = {
                name: git("cat-file", "blob", f"{exact}:{path}") for name, path in paths.items()
            }
        texts = {name: result.out for name, result in read.items() if result.status == 0}
        return {"exact": exact, "name": None, "requires": None, "texts": texts}

    return as_user.call(system.find_owner(user), read, limit_s=_LIMIT_S)


def read_archive(url: str) -> Found:
    with tempfile.TemporaryDirectory(prefix="wslcuda-", dir=tempfiles.find_temp_folder()) as folder:
        downloader.download(url, folder + "/file")
        found: Found = {
            "exact": str(files.hash_file(folder + "/file")),
            "name": None,
            "requires": None,
            "texts": {},
        }
        if not url.partition("?")[0].endswith(".whl"):
            return found
        try:
            with zipfile.ZipFile(folder + "/file") as wheel:
                [path] = filter(re.compile(r"[^/]+-info/METADATA$").match, wheel.namelist())
                metadata = wheel.read(path).decode("utf-8", "replace")
        except (zipfile.BadZipFile, ValueError):
            raise Problem("bad-archive", f"{shell.redact(url)} is no wheel") from None
    requires = re.findall(r"(?m)^Requires-Dist: *(\w[^\r\n]*)", metadata)
    return {**found, "name": path.partition("-")[0], "requires": requires}


def _describe(name: str, package: distributions.Distribution) -> Optional[Installed]:
    try:
        origin = json.loads(
            files.read_text(f"{package.root}/{package.folder}/direct_url.json") or ""
        )
        sha256 = origin.get("archive_info", {}).get("hashes", {}).get("sha256")
        return {
            "name": name,
            "url": str(origin["url"]).partition("#")[0],
            "subdirectory": origin.get("subdirectory"),
            "exact": origin.get("vcs_info", {}).get("commit_id") or sha256,
            "requires": package.read_requirement_lines(with_extras=True),
        }
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
