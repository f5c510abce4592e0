"""Keep a folder with one of libtorch's zips unpacked in it, as the folder's owner."""

import os
import posixpath
import shutil
import stat
import tempfile
import time
import zipfile
import zlib
from typing import List, Optional

from ..base import cli_socket, failure_hints, files, layout, notes, system
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.typed import TypedDict
from ..net import downloader
from ..nvidia import cudnn_links
from ..state import created_folders
from .states import LibtorchState

CMAKE_CONFIG = "share/cmake/Torch/TorchConfig.cmake"
_NOTE = ".wslcuda.json"


class Options(TypedDict):
    """These are the options of the module `libtorch`."""

    path: str
    url: str
    refresh: bool


def get_zip_name(url: str) -> str:
    """Return the URL without its server, so that another mirror changes nothing."""
    return url.rpartition("/libtorch/")[2]


def observe(path: str) -> LibtorchState:
    state = _classify(path)
    is_libtorch = state == "libtorch"
    parent = files.find_nearest_existing(os.path.dirname(os.path.realpath(path)))
    return {
        "path": path,
        "state": state,
        "version": (files.read_text(path + "/build-version") or "").strip()[:80],
        "zip": _read_zip_name(path) if is_libtorch else None,
        "writable": os.path.isdir(parent) and os.access(parent, os.W_OK | os.X_OK),
        "free_bytes": shutil.disk_usage(parent).free,
        "missing_links": sorted(cudnn_links.find_missing(path)) if is_libtorch else [],
    }


def is_current(state: LibtorchState, url: str, refresh: bool) -> bool:
    """Tell whether the folder holds this zip. If not, refuse a folder that cannot take it."""
    if state["zip"] == get_zip_name(url) and not refresh:
        return True
    hint = "Name a new or empty folder of yours with --libtorch."
    if state["state"] == "other":
        raise Problem("bad-environment", f"{state['path']} exists and is no libtorch", hint=hint)
    if not state["writable"]:
        raise Problem("bad-environment", f"{state['path']} cannot be written", hint=hint)
    return False


def fetch_size(url: str) -> int:
    hint = "Its name follows PyTorch's pattern. Try another --torch, or check --torch-mirror."
    return downloader.fetch_size(url, "libtorch", hint)


def converge(options: Options, check: bool) -> Changes:
    """Do the work of the module `libtorch`."""
    owner, url = system.find_caller(), options["url"]
    state = observe(system.expand_path(options["path"], owner))
    if is_current(state, url, options["refresh"]):
        if not check:
            cudnn_links.create(state["path"])
        return {"added": state["missing_links"]} if state["missing_links"] else {}
    result: Changes = {"added": [f"{get_zip_name(url)} in {state['path']}"]}
    if check:
        return result
    path = layout.to_slashes(os.path.realpath(state["path"]))
    archive = (
        f"{system.get_cache(owner['home'])}/downloads/{files.hash_bytes(url.encode())[:16]}.zip"
    )
    downloader.download(url, archive)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    staging = created_folders.get_staging_path(path)
    try:
        shutil.rmtree(staging, ignore_errors=True)
        _unpack(archive, staging)
        cudnn_links.create(staging)
        notes.write(f"{staging}/{_NOTE}", "zip", get_zip_name(url))
        _put_in_place(staging, path, state["state"])
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        os.unlink(archive)
    return result


def _classify(path: str) -> str:
    if not os.path.lexists(path) or (os.path.isdir(path) and not os.listdir(path)):
        return "absent"
    is_libtorch = all(os.path.exists(f"{path}/{name}") for name in (CMAKE_CONFIG, "build-version"))
    return "libtorch" if is_libtorch else "other"


def _put_in_place(staging: str, path: str, state: str) -> None:
    if state == "libtorch":  # It may hold files of the user's.
        prefix = os.path.basename(path) + time.strftime(".before-%Y%m%d-")
        aside = tempfile.mkdtemp(prefix=prefix, dir=os.path.dirname(path))
        os.rmdir(aside)
        created_folders.note(staging, had_folder=True, earlier=os.path.basename(aside))
        os.rename(path, aside)
    else:
        created_folders.note(staging, had_folder=os.path.isdir(path))
        if os.path.isdir(path):
            os.rmdir(path)
    os.rename(staging, path)


def _read_zip_name(path: str) -> Optional[str]:
    name = notes.read(f"{path}/{_NOTE}", "zip")
    return None if name is None else str(name)


def _unpack(archive: str, folder: str) -> None:
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = [member for member in zipped.infolist() if not member.filename.endswith("/")]
            _require_safe(zipped, members, os.path.dirname(folder))
            # Links last, so that no file is written through one.
            for number, member in enumerate(sorted(members, key=_is_link)):
                cli_socket.report("installing", number / len(members))
                cli_socket.raise_if_cancelled()
                _extract(zipped, member, folder + "/" + member.filename.partition("/")[2])
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise Problem("bad-archive", f"the download is no sound zip: {error}") from None
    if _classify(folder) != "libtorch":
        raise Problem("bad-archive", "the zip holds no libtorch")


def _require_safe(zipped: zipfile.ZipFile, members: List[zipfile.ZipInfo], parent: str) -> None:
    for member in members:
        name = member.filename
        is_inside = name.startswith("libtorch/") and posixpath.normpath(name) == name
        # A library's other names are links beside it.
        target = zipped.open(member).read(4096) if _is_link(member) else b""
        if not is_inside or set(name) & set("\\:") or b"/" in target or target == b"..":
            evidence = [f"It has the entry {name!r}."]
            raise Problem("bad-archive", "the zip reaches outside its folder", evidence)
    if sum(member.file_size for member in members) > shutil.disk_usage(parent).free:
        raise Problem(
            "no-space", f"there is not enough room in {parent}", hint=failure_hints.NO_SPACE
        )


def _is_link(member: zipfile.ZipInfo) -> bool:
    return stat.S_ISLNK(member.external_attr >> 16)


def _extract(zipped: zipfile.ZipFile, member: zipfile.ZipInfo, path: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if _is_link(member):
        os.symlink(os.fsdecode(zipped.read(member)), path)
        return
    with zipped.open(member) as source, open(path, "xb") as file:
        shutil.copyfileobj(source, file, 1 << 20)
    if member.external_attr >> 16 & 0o100:
        os.chmod(path, os.stat(path).st_mode | (os.stat(path).st_mode & 0o444) >> 2)
