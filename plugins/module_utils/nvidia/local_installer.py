"""Use NVIDIA's cuda-repo-...-local package, which is a whole signed repository in one file.

It is unpacked and not installed, so its scripts never run, and its key vouches for it alone.
"""

import contextlib
import glob
import os
import re
import shutil
import subprocess
import tarfile
from typing import NamedTuple, Optional

from ..apt import openpgp, package_names, system_journal
from ..base import cli_socket, files, shell, system
from ..base.problem import Problem
from ..base.typed import TypedDict
from ..net import downloader
from .repository import Repository

_CACHE = "/var/cache/wslcuda"
_IN_REPOSITORY = re.compile(r"(?:\./)?var/cuda-repo-[^/]+/([^/.][^/]*)")
_HINT = "Leave out --local-installer to use NVIDIA's network repository."


class Installer(TypedDict):
    source: str  # A file or a URL.
    sha256: Optional[str]


class Preview(NamedTuple):
    download_bytes: int
    disk_bytes: int
    key: Optional[bytes]


def simulate(installer: Installer, series: str, folder: str) -> Preview:
    """Put a file's package lists and key into `folder`. Of a URL only the size is learnt."""
    if downloader.is_url(installer["source"]):
        size = downloader.fetch_size(installer["source"], "the local installer", _HINT)
        return Preview(size, size, None)
    path = _require_installer(installer, series, _find_local_file(installer))
    _unpack(path, folder, with_packages=False)
    return Preview(0, os.path.getsize(path), read_key(folder))


def install(installer: Installer, repo: Repository) -> None:
    """Unpack the installer as the folder of the repository `repo`."""
    source, folder = installer["source"], repo["name"]
    is_url = downloader.is_url(source)
    path = (
        f"{_CACHE}/{files.hash_bytes(source.encode())[:16]}.deb"
        if is_url
        else _find_local_file(installer)
    )
    if is_url and not os.path.exists(path):
        downloader.download(source, path, installer["sha256"])
    partial = folder + ".partial"
    try:
        _unpack(_require_installer(installer, repo["local"], path), partial, with_packages=True)
        read_key(partial)
        system_journal.open_backups().move(folder, "folder")
        os.rename(partial, folder)
    except Problem as problem:
        if is_url and problem.code in ("wrong-hash", "bad-installer"):
            os.unlink(path)
        raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    if is_url:
        os.unlink(path)


def read_key(folder: str) -> bytes:
    """Return the installer's key: a keyring from 11.7 on, and before that the retired .pub."""
    for pattern in ("cuda-*-keyring.gpg", "*.pub"):
        for path in sorted(glob.glob(f"{glob.escape(folder)}/{pattern}")):
            with contextlib.suppress(ValueError, IndexError):
                return openpgp.read_keys(files.read_bytes(path) or b"")[0].packets
    raise Problem("bad-installer", "the local installer holds no signing key", hint=_HINT)


def _find_local_file(installer: Installer) -> str:
    path = system.expand_path(installer["source"], system.find_owner())
    if not os.path.isfile(path):
        raise Problem("bad-setting", f"--local-installer: there is no file {path}")
    return path


def _require_installer(installer: Installer, series: Optional[str], path: str) -> str:
    if installer["sha256"]:
        downloader.require_hash(files.hash_file(path), installer["sha256"], installer["source"])
    result = shell.run(["dpkg-deb", "--field", path, "Package"])
    actual = package_names.parse_installer_series(result.out.strip())
    if actual != series:
        what = (
            f"is for CUDA {actual}, not {series}" if actual else "is no local installer of CUDA's"
        )
        evidence = shell.find_error_lines(result.err, 1) or [
            f"It is the package {result.out.strip()}."
        ]
        raise Problem("bad-installer", f"{installer['source']} {what}", evidence)
    return path


def _unpack(path: str, folder: str, with_packages: bool) -> None:
    """Unpack only the repository's plain files, whatever else the archive names."""
    shutil.rmtree(folder, ignore_errors=True)
    os.makedirs(folder)
    os.chmod(folder, 0o755)
    argv = ["dpkg-deb", "--fsys-tarfile", path]
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        argv, stdout=pipe, stderr=quiet, env=shell.build_environment()
    ) as process:
        try:
            with tarfile.open(fileobj=process.stdout, mode="r|", bufsize=1 << 20) as archive:
                for member in archive:
                    cli_socket.raise_if_cancelled(process)
                    match = _IN_REPOSITORY.fullmatch(member.name)
                    if match and member.isfile() and (with_packages or member.name[-4:] != ".deb"):
                        _copy(archive, member, f"{folder}/{match.group(1)}")
            process.communicate()
        except tarfile.TarError:
            process.kill()
    if process.returncode != 0:
        hint = "If its download was cut short, download it again."
        raise Problem("bad-installer", f"{path} cannot be unpacked", hint=hint)


def _copy(archive: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> None:
    content = archive.extractfile(member)
    assert content is not None
    with open(path, "wb") as file:
        shutil.copyfileobj(content, file, 1 << 20)
    os.chmod(path, 0o644)
