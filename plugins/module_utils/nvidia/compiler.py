"""Say which gcc and glibc each nvcc can work with."""

import re
from typing import TYPE_CHECKING, Dict, List, Mapping, NamedTuple, Optional

from ..base.problem import Problem
from ..base.system import SystemInfo, parse_version

if TYPE_CHECKING:
    from ..apt.apt_resolver import Resolver

# From each series on, the newest gcc that its host_config.h accepts.
_NEWEST_GCC = (
    ("9.0", 6),
    ("9.2", 7),
    ("10.1", 8),
    ("11.0", 9),
    ("11.1", 10),
    ("11.4", 11),
    ("12.0", 12),
    ("12.4", 13),
    ("12.8", 14),
    ("13.0", 15),
    ("13.4", 16),
)
# These accept their newest gcc, but are reported to stumble over its standard library.
_SHAKY_AT_THE_LIMIT = ("11.1", "11.2", "11.3", "11.4", "11.5")
# From each glibc on, math.h clashes with the headers of every series before this one.
_GLIBC_NEEDS = (("2.41", "13.0"), ("2.42", "13.2"))
_OLDEST_GCC = 6
# From CUDA 12 on, a toolkit may serve torch 2.14, which needs C++20. These two get older torches.
CXX20_GCC, _WITH_OWN_TORCHES = 11, ("12.1", "12.4")
_OLDEST_IN_CONDA_FORGE = 8
_NAMES = ("gcc", "g++", "cc", "c++")
PRIVATE_ROOT = "/opt/wslcuda"


class PrivateCompiler(NamedTuple):
    """This is one of conda-forge's gccs, with the glibc whose headers it compiles against."""

    major: int
    sysroot: str

    def get_path(self, root: str) -> str:
        return f"{root}/gcc-{self.major}"


def list_accepted(series: str) -> List[int]:
    """List the gcc majors that both this nvcc and its torches accept, best first."""
    limits = [gcc for first, gcc in _NEWEST_GCC if parse_version(first) <= parse_version(series)]
    needs_cxx20 = parse_version(series) >= (12,) and series not in _WITH_OWN_TORCHES
    oldest = CXX20_GCC if needs_cxx20 else _OLDEST_GCC
    majors = list(range(max(limits, default=0), oldest - 1, -1))
    return majors[1:] + majors[:1] if series in _SHAKY_AT_THE_LIMIT else majors


def choose(series: str, packages: Mapping[str, str]) -> Optional[int]:
    """Return the best g++ among `packages` (name to version): the default one if it will do."""
    present = [major for major in list_accepted(series) if f"g++-{major}" in packages]
    default = re.match(r"(?:\d+:)?(\d+)", packages.get("g++", ""))
    if default and int(default.group(1)) in present and series not in _SHAKY_AT_THE_LIMIT:
        return int(default.group(1))
    return present[0] if present else None


def choose_usable(series: str, system: SystemInfo, packages: Mapping[str, str]) -> Optional[int]:
    """Return the distro's best g++, unless its glibc keeps this nvcc from using any."""
    return None if clashes_with_glibc(series, system) else choose(series, packages)


def choose_private(series: str, system: SystemInfo) -> Optional[PrivateCompiler]:
    """Return the compiler to bring for this nvcc, if conda-forge has one."""
    glibc = parse_version(system["glibc"] or "")
    # What it builds runs with the host's libstdc++, which is gcc 11's from glibc 2.34 on.
    accepted = list_accepted(series)
    major = min([*accepted[:1], 11 if glibc >= (2, 34) or 10 not in accepted else 10])
    if major < _OLDEST_IN_CONDA_FORGE:
        return None
    is_old = glibc < (2, 28) or parse_version(series) < (11,)
    return PrivateCompiler(major, "2.17" if is_old else "2.34" if glibc >= (2, 34) else "2.28")


def require_private(series: str, system: SystemInfo) -> PrivateCompiler:
    private = choose_private(series, system)
    if private is None:
        message = f"neither this distro nor conda-forge has a gcc for CUDA {series}'s nvcc"
        raise Problem("gcc-too-new", message)
    return private


def find_package_to_install(resolver: "Resolver", series: str) -> str:
    names = ["g++", *(f"g++-{major}" for major in range(_OLDEST_GCC, _NEWEST_GCC[-1][1] + 3))]
    offered = {
        name: fields["Version"] for name, fields in resolver.apt.read_candidates(names).items()
    }
    major = choose(series, offered)
    if major is None:
        versions = ", ".join(name for name in names[1:] if name in offered) or "none"
        oldest, newest = min(list_accepted(series)), max(list_accepted(series))
        problem = Problem(
            "gcc-too-new",
            f"this distro has no gcc that CUDA {series}'s nvcc accepts",
            [
                f"CUDA {series} takes gcc {oldest} to {newest}; apt offers {versions}.",
                *resolver.complaints,
            ],
        )
        raise resolver.explain(problem)
    return f"g++-{major}"


def build_links(major: int) -> Dict[str, str]:
    return {name: f"/usr/bin/{'g++' if '+' in name else 'gcc'}-{major}" for name in _NAMES}


def build_private_links(folder: str) -> Dict[str, str]:
    return {name: f"{folder}/bin/{'g++' if '+' in name else 'gcc'}" for name in _NAMES}


def clashes_with_glibc(series: str, system: SystemInfo) -> bool:
    return any(
        parse_version(system["glibc"] or "") >= parse_version(glibc)
        and parse_version(series) < parse_version(first)
        for glibc, first in _GLIBC_NEEDS
    )


def require_usable_glibc(system: SystemInfo, series: str) -> None:
    if clashes_with_glibc(series, system):
        raise Problem(
            "glibc-too-new",
            f"CUDA {series}'s nvcc cannot compile with the gcc of {system['distro_name']}",
            [f"Its headers clash with those of glibc {system['glibc']}."],
            "Set cuda_toolkit_private_compiler, and run the role host_compiler afterwards.",
        )
