"""Give a solved stack's whole set with its files' hashes, as a pylock.toml or for our own lock."""

import json
from collections.abc import Sequence

import msgspec

from wslcuda.catalog import torch
from wslcuda.inputs import locked_lines, specs
from wslcuda.inputs.declared import Line
from wslcuda.lockfile import Wheel
from wslcuda.machine.model import Machine
from wslcuda.solve.joint import consent
from wslcuda.solve.joint.lines import list_published_versions
from wslcuda.solve.joint.uv import Uv, build_question, tie_to_pypi
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.addons import known
from wslcuda.target.addons.addon_options import AddonState
from wslcuda.target.envs import extra_packages
from wslcuda.target.envs.venv_state import MATCHED_SET
from wslcuda.target.installers import resolver


def render_pylock(solution: Solution, machine: Machine, uv: Uv, needed: Sequence[str] = ()) -> str:
    """Resolve once more against torch's own index, keeping to what is planned or installed.

    `needed` is what the URLs and the folders among the lines need.
    """
    stack = solution.stack
    declared = consent.settle(solution.inputs.declared, solution.request, machine, uv)
    state = machine.get_venv_state(stack.venv or "")
    installed, left = list_published_versions(state), list_elsewhere(solution)
    lines = [line for line in declared.lines if line.text in solution.inputs.additions]
    excluded = {*filter(None, (line.name or line.provides for line in left))}
    excluded |= {line.provides for line in lines if line.provides}
    named = [
        extra_packages.strip_hashes(line.text)
        for line in lines
        if line.is_from_index and line not in left
    ]
    # What earlier runs added stays in the environment, so it is part of the stack.
    earlier = {name for met_by in state.get("additions", {}).values() for name in met_by}
    earlier -= {
        name for name, addon in state.get("addons", {}).items() if _is_beyond_pypi(name, addon)
    }
    earlier -= {*excluded, *MATCHED_SET, *(line.name for line in lines)}
    is_from_indexes = all(line.is_from_index for line in lines) and not solution.request.path
    named += [
        f"{name}=={installed[name]}"
        for name in sorted(earlier)
        if name in installed and is_from_indexes
    ]
    pins = [f"{name}=={version}" for name, version in stack.packages.items()]
    question = build_question(str(stack.python), machine.system, declared, stack.as_of)
    question["requirements"] = [
        *named,
        *needed,
        *solution.extras,
        *([] if stack.index_url else pins),
    ]
    question["excluded"] = sorted(excluded)
    question["preferred"] = installed | list_published_versions(state, stack.resolved)
    if stack.index_url:
        question["torch_index"], question["from_torch_index"] = stack.index_url, pins
    else:
        question = tie_to_pypi(question, stack.packages)
    # xformers==0.0.22+cu118 is on torch's index alone.
    labelled = [
        line for line in named if "+cu" in line and stack.index_url and not declared.indexes
    ]
    question["from_torch_index"] += labelled
    question["requirements"] = [line for line in question["requirements"] if line not in labelled]
    question = uv.tie_triton(question)
    is_nightly = torch.is_nightly(stack.packages["torch"])
    if is_nightly and not named and uv.ask(question)[0]["conflict"]:
        question = question | {"extra_index": stack.index_url}  # Only that has all that it needs.
    return uv.export(question)


def list_elsewhere(solution: Solution) -> list[Line]:
    """List the lines that no index answers: URLs, folders, and the add-ons that PyPI lacks."""
    declared, python = solution.inputs.declared, solution.stack.python or "3.12"
    if solution.query is None:  # A toolkit alone.
        return []
    return [
        line
        for line in declared.lines
        if line.text in solution.inputs.additions
        and specs.applies(line, python, solution.query.machine.system)
        and not line.is_expanded
        and not (line.is_from_index and (known.get(line.name).is_on_pypi or declared.indexes))
    ]


def format_url_entry(line: str) -> str:
    """Return the entry of a pylock.toml for NAME @ URL, which has its commit or its hash."""
    name, _, url = line.partition(" @ ")
    if git := locked_lines.split_git(url):
        fields = {"type": "git", "url": git[0], "commit-id": git[1], "subdirectory": git[2]}
        place = ", ".join(f"{key} = {json.dumps(value)}" for key, value in fields.items() if value)
        return f'[[packages]]\nname = "{name}"\nvcs = {{ {place} }}\n'
    digest = url.rpartition("sha256=")[2]
    place = f'url = {json.dumps(url.partition("#")[0])}, hashes = {{ sha256 = "{digest}" }}'
    return f'[[packages]]\nname = "{name}"\narchive = {{ {place} }}\n'


def _is_beyond_pypi(name: str, addon: AddonState) -> bool:
    return addon["origin"] != "index" or not known.get(name).is_on_pypi


def parse_wheels(pylock: str) -> dict[str, Wheel]:
    wheels = resolver.parse_wheels(pylock)
    if unhashed := [name for name, wheel in wheels.items() if not wheel["sha256"]]:
        raise Problem("wrong-hash", "the index gives no sha256 for " + ", ".join(unhashed))
    return msgspec.convert(wheels, dict[str, Wheel])
