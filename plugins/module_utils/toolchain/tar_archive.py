"""Unpack a tar archive such that nothing in it can reach outside its folder."""

import lzma
import os
import posixpath
import shutil
import tarfile
from typing import Callable

from ..base import cli_socket
from ..base.problem import Problem


def unpack(archive: str, root: str, is_wanted: Callable[[str], bool]) -> None:
    """Unpack the files and links of an archive into `root`, without its top folder."""
    root, name = os.path.realpath(root), os.path.basename(archive)
    try:
        with tarfile.open(archive, "r|*") as packed:
            for member in packed:
                cli_socket.raise_if_cancelled()
                path = _locate(member.name, root, name)
                if not member.isdir() and is_wanted(member.name):
                    _extract(packed, member, path, root, name)
    except (tarfile.TarError, lzma.LZMAError, EOFError) as error:
        raise Problem("bad-archive", f"{name} is no sound archive: {error}") from None
    # Last, because a later link can change where an earlier one leads.
    for folder, subfolders, names in os.walk(root):
        for entry in [*subfolders, *names]:
            _require_inside(f"{folder}/{entry}", root, name, entry)


def _locate(entry: str, root: str, archive: str) -> str:
    if entry.startswith("/") or ".." in entry.split("/"):
        raise _build_escape_error(archive, entry)
    path = posixpath.join(root, posixpath.normpath(entry).partition("/")[2])
    _require_inside(os.path.dirname(path), root, archive, entry)
    return path


def _extract(
    packed: tarfile.TarFile, member: tarfile.TarInfo, path: str, root: str, archive: str
) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.islink(path) or os.path.isfile(path):  # Each part has its LICENSE.
        os.unlink(path)
    if member.issym():
        os.symlink(member.linkname, path)
    elif member.islnk():
        original = _locate(member.linkname, root, archive)
        _require_inside(original, root, archive, member.name)
        os.link(original, path)
    elif member.isfile():
        content = packed.extractfile(member)
        assert content is not None
        with open(path, "xb") as file:
            shutil.copyfileobj(content, file, 1 << 20)
        os.chmod(path, 0o755 if member.mode & 0o100 else 0o644)
    else:
        raise Problem("bad-archive", f"{archive} holds {member.name!r}, which is no file or link")


def _require_inside(path: str, root: str, archive: str, entry: str) -> None:
    if not (os.path.realpath(path) + "/").startswith(root + "/"):
        raise _build_escape_error(archive, entry)


def _build_escape_error(archive: str, entry: str) -> Problem:
    evidence = [f"It has the entry {entry!r}."]
    return Problem("bad-archive", f"{archive} reaches outside its folder", evidence)
