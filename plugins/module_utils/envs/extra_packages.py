"""Track the user's further packages: `additions` are specs, and `files` are wheels.

Only an installer can tell whether a spec is met, so each is noted with the versions that met it.
"""

import re
from typing import Dict, List, Sequence, Set

from ..base import distributions, files, notes
from ..base.problem import Problem
from ..installers.installer_options import WheelFile
from ..state import ownership
from .states import PythonEnvironment
from .venv_options import Contents

NOTE = "wslcuda/additions.json"


def observe(venv: str) -> Dict[str, Dict[str, str]]:
    """Return the versions that met each spec. Without them the installer is just asked again."""
    specs = notes.read(f"{venv}/{NOTE}", "specs")
    if not (isinstance(specs, dict) and all(isinstance(met_by, dict) for met_by in specs.values())):
        return {}
    return {
        key: {name: str(version) for name, version in met_by.items()}
        for key, met_by in specs.items()
    }


def list_missing(state: PythonEnvironment, wanted: Contents) -> List[str]:
    """List the wheel files and the specs still to be installed, but for torch's own set."""
    wheels = [
        f"{name} {wheel['version']}"
        for name, wheel in find_missing_files(state, wanted).items()
        if name not in wanted["packages"]
    ]
    return [*wheels, *list_unmet_specs(state, wanted["additions"])]


def list_unmet_specs(state: PythonEnvironment, specs: Sequence[str]) -> List[str]:
    installed, noted = state.get("packages", {}), state.get("additions", {})

    def is_met(spec: str) -> bool:
        met_by = noted.get(_hash_spec(spec))
        return met_by is not None and all(installed.get(name) == met_by[name] for name in met_by)

    return [spec for spec in specs if not is_met(spec)]


def list_names(venv: str, specs: Sequence[str]) -> Set[str]:
    """Return the packages that have met these specs."""
    noted = observe(venv)
    return {name for spec in specs for name in noted.get(_hash_spec(spec), {})}


def find_missing_files(state: PythonEnvironment, wanted: Contents) -> Dict[str, WheelFile]:
    installed = state.get("packages", {})
    named = wanted["files"].items()
    return {name: wheel for name, wheel in named if installed.get(name) != wheel["version"]}


def strip_hashes(spec: str) -> str:
    return spec.partition(" --hash")[0]


def require_plain(specs: Sequence[str]) -> None:
    """Refuse an option among the specs: in a requirements file it could name another index."""
    for spec in specs:
        if not spec.isprintable() or not re.match(r"-e [^-\s]|[^-\s]", spec):
            raise Problem("bad-setting", f"{spec!r} is not a requirement")


def write_note(venv: str, specs: Sequence[str]) -> None:
    present = distributions.list_installed(venv)
    from_urls = [name for name, package in present.items() if package.is_from_url()]
    noted = observe(venv)
    for spec in specs:
        named = distributions.parse_name(spec)
        names = [named] if named else from_urls
        noted[_hash_spec(spec)] = {name: present[name].version for name in names if name in present}
    notes.write(f"{venv}/{NOTE}", "specs", noted)
    ownership.add(venv, [NOTE])


def _hash_spec(spec: str) -> str:
    """Return a spec's key. The spec may name a private server, and keys get into snapshots."""
    return files.hash_bytes(files.encode(spec))[:16]
