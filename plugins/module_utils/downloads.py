"""Find out, before any change, whether what an environment needs can be downloaded."""

from typing import Dict, List, Optional

from . import (
    additions,
    fetching,
    installers,
    network,
    system,
    torch_index,
    uv_download,
    venv_files,
    web,
)
from .problem import Json, Problem
from .uv import Uv


def require_reachable(
    wanted: Json,
    user: Optional[str],
    python_to_download: Optional[str],
    resolves_torch: bool = False,
) -> None:
    owner = system.owner(user)
    _require_torchs_sources(wanted)
    home = _home_of_uv(owner)
    if installers.uses_pip(wanted, home):
        if python_to_download:
            installers.python_for(python_to_download, is_pip=True)
        return
    program = uv_download.find(home, wanted["uv"])
    if program is None:
        return  # Fetching uv is the first change, and the role reports its failure.
    uv = Uv(program, wanted)
    if "pip" not in wanted["files"]:  # Whoever brings that may have brought everything.
        uv.require_pypi()
    if _from_pypi(wanted):
        uv.require_addable(_from_pypi(wanted), venv_files.caps(wanted))
    if resolves_torch and not (wanted["files"] or wanted.get("wheels")):
        uv.require_resolvable(venv_files.constraints(wanted), wanted["index_url"])
    if not python_to_download:
        return
    hint = "Name an installed Python with --python PATH, or a mirror with --python-mirror."
    url = uv.python_url(python_to_download)
    if url is None:
        raise Problem(
            "no-such-python", f"uv has no Python {python_to_download} to download", hint=hint
        )
    _require(url, f"Python {python_to_download} cannot be downloaded", hint)


def foresee(
    wanted: Json, user: Optional[str], present: Dict[str, str], resolves_torch: bool
) -> Optional[Dict[str, str]]:
    """Return the versions that the install would end with, or None where that cannot be known."""
    program = uv_download.find(_home_of_uv(system.owner(user)), wanted["uv"])
    if program is None:
        return None
    pins = venv_files.constraints(wanted) if resolves_torch else []
    excluded = [*wanted["files"], *([] if resolves_torch else wanted["packages"])]
    index = wanted["index_url"] if resolves_torch else None
    requirements = [*pins, *wanted["extras"], *_from_pypi(wanted)]
    return Uv(program, wanted).foresee(requirements, index, present, excluded)


def _home_of_uv(owner: Json) -> str:
    """Root does not run a uv from the user's home."""
    return str(owner["home"]) if owner["is_caller"] else "/root"


def _require_torchs_sources(wanted: Json) -> None:
    for each in wanted["files"].values():
        if fetching.is_url(each["source"]):
            fetching.size(each["source"].partition("#")[0], "the wheel")
    needs_index = set(wanted["packages"]) - set(wanted["files"])
    if needs_index and wanted["index_url"] and wanted["index_url"].startswith("http"):
        page = torch_index.locate_from_host(wanted["index_url"]).page_of("torch")
        _require(page, "the host cannot reach the index", None)


def _from_pypi(wanted: Json) -> List[str]:
    specs = map(additions.without_hashes, wanted["additions"])
    named = (each for each in specs if additions.name_in(each) not in (None, *wanted["files"]))
    return [each for each in named if "@" not in each]


def _require(url: str, message: str, hint: Optional[str]) -> None:
    try:
        web.open_url(network.active(), url, 30).close()
    except web.FAILURES as error:
        raise web.failure(message, url, error, hint) from None
