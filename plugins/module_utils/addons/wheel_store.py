"""Keep each built wheel in its owner's cache, under all that it depends on."""

import contextlib
import glob
import json
import os
import shutil
import urllib.request
from typing import Callable, Dict, List, Optional
from urllib.parse import quote

from ..base import as_user, cli_socket, files, notes, shell, system
from ..base.typed import TypedDict
from ..net import http_client, network
from . import build_reads, labels
from .addon_options import Reads

_NOTE = "build.json"
_SILENCE_S = 60
_BUSY, _YOURS = 202, 204


class Settings(TypedDict):
    """These are the inputs that a plan can tell before torch is installed."""

    source: str  # NAME==VERSION, a commit, or a folder's hash.
    torch: str
    cuda: str
    python: str
    arch_list: List[str]


class Inputs(Settings):
    origin: List[str]
    torch_build: str  # The hash of its version.py, which names the commit.
    is_cxx11: bool
    nvcc: str
    system: str
    variables: Dict[str, str]


def get_root(home: str) -> str:
    return system.get_cache(home) + "/wheels"


def get_folder(home: str, inputs: Inputs) -> str:
    key = files.hash_bytes(json.dumps(inputs, sort_keys=True).encode())
    return f"{get_root(home)}/{key[:32]}"


def find(folder: str, source: Optional[str]) -> Optional[str]:
    """Return the folder's wheel, if it is as it was built, and `source` would give the same."""
    wheels = glob.glob(glob.escape(folder) + "/*.whl")
    note = notes.read(f"{folder}/{_NOTE}", "build")
    if len(wheels) == 1 and isinstance(note, dict) and _is_current(note, source):
        return wheels[0] if note.get("sha256") == files.hash_file(wheels[0]) else None
    return None


def find_reads(wheel: str) -> Optional[Reads]:
    note = notes.read(f"{os.path.dirname(wheel)}/{_NOTE}", "build")
    return build_reads.parse(note.get("reads")) if isinstance(note, dict) else None


def _is_current(note: object, source: Optional[str]) -> bool:
    reads = build_reads.parse(note.get("reads")) if isinstance(note, dict) else None
    return build_reads.are_current(reads, source)


def add(folder: str, wheel: str, inputs: Inputs, reads: Reads) -> str:
    """Move a wheel in, and return its new path. The note comes last, so a kill leaves a miss."""
    shutil.rmtree(folder, ignore_errors=True)
    os.makedirs(folder)
    path = f"{folder}/{os.path.basename(wheel)}"
    shutil.move(wheel, path)
    notes.write(
        f"{folder}/{_NOTE}", "build", {**inputs, "reads": reads, "sha256": files.hash_file(path)}
    )
    return path


def list_stored(
    wanted: List[Settings], folders: List[Optional[str]], user: Optional[str]
) -> List[bool]:
    """Tell for each of these whether the store of `user` has such a wheel of that folder."""
    owner = system.find_owner(user)

    def look() -> List[bool]:
        paths = glob.glob(f"{glob.escape(get_root(owner['home']))}/*/{_NOTE}")
        stored = [note for note in (notes.read(path, "build") for path in paths) if note]
        return [
            any(_has_settings(note, settings) and _is_current(note, folder) for note in stored)
            for settings, folder in zip(wanted, folders)
        ]

    return as_user.call(owner, look)


def _has_settings(note: object, settings: Settings) -> bool:
    return isinstance(note, dict) and all(note.get(key) == v for key, v in settings.items())


def find_by_settings(settings: Settings, home: str, source: Optional[str]) -> Optional[str]:
    paths = sorted(glob.glob(f"{glob.escape(get_root(home))}/*/{_NOTE}"))
    fitting = (path for path in paths if _has_settings(notes.read(path, "build"), settings))
    return next(filter(None, (find(os.path.dirname(path), source) for path in fitting)), None)


def obtain_shared(key: str, work: str, build: Callable[[], str]) -> str:
    """Return the wheel that another host has built for this key, or else build and offer it."""
    relay = network.get_active().relay
    if not relay or relay["is_bundle"]:
        return build()
    url = f"{relay['url']}/builds/{key}"
    with contextlib.suppress(*http_client.FAILURES):
        wheel = _await_turn(url, work)
        if wheel:
            return wheel
    try:
        wheel = build()
    except BaseException:
        _send("DELETE", url, None)
        raise
    _send("PUT", f"{url}/{quote(os.path.basename(wheel))}", wheel)
    return wheel


def _await_turn(url: str, work: str) -> Optional[str]:
    """Return the wheel, or None once it is this host's turn. The controller holds each answer."""
    while True:
        cli_socket.raise_if_cancelled()
        patience = http_client.Deadline(shell.LARGE_DOWNLOAD_S)
        with http_client.open_url(
            network.get_active(), url, _SILENCE_S, deadline=patience
        ) as response:
            name = os.path.basename(response.headers.get("X-File", ""))
            if response.status == _BUSY:
                continue
            if response.status == _YOURS or not labels.parse(name):
                return None
            with open(f"{work}/{name}", "wb") as file:
                shutil.copyfileobj(response, file)
                is_whole = file.tell() == int(response.headers["Content-Length"])
            return file.name if is_whole else None


def _send(method: str, url: str, path: Optional[str]) -> None:
    """Tell the controller. If that fails, the other hosts build for themselves."""
    with contextlib.suppress(*http_client.FAILURES), open(path or os.devnull, "rb") as body:
        headers = {"Content-Length": str(os.fstat(body.fileno()).st_size)}
        request = urllib.request.Request(url, body, headers, method=method)
        urllib.request.build_opener().open(request, timeout=_SILENCE_S).close()
