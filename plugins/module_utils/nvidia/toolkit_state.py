"""Find the toolkits on a host, and how one of them differs from what is wanted."""

import glob
import os
import re
from typing import Dict, List, Optional

from ..apt import default_toolkit, package_names
from ..apt.dpkg import DpkgState
from ..base import files, layout, notes, system
from ..base.files import FileInfo
from ..base.system import SystemInfo, parse_version
from ..base.typed import TypedDict
from . import compiler, cudnn_links

DEFAULT_LINK = default_toolkit.DEFAULT_LINK
PROFILE = "/etc/profile.d/wslcuda.sh"
PROFILE_TEXT = f"""\
# Written by wslcuda: puts the default CUDA toolkit on PATH.
case ":$PATH:" in
    *:{DEFAULT_LINK}/bin:*) ;;
    *) export PATH="{DEFAULT_LINK}/bin:$PATH" ;;
esac
"""
# WSL's own libcuda.so is a copy, which ldconfig lists as libcuda.so.1. A link keeps its name.
DRIVER_LINK = "/usr/local/lib/libcuda.so"
# A link to the toolkit that `use` chose. While that is the default, `up` leaves it so.
CHOSEN = "/var/lib/wslcuda/chosen-toolkit"
# nvcc puts this folder first on its own PATH, so links there reach nvcc and nothing else.
_NVCC_PRIVATE_BIN = "/nvvm/bin/"
_LINKED = ("gcc", "g++")


class Toolkit(TypedDict):
    series: str
    path: str
    real_path: str
    nvcc: bool
    compiler_links: Dict[str, Optional[str]]


class _Toolkits(TypedDict):
    found: List[Toolkit]
    default: Optional[str]
    selections: Dict[str, List[str]]  # The packages in each file of `get_selection_path`.
    profile: Optional[FileInfo]


class Toolkits(_Toolkits, total=False):
    chosen: Optional[str]
    lacks_driver_link: bool


class ToolkitFacts(TypedDict):
    """This is the part of a host's facts by which a toolkit is judged."""

    system: SystemInfo
    dpkg: DpkgState
    toolkits: Toolkits


def get_home(series: str) -> str:
    return f"{DEFAULT_LINK}-{series}"


def get_selection_path(series: str) -> str:
    """Return where a toolkit's chosen packages are noted, so that a check needs no network."""
    return f"/var/lib/wslcuda/toolkit-{series}.json"


def observe() -> Toolkits:
    matches = (re.fullmatch(r".*-(\d+\.\d)", path) for path in glob.glob(get_home("*")))
    every_series = sorted((match.group(1) for match in matches if match), key=parse_version)
    selections = {
        path: notes.read_strings(path, "packages") for path in glob.glob(get_selection_path("*"))
    }
    return {
        "found": [_describe(series) for series in every_series if os.path.isdir(get_home(series))],
        "default": os.path.realpath(DEFAULT_LINK) if os.path.exists(DEFAULT_LINK) else None,
        "chosen": files.read_link(CHOSEN),
        "selections": {path: names for path, names in selections.items() if names},
        "profile": files.describe(PROFILE),
        "lacks_driver_link": os.path.exists(cudnn_links.WSL_DRIVER) and not _is_libcuda_so_cached(),
    }


def observe_desktop() -> List[Toolkit]:
    """List the toolkits on Windows, where NVIDIA's installer leaves a variable for each."""
    matches = (re.fullmatch(r"CUDA_PATH_V(\d+)_(\d)", name) for name in sorted(os.environ))
    homes = {
        ".".join(match.groups()): layout.to_slashes(os.environ[match.group()])
        for match in matches
        if match
    }
    return [
        {
            "series": series,
            "path": path,
            "real_path": path,
            "nvcc": os.path.exists(path + "/bin/nvcc.exe"),
            "compiler_links": {},
        }
        for series, path in homes.items()
    ]


def has_nvcc(series: str) -> bool:
    return system.IS_LINUX and os.access(get_home(series) + "/bin/nvcc", os.X_OK)


def find(facts: ToolkitFacts, series: str) -> Optional[Toolkit]:
    toolkits = facts["toolkits"]["found"]
    return next((toolkit for toolkit in toolkits if toolkit["series"] == series), None)


