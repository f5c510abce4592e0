"""Share a built wheel among the hosts of one run, through the controller."""

import contextlib
import os
import shutil
import urllib.request
from typing import Callable, Optional
from urllib.parse import quote

from ..base import cli_socket, shell
from ..net import http_client, network
from . import labels

_SILENCE_S = 60
_BUSY, _YOURS = 202, 204


def obtain(key: str, work: str, build: Callable[[], str]) -> str:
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
