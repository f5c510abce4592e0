"""Pack the collected files into a bundle, which appears only once it is whole."""

import io
import os
import tarfile
from pathlib import Path

import msgspec

from wslcuda.bundles import manifest
from wslcuda.bundles.manifest import File, Manifest
from wslcuda.target.base import files

Contents = dict[str, Path]
"""This holds where each file is now, by its name in the bundle."""


def describe(contents: Contents) -> dict[str, File]:
    return {name: File(path.stat().st_size, _hash(path)) for name, path in contents.items()}


def write(path: str, listed: Manifest, contents: Contents) -> str:
    """Write the bundle, and return its sha256. The same contents give the same bytes."""
    encoded = msgspec.json.format(msgspec.json.encode(listed), indent=1)
    msgspec.json.decode(encoded, type=Manifest)  # What no run could read is not written.
    partial = files.name_partial_file(path)
    try:
        with open(partial, "xb") as output, tarfile.open(fileobj=output, mode="w") as archive:
            archive.copybufsize = 1 << 20  # type: ignore[attr-defined]
            archive.addfile(_describe_member(manifest.NAME, len(encoded)), io.BytesIO(encoded))
            for name, source in contents.items():
                with source.open("rb") as file:
                    archive.addfile(_describe_member(name, listed.files[name].size), file)
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)
    return str(files.hash_file(path))


def _hash(path: Path) -> str:
    return str(files.hash_file(str(path)))


def _describe_member(name: str, size: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.size, member.mode = size, 0o755 if name == manifest.START else 0o644
    return member