def is_installed(facts: ToolkitFacts, series: str) -> bool:
    installed = facts["dpkg"]["installed"]
    if package_names.add_series("cuda-nvcc", series) not in installed:
        # NVIDIA's runfile leaves a whole toolkit that no package owns; apt would overwrite it.
        toolkit = find(facts, series)
        unpacked = package_names.add_series("cuda-nvcc", series) in facts["dpkg"]["nvidia"]
        return bool(toolkit and toolkit["nvcc"] and not unpacked)
    if package_names.add_series("cuda-toolkit", series) in installed:
        return True
    selection = facts["toolkits"]["selections"].get(get_selection_path(series), [])
    return bool(selection) and all(name in installed for name in selection)


def list_damaged_packages(facts: ToolkitFacts, series: str) -> List[str]:
    return sorted(
        name
        for name, package in facts["dpkg"]["nvidia"].items()
        if package["damaged"] and package_names.parse_toolkit_series(name) == series
    )


def needs_apt(facts: ToolkitFacts, series: str) -> bool:
    return (
        not is_installed(facts, series)
        or bool(list_damaged_packages(facts, series))
        or may_need_gcc(facts, series)
    )


def may_need_gcc(facts: ToolkitFacts, series: str) -> bool:
    """Tell whether nvcc has no gcc yet, and one of the distro's could serve it."""
    toolkit = find(facts, series)
    linked = (toolkit["compiler_links"].get("g++") if toolkit else None) or ""
    return not (
        compiler.choose(series, facts["dpkg"]["installed"])
        or compiler.clashes_with_glibc(series, facts["system"])
        or linked.startswith(compiler.PRIVATE_ROOT + "/")
    )


def find_missing_links(facts: ToolkitFacts, series: str, gcc: int) -> Dict[str, str]:
    toolkit = find(facts, series)
    present = toolkit["compiler_links"] if toolkit else {}
    return list_wrong_links(get_home(series), present, compiler.build_links(gcc))


def list_wrong_links(
    home: str, present: Dict[str, Optional[str]], compilers: Dict[str, str]
) -> Dict[str, str]:
    """Return each link of a toolkit's nvcc that does not lead to its compiler yet."""
    return {
        get_link_path(home, name): compilers[name]
        for name in _LINKED
        if present.get(name) != compilers[name]
    }


def get_link_path(home: str, name: str) -> str:
    return home + _NVCC_PRIVATE_BIN + name


def read_compiler_links(home: str) -> Dict[str, Optional[str]]:
    return {name: files.read_link(get_link_path(home, name)) for name in _LINKED}


def find_wanted_default(facts: ToolkitFacts, series: str, is_extra: bool = False) -> str:
    """Return what /usr/local/cuda should lead to. Outside WSL it is shared, so it stays."""
    current = facts["toolkits"]["default"]
    is_chosen = current == facts["toolkits"].get("chosen")
    if current and (is_extra or is_chosen or not facts["system"]["wsl"]):
        return current
    toolkit = find(facts, series)
    return toolkit["real_path"] if toolkit else get_home(series)


def needs_profile(facts: ToolkitFacts) -> bool:
    is_current = files.is_system_file(facts["toolkits"]["profile"], PROFILE_TEXT)
    return bool(facts["system"]["wsl"]) and not is_current


def needs_driver_link(facts: ToolkitFacts) -> bool:
    return bool(facts["system"]["wsl"] and facts["toolkits"].get("lacks_driver_link"))


def _is_libcuda_so_cached() -> bool:
    """Tell whether the loader's cache leads to WSL's driver by that name."""
    cached = (files.read_bytes("/etc/ld.so.cache") or b"").split(b"\0")
    paths = (os.fsdecode(name) for name in cached if name.endswith(b"/libcuda.so"))
    folder = os.path.dirname(os.path.realpath(cudnn_links.WSL_DRIVER))
    return any(os.path.dirname(os.path.realpath(path)) == folder for path in paths)


def _describe(series: str) -> Toolkit:
    path = get_home(series)
    return {
        "series": series,
        "path": path,
        "real_path": os.path.realpath(path),
        "nvcc": has_nvcc(series),
        "compiler_links": read_compiler_links(path),
    }
