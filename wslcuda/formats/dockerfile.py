"""Work out the layers of a project's Dockerfile. What changes least comes first."""

import json
import posixpath
import shlex
from typing import TypedDict

from wslcuda.catalog import distros
from wslcuda.inputs import condarc, locked_lines
from wslcuda.machine.model import Machine
from wslcuda.solve import needs
from wslcuda.solve.joint.lines import list_conda_lines
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.addons import builder, compiler_wrapper, folders, known
from wslcuda.target.base import layout
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import extra_packages
from wslcuda.target.nvidia import compiler, repository
from wslcuda.target.toolchain import micromamba, sources, toolkit_from_conda

DISTRO = "debian:12"
_INDEX_FLAGS = {"default": "--index-url", "flat": "--find-links"}


class Folder(TypedDict):
    path: str
    copy: str
    spec: list[str]


class Layers(TypedDict):
    """The variables of the template project-dockerfile."""

    apt: list[str]
    channel: str
    micromamba_url: str
    micromamba_sha256: str
    toolkit_attempts: list[list[str]]
    keyring_url: str | None
    gcc: int | None
    conda_specs: list[str]
    conda_cuda: str | None
    pinned: list[str]
    flags: list[str]
    switches: dict[str, str]
    build_tools: list[str]
    built: list[list[str]]
    extensions: list[Folder]
    editable: list[str]
    in_place: list[list[str]]


def list_layers(solution: Solution, machine: Machine) -> Layers:
    request, stack, declared = solution.request, solution.stack, solution.inputs.declared
    has_toolkit = bool(stack.cuda and (solution.toolkit_need or request.toolkit == "always"))
    gcc = _choose_gcc(solution) if has_toolkit else None
    compilers = ["g++", f"g++-{gcc}", "make"] if gcc else ["g++"] if solution.compiler_need else []
    is_from_conda = has_toolkit and sources.has_series(micromamba.SOURCE, solution.series)
    channel = request.conda_mirror or condarc.get_default_channel()
    subdir = "linux-aarch64" if machine.system.arch == "aarch64" else "linux-64"
    pinned, built = _split_packages(solution)
    conda_specs = [
        f"{line.index}::{line.conda}"
        if line.index
        else str(line.name if line.is_locked else line.conda)
        for line in list_conda_lines(declared)
    ]
    local = _list_folders(solution)
    return {
        "apt": [*compilers, *needs.list_missing_libraries(solution, machine)],
        "channel": channel,
        "micromamba_url": micromamba.get_url(channel, subdir),
        "micromamba_sha256": micromamba.SHA256[subdir],
        "toolkit_attempts": toolkit_from_conda.list_attempts(solution.series)
        if is_from_conda
        else [],
        "keyring_url": _locate_keyring(solution, machine)
        if has_toolkit and not is_from_conda
        else None,
        "gcc": gcc,
        "conda_specs": [*conda_specs, f"python={stack.python}", _hold_numpy(solution)]
        if conda_specs
        else [],
        "conda_cuda": (machine.driver and machine.driver.cuda) or stack.cuda,
        "pinned": pinned,
        "flags": [
            word
            for index in declared.indexes
            for word in (_INDEX_FLAGS.get(index.kind, "--extra-index-url"), index.url)
        ],
        "switches": _list_switches(solution) if has_toolkit else {},
        "build_tools": sorted(
            {"wheel", *(tool for name in stack.builds for tool in known.get(name).build_requires)}
            - set(stack.resolved)
        ),
        "built": built,
        "extensions": [
            folder for folder in local if folder["spec"][0] != "-e" and folder["path"] != "."
        ],
        "editable": [
            word
            for folder in local
            if folder["spec"][0] == "-e" or folder["path"] == "."
            for word in folder["spec"]
        ],
        "in_place": declared.code["builds"] if declared.code else [],
    }


