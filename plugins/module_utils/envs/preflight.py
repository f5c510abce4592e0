"""Find out, before any change, whether what an environment needs can be downloaded."""

from typing import Dict, List, Optional

from ..base import system
from ..base.problem import Problem
from ..installers import installer_choice, torch_index, uv_download
from ..installers.uv import Uv
from ..net import downloader, http_client, network
from ..toolchain import old_python
from . import extra_packages, venv_files
from .venv_options import DownloadOptions


def require_reachable(
    wanted: DownloadOptions,
    user: Optional[str],
    python_to_download: Optional[str],
    resolves_torch: bool = False,
) -> None:
    """Refuse an install whose indexes, wheels, packages or Python cannot be had."""
    owner = system.find_owner(user)
    _require_torch_sources(wanted)
    home = uv_download.find_trusted_home(owner)
    if installer_choice.uses_pip(wanted, home):
        if python_to_download:
            installer_choice.resolve_python(python_to_download, is_pip=True)
        return
    program = uv_download.find(home, wanted["uv"])
    if program is None:
        return  # Fetching uv is the first change, and the role reports its failure.
    uv = Uv(program, wanted["path"], wanted, wanted["python_version"])
    if "pip" not in wanted["files"]:  # Whoever brings that may have brought everything.
        uv.require_pypi()
    specs = _list_pypi_specs(wanted)
    if specs:
        uv.require_addable(specs, venv_files.list_caps(wanted))
    if resolves_torch and not (wanted["files"] or wanted.get("wheels")):
        uv.require_resolvable(venv_files.list_constraints(wanted), wanted["index_url"])
    if not python_to_download:
        return
    if old_python.is_needed(python_to_download):
        old_python.resolve(python_to_download, wanted.get("conda_channel"))
        return
    hint = "Name an installed Python with --python PATH, or a mirror with --python-mirror."
    url = uv.find_python_url(python_to_download)
    if url is None:
        raise Problem(
            "no-such-python", f"uv has no Python {python_to_download} to download", hint=hint
        )
    _require_url(url, f"Python {python_to_download} cannot be downloaded", hint)


def predict_versions(
    wanted: DownloadOptions, user: Optional[str], present: Dict[str, str], resolves_torch: bool
) -> Optional[Dict[str, str]]:
    """Return the versions that the install would end with, or None where that cannot be known."""
    program = uv_download.find(uv_download.find_trusted_home(system.find_owner(user)), wanted["uv"])
    if program is None:
        return None
    pins = venv_files.list_constraints(wanted) if resolves_torch else []
    excluded = [*wanted["files"], *([] if resolves_torch else wanted["packages"])]
    index = wanted["index_url"] if resolves_torch else None
    requirements = [*pins, *wanted["extras"], *_list_pypi_specs(wanted)]
    uv = Uv(program, wanted["path"], wanted, wanted["python_version"])
    return uv.predict_versions(requirements, index, present, excluded)


def _require_torch_sources(wanted: DownloadOptions) -> None:
    for wheel in wanted["files"].values():
        if downloader.is_url(wheel["source"]):
            downloader.fetch_size(wheel["source"].partition("#")[0], "the wheel")
    needs_index = set(wanted["packages"]) - set(wanted["files"])
    if needs_index and wanted["index_url"] and wanted["index_url"].startswith("http"):
        page = torch_index.locate_from_host(wanted["index_url"]).get_page_url("torch")
        _require_url(page, "the host cannot reach the index", None)


def _list_pypi_specs(wanted: DownloadOptions) -> List[str]:
    if wanted.get("resolution"):
        return []  # They have been resolved, or need an index that is not to be asked yet.
    specs = map(extra_packages.strip_hashes, wanted["additions"])
    named = (
        spec for spec in specs if extra_packages.parse_name(spec) not in (None, *wanted["files"])
    )
    return [spec for spec in named if "@" not in spec]


def _require_url(url: str, message: str, hint: Optional[str]) -> None:
    try:
        http_client.open_url(network.get_active(), url, 30).close()
    except http_client.FAILURES as error:
        raise http_client.explain_failure(message, url, error, hint) from None
