"""Which of an environment's packages an install replaces, beside torch and its companions."""

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from wslcuda.components.system import change_text
from wslcuda.inputs import requirements_txt
from wslcuda.results import Step
from wslcuda.target import Json
from wslcuda.target.base import distributions
from wslcuda.target.envs import venv_state


def steps(role: str, wanted: Json, state: Json, foreseen: dict[str, str] | None) -> list[Step]:
    """`foreseen` is uv's answer. Without it, only what the request itself names is known."""
    present: dict[str, str] = state.get("packages", {})
    exact = {**wanted.get("wheels", {}), **wanted.get("files", {})}
    becoming = (
        _by_specs([*wanted.get("extras", []), *wanted["additions"]], present)
        | (foreseen or {})
        | {name: each["version"] for name, each in exact.items()}
    )
    items = [
        change_text(name, present[name], version)
        for name, version in sorted(becoming.items())
        if name in present
        and name not in venv_state.MATCHED_SET
        and not _is_same(present[name], version)
    ]
    return [Step(role, "replace", items, f"in {state['path']}")] if items else []


def warn_of_unforeseen(path: str) -> str:
    return (
        "What the new packages need is known only once they install, so more may be replaced in "
        f"{path} than is listed."
    )


def _by_specs(specs: list[str], present: dict[str, str]) -> dict[str, str]:
    found = {}
    for each in filter(None, map(requirements_txt.parse_line, specs)):
        name = distributions.normalize_name(each.name)
        # A marker is for the host's Python to judge.
        if name in present and not each.marker and not _is_within(present[name], each.specifier):
            found[name] = str(each.specifier).removeprefix("==")
    return found


def _is_within(version: str, specifier: SpecifierSet) -> bool:
    try:
        return specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def _is_same(old: str, new: str) -> bool:
    try:
        return Version(old) == Version(new)
    except InvalidVersion:
        return old == new
