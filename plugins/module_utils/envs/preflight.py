"""Find out, before any change, whether what an environment needs can be downloaded."""

import contextlib
from typing import Dict, List, Optional

from ..base import distributions, failure_hints, system
from ..base.problem import Problem
from ..installers import installer_choice, resolver, torch_index, uv, uv_download
from ..installers.installer_options import LockedWheel
from ..net import downloader, http_client, network
from ..toolchain import old_python
from . import extra_packages, venv_files
from .venv_options import DownloadOptions


def require_reachable(
    wanted: DownloadOptions,
    user: Optional[str],
    python_to_download: Optional[str],
    resolves_torch: bool = False,
) -> int:
    """Refuse what cannot be had. Return the bytes of what torch needs, where that is resolved."""
    _require_torch_sources(wanted)
    home = uv_download.find_trusted_home(system.find_owner(user))
    if installer_choice.uses_pip(wanted, home):
        if python_to_download:
            installer_choice.resolve_python(python_to_download, is_pip=True)
        return 0
    program = uv_download.find(home, wanted["uv"])
    if program is None:
        return 0  # Fetching uv is the first change, and the role reports its failure.
    size = 0
    if not wanted.get("resolution", {}).get("pins"):  # Or the solver has just asked all this.
        try:
            with resolver.borrow_workspace(wanted, user) as workspace:
                if "pip" not in wanted["files"]:  # Whoever brings that may have brought everything.
                    _require_pypi(workspace, wanted)
                is_open = resolves_torch and not (wanted["files"] or wanted.get("wheels"))
                size = _require_dependencies(workspace, wanted) if is_open else 0
        except Problem as problem:
            # uv cannot start a Python before 3.10 without distutils, which apt has yet to bring.
            if problem.code != "uv-unavailable":
                raise
    if python_to_download:
        _require_python(python_to_download, {**wanted, "uv": program})
    return size


def predict_versions(
    wanted: DownloadOptions, user: Optional[str], present: Dict[str, str], resolves_torch: bool
) -> Optional[Dict[str, str]]:
    """Return the versions that the install would end with, or None where that cannot be known.

    A dry run will not do: it starts the environment's Python before any consent.
    """
    if not uv_download.find(uv_download.find_trusted_home(system.find_owner(user)), wanted["uv"]):
        return None
    pins = venv_files.list_constraints(wanted) if resolves_torch else []
    question = _ask([*pins, *wanted["extras"], *_list_pypi_specs(wanted)], wanted, resolves_torch)
    question["excluded"] = [*wanted["files"], *([] if resolves_torch else wanted["packages"])]
    question["preferred"] = present
    with contextlib.suppress(Problem), resolver.borrow_workspace(wanted, user) as workspace:
        return resolver.answer(workspace, [question])[0]["versions"] or None
    return None


def require_obtainable(wanted: DownloadOptions, user: Optional[str], names: List[str]) -> None:
    """Refuse a lock if no index has one of the named wheels with a locked hash."""
    locked = {name: wanted["wheels"][name] for name in names}
    with resolver.borrow_workspace(wanted, user) as workspace:

        def find(wheels: Dict[str, LockedWheel]) -> Dict[str, resolver.Origin]:
            pins = [f"{name}=={wheel['version']}" for name, wheel in wheels.items()]
            return resolver.locate(workspace, _ask(pins, wanted, True), with_hashes=True)

        offered = find(locked)
        if not offered:
            gone = [name for name in locked if not find({name: locked[name]})]
            evidence = [f"{name} {locked[name]['version']} is on no index." for name in gone]
            message = "the lock file names wheels that can no longer be had"
            raise Problem("lock-expired", message, evidence)
    mismatches = [
        f"{name} {wheel['version']} has none of the locked hashes."
        for name, wheel in locked.items()
        if not set(wheel["sha256"]) & set(offered[name]["sha256"])
    ]
    if mismatches:
        hint = "If the mirror is right, the files have been replaced since: find out by whom."
        raise Problem("wrong-hash", "the index has other files than were locked", mismatches, hint)


def _ask(requirements: List[str], wanted: DownloadOptions, has_torch: bool) -> resolver.Question:
    question = resolver.build_question(str(wanted["python_version"]), requirements)
    return {**question, "extra_index": wanted["index_url"] if has_torch else None}


def _require_pypi(workspace: resolver.Workspace, wanted: DownloadOptions) -> None:
    question = _ask(["pip"], wanted, False)
    [answer] = resolver.answer(workspace, [{**question, "with_dependencies": False}])
    if answer["conflict"]:
        hint = "Check the network, or name a mirror with --pypi-mirror."
        evidence = answer["conflict"].splitlines()[:6]
        raise failure_hints.explain(
            Problem("mirror-unreachable", "PyPI does not answer", evidence, hint)
        )


def _require_dependencies(workspace: resolver.Workspace, wanted: DownloadOptions) -> int:
    question = _ask(venv_files.list_constraints(wanted), wanted, True)
    try:
        [answer] = resolver.answer(workspace, [question])
    except Problem:
        return 0  # The install tries again, and says more.
    conflict = answer["conflict"]
    if conflict and not resolver.is_about_damage(conflict):
        hint = "If a mirror lacks it, name another with --pypi-mirror. Else try another torch."
        message = "torch's dependencies cannot be installed"
        raise Problem("no-solution", message, conflict.splitlines()[:6], hint)
    return answer["bytes"]


def _require_python(version: str, wanted: DownloadOptions) -> None:
    if old_python.is_needed(version):
        old_python.resolve(version, wanted.get("conda_channel"))
        return
    hint = "Name an installed Python with --python PATH, or a mirror with --python-mirror."
    _, url = uv.find_python(wanted, version)
    if not url:
        raise Problem("no-such-python", f"uv has no Python {version} to download", hint=hint)
    _require_url(url, f"Python {version} cannot be downloaded", hint)


def _require_torch_sources(wanted: DownloadOptions) -> None:
    for wheel in wanted["files"].values():
        if downloader.is_url(wheel["source"]):
            downloader.fetch_size(wheel["source"].partition("#")[0], "the wheel")
    needs_index = set(wanted["packages"]) - set(wanted["files"]) and not wanted.get("image")
    if needs_index and wanted["index_url"] and wanted["index_url"].startswith("http"):
        page = torch_index.locate_from_host(wanted["index_url"]).get_page_url("torch")
        _require_url(page, "the host cannot reach the index", None)


def _list_pypi_specs(wanted: DownloadOptions) -> List[str]:
    if wanted.get("resolution"):
        return []  # They have been resolved, or need an index that is not to be asked yet.
    specs = map(extra_packages.strip_hashes, wanted["additions"])
    named = (spec for spec in specs if distributions.parse_name(spec) not in ("", *wanted["files"]))
    return [spec for spec in named if "@" not in spec]


def _require_url(url: str, message: str, hint: Optional[str]) -> None:
    try:
        http_client.open_url(network.get_active(), url, 30).close()
    except http_client.FAILURES as error:
        raise http_client.explain_failure(message, url, error, hint) from None
