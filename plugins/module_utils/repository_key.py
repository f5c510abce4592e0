"""Fetch a repository's key, and trust it only if it has the pinned fingerprint."""

import http.client
import urllib.request
from typing import List

from . import files, openpgp
from .problem import Json, Problem
from .repository import PUBLISHED

_TIMEOUT_S = 30
_MOST_BYTES = 1 << 20


def fetch(repository: Json) -> bytes:
    """The pinned key alone, as a binary keyring; any other key in the file is dropped."""
    others: List[str] = []
    for url in _urls(repository):
        try:
            keys = openpgp.read_keys(_download(url))
        except ValueError as error:
            others.append(f"{url}: {error}.")
            continue
        for key in keys:
            if key.fingerprint == repository["key"]:
                return key.packets
            others.append(f"{url} holds {key.fingerprint}.")
    if not others:
        raise Problem(
            "mirror-unreachable",
            f"there is no signing key at {repository['url']}",
            hint="Check --cuda-mirror: it stands for .../compute/cuda/repos.",
        )
    raise Problem(
        "wrong-key",
        "the repository's key is not the pinned one",
        [f"Expected {repository['key']}.", *others],
        "If you trust a mirror that signs with its own key, name that key with --cuda-key.",
    )


def install(repository: Json, attic: files.Attic) -> None:
    key = fetch(repository)
    attic.save(repository["keyring"])
    files.write(repository["keyring"], key)


def _urls(repository: Json) -> List[str]:
    """NVIDIA names a key after its last eight digits, in either case."""
    tails = (repository["key"][-8:], PUBLISHED[repository["name"]].key[-8:])
    names = dict.fromkeys(name for tail in tails for name in (tail.lower(), tail))
    return [f"{repository['url']}{name}.pub" for name in names]


def _download(url: str) -> bytes:
    """The file's content, empty if the server has no such file."""
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_S) as response:
            return bytes(response.read(_MOST_BYTES))
    except (OSError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        if getattr(error, "code", None) in (403, 404) or isinstance(reason, FileNotFoundError):
            return b""
        raise Problem(
            "mirror-unreachable",
            "the CUDA repository does not answer",
            [f"{url}: {reason}"],
            "Check the network, or name a mirror with --cuda-mirror.",
        ) from None
