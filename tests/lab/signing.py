"""Stand-in signing keys. One has a SHA-1 self-signature, as NVIDIA's 3bf863cc has."""

import contextlib
import tempfile
from pathlib import Path

from tests.lab import cache

DIGESTS = {"sha1": "SHA1", "modern": "SHA256", "retired": "SHA256", "bystander": "SHA256"}


@contextlib.contextmanager
def _gpg():
    with tempfile.TemporaryDirectory() as home:
        try:
            yield lambda *words: cache.run("gpg", "--homedir", home, "--batch", "--yes", *words)
        finally:
            cache.run("gpgconf", "--homedir", home, "--kill", "all")


def _build(folder):
    for name, digest in DIGESTS.items():
        with _gpg() as gpg:
            weak = ["--cert-digest-algo", digest, "--allow-weak-key-signatures"]
            gpg(
                *weak,
                "--passphrase",
                "",
                "--quick-generate-key",
                f"stand-in {name}",
                "rsa2048",
                "sign",
                "never",
            )
            listing = gpg("--with-colons", "--list-keys")
            (folder / f"{name}.fingerprint").write_text(listing.split("fpr:")[1].strip(":")[:40])
            gpg("--output", folder / f"{name}.gpg", "--export")
            gpg("--armor", "--output", folder / f"{name}.asc", "--export")
            gpg("--output", folder / f"{name}.secret", "--export-secret-keys")


def folder() -> Path:
    return cache.cached("keys", _build, __file__)


def fingerprint(name):
    return (folder() / f"{name}.fingerprint").read_text()


def clearsign(name, source, destination):
    with _gpg() as gpg:
        gpg("--import", folder() / f"{name}.secret")
        gpg("--digest-algo", "SHA512", "--output", destination, "--clearsign", source)
