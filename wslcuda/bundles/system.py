"""Collect the debs, the toolkit, the compiler and the headers, by way of a relay that records."""

import platform
import re
from pathlib import Path
from urllib.parse import unquote

from wslcuda.bundles.archive import Contents
from wslcuda.bundles.wheels import Fetcher
from wslcuda.components import conda_packages, cuda, home_toolkit, host_compiler, python_headers
from wslcuda.components.base import DesiredState
from wslcuda.hosts.link import Link
from wslcuda.relay.store import Store
from wslcuda.target import Problem
from wslcuda.target.base import system
from wslcuda.target.nvidia import closure
from wslcuda.target.toolchain import micromamba, old_python, toolkit_from_pypi
from wslcuda.target.toolchain import python_headers as headers
from wslcuda.target.toolchain.home_toolkit import Options
from wslcuda.target.toolchain.home_toolkit import resolve as resolve_toolkit
from wslcuda.target.toolchain.host_compiler import list_specs
from wslcuda.target.toolchain.store import Package

# What stays of a URL on any mirror: of a distro's, of conda's or an archive's, and of NVIDIA's.
_TAILS = (
    r"/((?:dists|pool)/.*)",
    r"/((?:linux-\w+/|noarch/|redistrib_)[^/]+)$",
    r"/([^/]+/[^/]+/[^/]+)$",
)


def require_same_kind(goal: DesiredState) -> None:
    theirs, ours = goal.machine.facts["system"], system.observe()
    if (
        not system.IS_LINUX
        or goal.machine.system.os != "linux"
        or theirs["arch"] != platform.machine()
    ):
        raise Problem(
            "unsupported-system", "a bundle is made on Linux, for a Linux of that processor"
        )
    is_same = (theirs["distro"], theirs["distro_version"]) == (
        ours["distro"],
        ours["distro_version"],
    )
    if _needs_debs(goal) and not is_same:
        message = f"the debs of {theirs['distro_name']} can be chosen only on that release"
        hint = "Make the bundle in a container of it, or with --rootless, which needs no debs."
        raise Problem("unsupported-system", message, hint=hint)


def resolve_debs(goal: DesiredState, link: Link) -> closure.Closure:
    if not _needs_debs(goal):
        return {"debs": {}, "urls": [], "has_gcc": False}
    wanted: closure.Wanted = {
        "cuda": goal.solution.series,
        "has_toolkit": not goal.cuda_home_in_home,
        "is_slim": bool(goal.request.slim),
        "build_deps": cuda.list_build_deps(goal) or [],
        "mirror": goal.request.cuda_mirror,
        "key": goal.request.cuda_key,
    }
    return link.call(closure.resolve, facts=goal.machine.facts, wanted=wanted)


def resolve_folders(goal: DesiredState, link: Link, channel: str, has_gcc: bool) -> list[Package]:
    """Return the files of the folders that wslcuda unpacks itself, but for PyPI's."""
    series, python, packages = goal.solution.series, goal.stack.python or "", []
    if home_toolkit.is_requested(goal) and home_toolkit.find_source(goal) != "pypi":
        options: Options = {
            "cuda": series,
            "source": home_toolkit.find_source(goal),
            "libraries": bool(goal.stack.packages),
            "pins": {},
            "packages": [],
            "conda_channel": channel,
            "cuda_mirror": goal.request.cuda_mirror,
            "pypi_mirror": None,
            "uv": None,
        }
        packages += link.call(resolve_toolkit, options=options, user=None)
    # In a home, only the gcc that the host has already can serve.
    lacks_gcc = (
        host_compiler.list_series_without_gcc(goal, None) if goal.cuda_home_in_home else not has_gcc
    )
    if goal.installs_toolkit and lacks_gcc:
        specs = list_specs(series, goal.machine.facts["system"])
        packages += link.call(micromamba.resolve, channel=channel, specs=specs, pins={})
    if python_headers.is_requested(goal):
        packages += link.call(headers.resolve, python=python, channel=channel, pins={})
    if conda_packages.is_requested(goal) and (
        choice := conda_packages.choose(goal, channel, link)[0]
    ):
        packages += choice["packages"]
    if python and old_python.is_needed(python):
        packages += link.call(old_python.resolve, python=python, channel=channel)
    return packages


def collect_toolkit_wheels(goal: DesiredState, fetcher: Fetcher) -> Contents:
    if not (home_toolkit.is_requested(goal) and home_toolkit.find_source(goal) == "pypi"):
        return {}
    requirement = toolkit_from_pypi.format_requirement(
        goal.solution.series, bool(goal.stack.packages)
    )
    return fetcher.fetch(fetcher.resolve([requirement], goal.stack.python or "3.12", {}))


def fetch(urls: dict[str, str | None], store: Store) -> dict[str, Path]:
    return {url: store.fetch(url, sha256) for url, sha256 in urls.items()}


def name_files(paths: dict[str, Path]) -> Contents:
    """Name each file by the part of its URL that every mirror has."""
    contents: Contents = {}
    for url, path in paths.items():
        plain = unquote(url).replace("/./", "/")
        for tail in [match[1] for pattern in _TAILS if (match := re.search(pattern, plain))][:1]:
            contents.setdefault("mirror/" + tail, path)
    return contents


def _needs_debs(goal: DesiredState) -> bool:
    return not goal.constraints.no_system
