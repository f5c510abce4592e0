"""Fetch a repository's key, and trust it only if it has the pinned fingerprint."""

import re
from typing import Dict, List, Optional, Sequence

from ..apt import openpgp, system_journal
from ..base import files, system
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.typed import TypedDict
from ..net import http_client, network
from ..state import backups
from . import local_installer, pins, repository, system_facts
from .local_installer import Installer
from .repository import Repository
from .system_facts import SystemFacts

_TIMEOUT_S = 30
_MAX_BYTES = 1 << 20
_MIRRORED = {"--cuda-mirror": "compute/cuda/repos", "--container-mirror": "libnvidia-container"}


class Options(TypedDict):
    cuda: Optional[str]
    extra: List[str]
    lenders: Dict[str, str]
    installer: Optional[str]
    installer_sha256: Optional[str]
    mirror: Optional[str]
    fingerprint: Optional[str]


class KeyResult(Changes):
    driver_pin: str
    repositories: List[Repository]


def run_task(options: Options, check: bool) -> KeyResult:
    """Do the work of the module `repository_key`."""
    facts = system_facts.observe()
    every_series = [
        system.require_series(series) if series else None
        for series in [options["cuda"], *options["extra"]]
    ]
    installer: Optional[Installer] = None
    if options["installer"]:
        installer = {"source": options["installer"], "sha256": options["installer_sha256"]}
    repositories = repository.resolve_all(
        facts,
        every_series,
        options["mirror"],
        options["fingerprint"],
        installer is not None,
        options["lenders"],
    )
    return converge(facts, repositories, installer, check)


def fetch(repo: Repository) -> bytes:
    """Return the key of one of NVIDIA's published repositories."""
    assert repo["key"] is not None
    return fetch_pinned(repo["url"], repo["key"], repository.PUBLISHED[repo["name"]].key)


def fetch_pinned(folder_url: str, fingerprint: str, usual_fingerprint: str) -> bytes:
    """Return the pinned key alone, as a binary keyring. Any other key in the file is dropped."""
    urls = _list_key_urls(folder_url, [fingerprint, usual_fingerprint])
    return fetch_from(urls, fingerprint, "--cuda-mirror")


def fetch_from(urls: List[str], fingerprint: str, flag: str) -> bytes:
    """Return the pinned key from the first of `urls` that has it. `flag` names their mirror."""
    others: List[str] = []
    for url in urls:
        content = _download(url, flag)
        if re.match(rb"(\xef\xbb\xbf)?\s*<[!?a-zA-Z]", content):
            message = "a web page answers in place of the repository's key"
            hint = f"It may be a login page of the network or the proxy. Or check {flag}."
            raise Problem("mirror-unreachable", message, [url], hint)
        try:
            keys = openpgp.read_keys(content)
        except ValueError as error:
            others.append(f"{url}: {error}.")
            continue
        for key in keys:
            if key.fingerprint == fingerprint:
                return key.packets
            others.append(f"{url} holds {key.fingerprint}.")
    if not others:
        raise Problem(
            "mirror-unreachable",
            f"there is no signing key at {urls[0].rpartition('/')[0]}/",
            hint=f"Check {flag}: it replaces .../{_MIRRORED[flag]}.",
        )
    raise Problem(
        "wrong-key",
        "the repository's key is not the pinned one",
        [f"Expected {fingerprint}.", *others],
        "If you trust a mirror that signs with its own key, name that key with --cuda-key.",
    )


def converge(
    facts: SystemFacts,
    repositories: List[Repository],
    installer: Optional[Installer],
    check: bool,
) -> KeyResult:
    """Install the keys. The role then writes each repository's files, so those are saved too."""
    without_key = [repo for repo in repositories if not repository.has_key(facts, repo)]
    outdated = [
        path for repo in repositories for path in repository.list_outdated_files(facts, repo)
    ]
    texts = {file["path"]: file["text"] for repo in repositories for file in repo["files"]}
    if not check and (outdated or without_key):
        keys = {repo["keyring"]: _obtain(facts, repo, installer) for repo in without_key}
        saved = system_journal.open_backups()
        for path, key in keys.items():
            saved.write(path, key)
        for path in outdated:
            saved.save(path, backups.format_file_state(files.encode(texts[path])))
    return {
        "driver_pin": {text: name for name, text in pins.list_driver_pins().items()}[
            texts[pins.DRIVER]
        ],
        "repositories": repositories,
        "added": [f"key {repo['key'] or repo['url']} in {repo['keyring']}" for repo in without_key],
    }


def _obtain(facts: SystemFacts, repo: Repository, installer: Optional[Installer]) -> bytes:
    if not repo["local"]:
        return fetch(repo)
    if installer and not repository.is_unpacked(facts, repo["local"]):
        local_installer.install(installer, repo)
    return local_installer.read_key(repo["name"])


def _list_key_urls(folder_url: str, fingerprints: Sequence[str]) -> List[str]:
    """List where the key may be. NVIDIA names it after its last eight digits, in either case."""
    tails = [fingerprint[-8:] for fingerprint in fingerprints]
    names = dict.fromkeys(name for tail in tails for name in (tail.lower(), tail))
    return [f"{folder_url}{name}.pub" for name in names]


def _download(url: str, flag: str) -> bytes:
    """Return the file's content, which is empty if the server has no such file."""
    try:
        return http_client.fetch(network.get_active(), url, _MAX_BYTES, _TIMEOUT_S, _TIMEOUT_S).body
    except http_client.FAILURES as error:
        if http_client.is_absent(error):
            return b""
        hint = f"Check the network, or name a mirror with {flag}."
        raise http_client.explain_failure(
            "the CUDA repository does not answer", url, error, hint
        ) from None
