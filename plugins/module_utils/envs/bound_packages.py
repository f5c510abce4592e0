"""Install each package that is bound to an index or to a hash, by itself and before the others.

An installer is content with what is there. So if torch had brought NumPy along, no later step would
look at NumPy's index or its hash; and pip, given several indexes, may take a pin from any.
"""

from typing import Dict, List, Optional, Sequence

from ..addons import addon_notes
from ..base import distributions
from ..installers.installer_choice import Installer
from ..installers.installer_options import Sources
from ..installers.pip import Pip
from . import resolution_note, venv_files
from .states import VenvState
from .venv_options import Target


def list_specs(wanted: Target) -> Dict[str, str]:
    """Return the requirement of each bound package."""
    if wanted.get("wheels"):
        return {}  # A lock binds them all.
    resolution = wanted.get("resolution", {})
    pins, origins = resolution.get("pins", {}), resolution.get("origins", {})
    lines = {
        distributions.parse_name(line): line for line in wanted["additions"] if "://" not in line
    }
    named = set(lines) & set(pins) if resolution.get("without_pypi") else set()
    specs = {
        name: f"{name}=={pins[name]}" if name in pins else lines[name]
        for name in sorted(filter(None, {*origins, *named}))
        if name in pins or name in lines
    }
    return {**specs, **resolution.get("hashed", {})}


def narrow(sources: Sources, origin: Optional[str]) -> Sources:
    """Return the sources of a package that comes from this index, if it comes from one."""
    return (
        {**sources, "indexes": [origin], "find_links": [], "without_pypi": True}
        if origin
        else sources
    )


def install(
    installer: Installer,
    wanted: Target,
    before: VenvState,
    changing: Sequence[str],
    are_built: bool,
) -> str:
    """Install the wheels among them, or else the source archives.

    `changing` are the requirements that this run is for. A package of theirs is installed again,
    because what is there has not been held to these hashes.
    """
    resolution, specs = wanted.get("resolution", {}), list_specs(wanted)
    built, installed = wanted.get("addons", {}).get("sources", {}), before.get("packages", {})
    again = set(map(distributions.parse_name, changing)) & set(resolution.get("hashed", {}))
    again.update(resolution_note.list_moved(before, wanted))
    addons = addon_notes.read_all(wanted["path"])  # Their own install has seen to those.
    groups: Dict[Optional[str], List[str]] = {}
    for name in specs:
        if (name in built) == are_built and not (are_built and name in addons):
            origin = resolution.get("origins", {}).get(name)
            groups.setdefault(
                (wanted["index_url"] or "") if name in wanted["packages"] else origin, []
            ).append(name)
    log = ""
    for origin, names in groups.items():
        lines = [specs[name] for name in names]
        reinstall = [name for name in names if name in again and name in installed]
        if origin and origin == wanted["index_url"]:
            log += installer.install_from(origin, lines, reinstall)
            continue
        sources: Sources = {} if origin == "" else narrow(resolution, origin)
        if are_built and not isinstance(installer, Pip):  # uv takes only a build's tools elsewhere.
            sources = {**sources, "without_pypi": bool(resolution.get("without_pypi"))}
        log += installer.add(lines, venv_files.list_caps(wanted), sources, False, reinstall)
    return log
