"""Find out, before any change, whether what an environment needs can be downloaded."""

import http.client
from typing import Optional

from . import network, system, uv_download
from .problem import Json, Problem
from .uv import Uv


def require_reachable(wanted: Json, user: Optional[str], python_to_download: Optional[str]) -> None:
    owner = system.owner(user)
    if wanted["index_url"] and wanted["index_url"].startswith("http"):
        _require(wanted["index_url"] + "/torch/", "the host cannot reach the index", None)
    # Root does not run a uv from the user's home.
    program = uv_download.find(owner["home"] if owner["is_caller"] else "/root", wanted["uv"])
    if program is None:
        return  # Fetching uv is the first change, and the role reports its failure.
    uv = Uv(program, wanted)
    uv.require_pypi()
    if not python_to_download:
        return
    hint = "Name an installed Python with --python PATH, or a mirror with --python-mirror."
    url = uv.python_url(python_to_download)
    if url is None:
        raise Problem(
            "no-such-python", f"uv has no Python {python_to_download} to download", hint=hint
        )
    _require(url, f"Python {python_to_download} cannot be downloaded", hint)


def _require(url: str, message: str, hint: Optional[str]) -> None:
    try:
        network.active().open(url, 30).close()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise network.failure(message, url, error, hint) from None