def _choose_gcc(solution: Solution) -> int:
    offered = distros.load_distros()[DISTRO].gccs
    for major in compiler.list_accepted(solution.series):
        if major in offered and solution.series not in ("11.4", "11.5"):
            return major
    message = f"Python's image has no gcc that CUDA {solution.series}'s nvcc can use"
    command = solution.request.format_command(verb="up", format=None)
    raise Problem("gcc-too-new", message, hint=f"Within an image, this installs it: {command}")


def _locate_keyring(solution: Solution, machine: Machine) -> str:
    system = machine.facts["system"] | {"wsl": None}
    folder = repository.build_url(system, repository.choose_name(system, solution.series), None)
    return folder.rstrip("/") + "/cuda-keyring_1.1-1_all.deb"


def _hold_numpy(solution: Solution) -> str:
    major = solution.stack.resolved.get("numpy", "").partition(".")[0]
    return f"numpy={major}" if major else "numpy"


def _split_packages(solution: Solution) -> tuple[list[str], list[list[str]]]:
    """Return the pins of the wheels, and each command that builds an add-on or takes a URL."""
    stack, solved = solution.stack, solution.resolution
    if solved is None:
        message = "a Dockerfile needs the other packages resolved"
        raise Problem("resolver-failed", message, solution.warnings[-1:])
    pinned, built = [], []
    for name, version in solved.pins.items():
        if name in solved.prebuilt:
            pinned.append(solved.prebuilt[name]["url"])
        elif name in stack.builds and name in known.ADDONS:
            own = (
                builder.list_usual_switches(name, solution.arch_list).items()
                - builder.list_usual_switches(None, solution.arch_list).items()
            )
            variables = [f"{key}={shlex.quote(value)}" for key, value in sorted(own)]
            built.append(
                [*variables, "pip install --no-build-isolation --no-deps", f"{name}=={version}"]
            )
        elif not locked_lines.comes_with_torch(name) and name not in ("triton", "pytorch-triton"):
            pinned.append(f"{name}=={version}")
    pinned += [wheel["url"] for name, wheel in solved.prebuilt.items() if name not in solved.pins]
    for line in solved.unresolved:
        if not folders.parse_path(line.text) and line.name not in solved.prebuilt:
            spec = extra_packages.strip_hashes(line.text).removeprefix("-e ")
            built.append(["pip install --no-build-isolation", shlex.quote(spec)])
    return pinned, built


def _list_switches(solution: Solution) -> dict[str, str]:
    """Return the variables by which a build without a GPU is for these, and old sources compile."""
    torch = list(parse_version(solution.stack.packages["torch"].partition("+")[0])[:2])
    mends = " ".join(
        [
            f"-std=c++{compiler_wrapper.find_standard(torch)}",
            *compiler_wrapper.list_added_words(torch),
        ]
    )
    targets = (each.replace(".", "") for each in solution.arch_list)
    gencodes = "".join(f" -gencode=arch=compute_{each},code=sm_{each}" for each in targets)
    usual = builder.list_usual_switches(None, solution.arch_list)
    return {**usual, "CXX_APPEND_FLAGS": mends, "NVCC_APPEND_FLAGS": mends + gencodes}


def _list_folders(solution: Solution) -> list[Folder]:
    declared = solution.inputs.declared
    root = declared.code["folder"] if declared.code else layout.make_absolute(".")
    listed = list[Folder]()
    for line in declared.lines:
        if place := folders.parse_path(line.text):
            path = posixpath.relpath(place, root)
            if path.startswith(".."):
                message = f"{line.source} names {place}, which a Dockerfile cannot copy"
                raise Problem("bad-setting", message, hint="Move it into the project's folder.")
            spec = "./" + path + "".join(line.text.partition("[")[1:]).partition(" ")[0]
            words = ["-e", spec] if line.text.startswith("-e ") else [spec]
            listed.append({"path": path, "copy": json.dumps([path, path]), "spec": words})
    return listed
