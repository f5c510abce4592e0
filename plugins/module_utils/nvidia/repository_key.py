"""Fetch a repository's key, and trust it only if it has the pinned fingerprint."""

import re
from typing import List, Optional

from ..apt import openpgp, system_journal
from ..base import files
from ..base.problem import Json, Problem
from ..net import http_client, network
from ..state import backups
from . import local_installer, repository

_TIMEOUT_S = 30
_MAX_BYTES = 1 << 20


def fetch(wanted: Json) -> bytes:
    """The pinned key alone, as a binary keyring; any other key in the file is dropped."""
    others: List[str] = []
    for url in _list_key_urls(wanted):
        content = _download(url)
        if re.match(rb"(\xef\xbb\xbf)?\s*<[!?a-zA-Z]", content):
            message = "a web page answers in place of the repository's key"
            hint = "It may be a login page of the network or the proxy. Or check --cuda-mirror."
            raise Problem("mirror-unreachable", message, [url], hint)
        try:
            keys = openpgp.read_keys(content)
        except ValueError as error:
            others.append(f"{url}: {error}.")
            continue
        for key in keys:
            if key.fingerprint == wanted["key"]:
                return key.packets
            others.append(f"{url} holds {key.fingerprint}.")
    if not others:
        raise Problem(
            "mirror-unreachable",
            f"there is no signing key at {wanted['url']}",
            hint="Check --cuda-mirror: it stands for .../compute/cuda/repos.",
        )
    raise Problem(
        "wrong-key",
        "the repository's key is not the pinned one",
        [f"Expected {wanted['key']}.", *others],
        "If you trust a mirror that signs with its own key, name that key with --cuda-key.",
    )


def converge(evidence: Json, every: List[Json], installer: Optional[Json], check: bool) -> Json:
    """Install the keys. The role then writes each repository's files, so those are saved too."""
    lacking = [each for each in every if not repository.has_key(evidence, each)]
    outdated = [path for each in every for path in repository.list_outdated_files(evidence, each)]
    texts = {file["path"]: file["text"] for each in every for file in each["files"]}
    if not check and (outdated or lacking):
        keys = {each["keyring"]: _obtain(evidence, each, installer) for each in lacking}
        keep = system_journal.open_backups()
        for path, key in keys.items():
            keep.write(path, key)
        for path in outdated:
            keep.save(path, backups.format_file_state(files.encode(texts[path])))
    return {
        "files": [{"path": path, "text": text} for path, text in texts.items()],
        "sources": [each["source"] for each in every],
        "added": [f"key {each['key'] or each['url']} in {each['keyring']}" for each in lacking],
    }


def _obtain(evidence: Json, wanted: Json, installer: Optional[Json]) -> bytes:
    if not wanted["local"]:
        return fetch(wanted)
    if installer and not repository.is_unpacked(evidence, wanted["local"]):
        local_installer.install(installer, wanted)
    return local_installer.read_key(wanted["name"])


def _list_key_urls(wanted: Json) -> List[str]:
    """NVIDIA names a key after its last eight digits, in either case."""
    usual = wanted.get("usual_key") or repository.PUBLISHED[wanted["name"]].key
    tails = (wanted["key"][-8:], usual[-8:])
    names = dict.fromkeys(name for tail in tails for name in (tail.lower(), tail))
    return [f"{wanted['url']}{name}.pub" for name in names]


def _download(url: str) -> bytes:
    """The file's content, empty if the server has no such file."""
    try:
        deadline = http_client.Deadline(_TIMEOUT_S)
        with http_client.open_url(
            network.get_active(), url, _TIMEOUT_S, deadline=deadline
        ) as response:
            content = bytes(response.read(_MAX_BYTES))
            if len(content) < min(int(response.headers.get("Content-Length", 0)), _MAX_BYTES):
                raise ConnectionResetError("the answer was cut short")
            return content
    except http_client.FAILURES as error:
        reason = getattr(error, "reason", error)
        if getattr(error, "code", None) in (403, 404) or isinstance(reason, FileNotFoundError):
            return b""
        hint = "Check the network, or name a mirror with --cuda-mirror."
        raise http_client.explain_failure(
            "the CUDA repository does not answer", url, error, hint
        ) from None
