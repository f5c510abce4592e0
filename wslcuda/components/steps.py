"""Word the steps that several components have in common."""

from typing import TYPE_CHECKING

from wslcuda.results import Step
from wslcuda.sizes import format_size
from wslcuda.target.base.problem import shorten
from wslcuda.target.nvidia import repository

if TYPE_CHECKING:
    from wslcuda.target.apt.apt_get import InstallSize
    from wslcuda.target.apt.dpkg import DpkgState
    from wslcuda.target.envs.states import Destination
    from wslcuda.target.nvidia.system_facts import SystemFacts


def drop_empty(*steps: Step) -> list[Step]:
    return [step for step in steps if step.items]


def format_change(name: str, old: str | None, new: str) -> str:
    return f"{name} {old} -> {new}" if old else f"{name} {new}"


def format_install_size(install: "InstallSize | None") -> str | None:
    if not (install and install["versions"]):
        return None
    count = len(install["versions"])
    noun = "package" if count == 1 else "packages"
    return f"{count} {noun} in all, {format_size(install['download_bytes'])} to download"


def list_repository_steps(
    role: str, facts: "SystemFacts", wanted: repository.Repository
) -> list[Step]:
    outdated = repository.list_outdated_files(facts, wanted)
    key = wanted["key"] or "of the local installer, for its folder alone"
    return drop_empty(
        Step(role, "trust key", [] if repository.has_key(facts, wanted) else [key]),
        Step(role, "add source", [wanted["url"]] if wanted["source"] in outdated else []),
        Step(role, "write pins", [path for path in outdated if path != wanted["source"]]),
    )


def list_cudnn_link_steps(role: str, state: "Destination") -> list[Step]:
    """List the links that the installed cuDNN lacks. An install makes its own."""
    links, where = state.get("missing_links", []), f"in {state['path']}; without them"
    to_cublas = [link for link in links if "libcublas" in link]
    others = [link for link in links if link not in to_cublas]
    return drop_empty(
        Step(role, "link", others, f"{where} cuDNN 8 aborts"),
        Step(role, "link", to_cublas, f"{where} CTranslate2 finds no cuBLAS"),
    )


def warn_of_apt_lock(dpkg: "DpkgState") -> list[str]:
    if holder := dpkg.get("locked_by"):
        return [f"{holder} holds apt's lock; wslcuda waits for it, up to 10 minutes."]
    return []


def list_keep_steps(role: str, paths: list[str]) -> list[Step]:
    note = "wslcuda has no record of writing these, or they have changed since"
    return drop_empty(Step(role, "keep", shorten(paths), note))
