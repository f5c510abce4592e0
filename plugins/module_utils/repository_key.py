"""Fetch a repository's key, and trust it only if it has the pinned fingerprint."""

import http.client
from typing import List

from . import attic, files, network, openpgp, repository
from .problem import Json, Problem

_TIMEOUT_S = 30
_MOST_BYTES = 1 << 20


def fetch(wanted: Json) -> bytes:
    """The pinned key alone, as a binary keyring; any other key in the file is dropped."""
    others: List[str] = []
    for url in _urls(wanted):
        try:
            keys = openpgp.read_keys(_download(url))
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


def converge(evidence: Json, wanted: Json, check: bool) -> Json:
    """Install the key. The role then writes the `repository`'s files, so those are saved too."""
    has_key, outdated = (
        repository.has_key(evidence, wanted),
        repository.outdated_files(evidence, wanted),
    )
    if not check and (outdated or not has_key):
        key = None if has_key else fetch(wanted)
        keep = attic.of_system()
        if key:
            keep.write(wanted["keyring"], key)
        for file in wanted["files"]:
            if file["path"] in outdated:
                keep.save(file["path"], attic.holding(files.encode(file["text"])))
    added = [] if has_key else [f"key {wanted['key']} in {wanted['keyring']}"]
    return {"repository": wanted, "added": added}


def _urls(wanted: Json) -> List[str]:
    """NVIDIA names a key after its last eight digits, in either case."""
    tails = (wanted["key"][-8:], repository.PUBLISHED[wanted["name"]].key[-8:])
    names = dict.fromkeys(name for tail in tails for name in (tail.lower(), tail))
    return [f"{wanted['url']}{name}.pub" for name in names]


def _download(url: str) -> bytes:
    """The file's content, empty if the server has no such file."""
    try:
        with network.active().open(url, _TIMEOUT_S) as response:
            content = bytes(response.read(_MOST_BYTES))
            if len(content) < min(int(response.headers.get("Content-Length", 0)), _MOST_BYTES):
                raise ConnectionResetError("the answer was cut short")
            return content
    except (OSError, ValueError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        if getattr(error, "code", None) in (403, 404) or isinstance(reason, FileNotFoundError):
            return b""
        hint = "Check the network, or name a mirror with --cuda-mirror."
        raise network.failure("the CUDA repository does not answer", url, error, hint) from None
