"""Plan what pip's packages need in a venv and in conda's environment alike."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from wslcuda.components import steps
from wslcuda.components.base import DesiredState
from wslcuda.hosts.link import Link
from wslcuda.inputs import requirements_txt
from wslcuda.results import Step
from wslcuda.solve.joint.uv import read_index_config
from wslcuda.target.base import distributions
from wslcuda.target.envs import venv_state

if TYPE_CHECKING:
    from wslcuda.target.envs.states import PythonEnvironment


class PypiMirror(NamedTuple):
    url: str | None
    steps: list[Step]
    has_extra_indexes: bool = False


def choose_pypi_mirror(
    role: str, goal: DesiredState, path: str, prefers_pip: bool, link: Link
) -> PypiMirror:
    """Return the mirror that the request names, or else the one that uv or pip is set up with.

    The steps name that and the user's extra indexes. The link is given their logins and CAs.
    """
    request = goal.request
    has_packages = (goal.constraints.additions or request.lock) and not request.bundle
    kept = goal.machine.record.mirrors.get("pypi_mirror")
    is_kept = kept and kept == request.pypi_mirror and "pypi_mirror" not in request.typed
    why = "in place of PyPI, as in an earlier run; --pypi-mirror none drops it"
    planned = [Step(role, "use index", [kept], why)] if kept and is_kept else []
    if link.is_replay or (request.pypi_mirror and not has_packages):
        return PypiMirror(request.pypi_mirror, planned)
    config = read_index_config(goal.machine.owner.name, path, prefers_pip, link)
    extras = config["extra"] if has_packages and not goal.constraints.declared.no_index else []
    planned += [
        Step(role, "use index", [extra["url"]], f"before PyPI, as {extra['source']} says")
        for extra in extras
    ]
    if request.pypi_mirror or not config["mirror"]:
        return PypiMirror(request.pypi_mirror, planned, bool(extras))
    url, source, *_ = config["mirror"]
    step = Step(role, "use index", [url], f"in place of PyPI, as {source} says")
    return PypiMirror(url, [*planned, step], bool(extras))


def list_replacement_steps(
    role: str, state: "PythonEnvironment", specs: Sequence[str], resolved: Mapping[str, str]
) -> list[Step]:
    """List the installed packages that an install replaces, beside torch and its companions.

    `resolved` holds the exact versions that are known. For the others, only `specs` tell.
    """
    installed = state.get("packages", {})
    items = [
        steps.format_change(name, installed[name], version)
        for name, version in sorted({**_find_unmet(specs, installed), **resolved}.items())
        if name in installed
        and name not in venv_state.MATCHED_SET
        and not _is_same_version(installed[name], version)
    ]
    return steps.drop_empty(Step(role, "replace", items, f"in {state['path']}"))


def warn_of_unknown_replacements(path: str) -> str:
    return (
        "What the new packages need is known only once they install, so more may be replaced in "
        f"{path} than is listed."
    )


def _find_unmet(specs: Sequence[str], installed: dict[str, str]) -> dict[str, str]:
    """Return the specifier of each installed package whose version it rules out."""
    unmet = {}
    for requirement in filter(None, map(requirements_txt.parse_line, specs)):
        name = distributions.normalize_name(requirement.name)
        # A marker is for the host's Python to judge.
        if name not in installed or requirement.marker:
            continue
        if not _is_within(installed[name], requirement.specifier):
            unmet[name] = str(requirement.specifier).removeprefix("==")
    return unmet


def _is_within(version: str, specifier: SpecifierSet) -> bool:
    try:
        return specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def _is_same_version(old: str, new: str) -> bool:
    try:
        return Version(old) == Version(new)
    except InvalidVersion:
        return old == new
