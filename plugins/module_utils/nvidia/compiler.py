"""Say which gcc and glibc each nvcc can work with."""

import re
from typing import TYPE_CHECKING, Dict, Iterable, List, Mapping, Optional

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


def list_accepted(series: str) -> List[int]:
    """List the gcc majors that this nvcc accepts, best first."""
    limits = [gcc for first, gcc in _NEWEST_GCC if parse_version(first) <= parse_version(series)]
    majors = list(range(max(limits, default=0), _OLDEST_GCC - 1, -1))
    return majors[1:] + majors[:1] if series in _SHAKY_AT_THE_LIMIT else majors


def choose(series: str, packages: Mapping[str, str]) -> Optional[int]:
    """Return the best g++ among `packages` (name to version): the default one if it will do."""
    present = [major for major in list_accepted(series) if f"g++-{major}" in packages]
    default = re.match(r"(?:\d+:)?(\d+)", packages.get("g++", ""))
    if default and int(default.group(1)) in present and series not in _SHAKY_AT_THE_LIMIT:
        return int(default.group(1))
    return present[0] if present else None


def find_package_to_install(resolver: "Resolver", series: str) -> str:
    names = ["g++", *(f"g++-{major}" for major in range(_OLDEST_GCC, _NEWEST_GCC[-1][1] + 3))]
    offered = {
        name: fields["Version"] for name, fields in resolver.apt.read_candidates(names).items()
    }
    major = choose(series, offered)
    if major is None:
        versions = ", ".join(name for name in names[1:] if name in offered) or "none"
        newest = max(list_accepted(series))
        problem = Problem(
            "gcc-too-new",
            f"this distro has no gcc that CUDA {series}'s nvcc accepts",
            [
                f"nvcc {series} takes gcc up to {newest}; apt offers {versions}.",
                *resolver.complaints,
            ],
        )
        raise resolver.explain(problem)
    return f"g++-{major}"


def build_links(major: int, names: Iterable[str] = ("gcc", "g++", "cc", "c++")) -> Dict[str, str]:
    return {name: f"/usr/bin/{'g++' if '+' in name else 'gcc'}-{major}" for name in names}


def require_usable_glibc(system: SystemInfo, series: str) -> None:
    for glibc, first in reversed(_GLIBC_NEEDS):
        if parse_version(system["glibc"] or "") >= parse_version(glibc) and parse_version(
            series
        ) < parse_version(first):
            evidence = [
                f"Its headers clash with those of glibc {system['glibc']}; {first} and later "
                "do not."
            ]
            if system.get("wsl"):
                evidence.append(
                    "For an older CUDA, add an older distro in Windows: wsl --install Ubuntu-24.04"
                )
            message = f"CUDA {series}'s nvcc cannot compile on {system['distro_name']}"
            raise Problem("glibc-too-new", message, evidence)
