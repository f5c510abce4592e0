"""Give a solved stack's whole set with its files' hashes, as a pylock.toml or for our own lock."""

import msgspec
from msgspec import Struct

from wslcuda.inputs import reader
from wslcuda.lockfile import Wheel
from wslcuda.machine.model import Machine
from wslcuda.resolve.lines import list_published_versions
from wslcuda.resolve.uv import Uv, build_question
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.addons import known
from wslcuda.target.addons.addon_options import AddonState
from wslcuda.target.envs import extra_packages
from wslcuda.target.envs.venv_state import MATCHED_SET


class _File(Struct, frozen=True):
    hashes: dict[str, str] = {}


class _Package(Struct, frozen=True):
    name: str
    version: str
    wheels: list[_File] = []
    sdist: _File | None = None


def render_pylock(solution: Solution, machine: Machine, uv: Uv) -> str:
    """Resolve once more against torch's own index, keeping to what is planned or installed."""
    stack, declared = solution.stack, solution.inputs.declared
    state = machine.get_venv_state(stack.venv or "")
    installed, left = list_published_versions(state), list_unlockable(solution)
    lines = [line for line in declared.lines if line.text in solution.inputs.additions]
    named = [
        extra_packages.strip_hashes(line.text)
        for line in lines
        if line.is_from_index and line.name not in left
    ]
    # What earlier runs added stays in the environment, so it is part of the stack.
    earlier = {name for met_by in state.get("additions", {}).values() for name in met_by}
    earlier -= {
        name for name, addon in state.get("addons", {}).items() if _is_beyond_pypi(name, addon)
    }
    earlier -= {*left, *MATCHED_SET, *(line.name for line in lines)}
    is_from_indexes = all(line.is_from_index for line in lines) and not solution.request.path
    named += [
        f"{name}=={installed[name]}"
        for name in sorted(earlier)
        if name in installed and is_from_indexes
    ]
    pins = [f"{name}=={version}" for name, version in stack.packages.items()]
    question = build_question(str(stack.python), machine.system, declared, stack.as_of)
    question["requirements"] = [*named, *solution.extras, *([] if stack.index_url else pins)]
    question["excluded"] = [name for name in left if extra_packages.parse_name(name) == name]
    question["preferred"] = installed | list_published_versions(state, stack.resolved)
    if stack.index_url:
        question["torch_index"], question["from_torch_index"] = stack.index_url, pins
    return uv.export(uv.tie_triton(question))


def list_unlockable(solution: Solution) -> list[str]:
    """Name what comes from a URL or a project's own index, of which a lock may name neither."""
    lines = (
        line for line in solution.inputs.declared.lines if line.text in solution.inputs.additions
    )
    unresolved = solution.resolution.unresolved if solution.resolution else []
    return [
        line.name or line.text
        for line in lines
        if not line.is_expanded
        and (
            line in unresolved
            or not (line.is_from_index and known.get(line.name).is_on_pypi)
            or "+" in line.text
        )
    ]


def _is_beyond_pypi(name: str, addon: AddonState) -> bool:
    return addon["origin"] != "index" or not known.get(name).is_on_pypi


def parse_wheels(pylock: str) -> dict[str, Wheel]:
    listed = reader.parse_toml(pylock, "uv's pylock.toml").get("packages", [])
    hashes = {}
    for package in msgspec.convert(listed, list[_Package]):
        files = [*package.wheels, *filter(None, [package.sdist])]
        digests = sorted(file.hashes["sha256"] for file in files if "sha256" in file.hashes)
        if not digests:
            raise Problem("wrong-hash", "the index gives no sha256 for " + package.name)
        hashes[package.name] = {"version": package.version, "sha256": digests}
    return msgspec.convert(hashes, dict[str, Wheel])
