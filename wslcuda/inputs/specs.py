"""Compare, judge and loosen single requirements."""

import re
from collections.abc import Mapping

import msgspec
from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from wslcuda.inputs.declared import Line
from wslcuda.machine.model import System
from wslcuda.target import Problem
from wslcuda.target.envs import extra_packages

_SYSTEM_MARKERS = {
    "linux": {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"},
    "windows": {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt"},
    "macos": {"sys_platform": "darwin", "platform_system": "Darwin", "os_name": "posix"},
}


# `and` binds closer than `or`, so the terms of each `or` become groups of their own.
_OPPOSITES = {"and": "or", "or": ") and (", "(": "((", ")": "))", "in": "not in", "not in": "in"}
_OPPOSITES |= {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">", "~=": "<"}


def parse(line: Line) -> Requirement:
    """Parse a line that has a name."""
    return Requirement(extra_packages.strip_hashes(line.text))


def format_full_version(python: str) -> str:
    """Take a Python for its last patch, which is what distros and uv provide or come near."""
    return python.rstrip("t") + ".99"


def admits(specifier: SpecifierSet | str, version: str) -> bool:
    try:
        return SpecifierSet(str(specifier)).contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def admits_python(line: Line, python: str) -> bool:
    """Tell whether some patch of that Python meets the line."""
    specifier, minor = parse(line).specifier, python.rstrip("t")
    named = (part.version.removesuffix(".*") for part in specifier)
    patches = [minor + ".99", *(version for version in named if version.startswith(minor + "."))]
    return any(admits(specifier, patch) for patch in patches)


def applies(line: Line, python: str, system: System, extra: str = "") -> bool:
    """Evaluate a line's marker for the host, which may not be this machine."""
    marker = parse(line).marker if line.name and ";" in line.text else None
    arch_by_os = {"windows": "AMD64", "macos": system.platform.partition("-")[2]}
    markers = _SYSTEM_MARKERS.get(system.os, {}) | {
        "platform_machine": arch_by_os.get(system.os, system.arch),
        "extra": extra,
        "python_version": python.rstrip("t"),
        "python_full_version": format_full_version(python),
    }
    try:
        return marker is None or marker.evaluate(markers)
    except (UndefinedComparison, UndefinedEnvironmentName) as error:
        raise Problem("bad-setting", f"{line.source}: its marker cannot be read: {error}") from None


def is_for_linux(marker: str | None) -> bool:
    try:
        return not marker or Marker(marker).evaluate(_SYSTEM_MARKERS["linux"])
    except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName):
        return True  # Whoever reads the line itself says what is wrong with it.


def negate(marker: str) -> str:
    """Return the marker that holds wherever this one does not, by De Morgan's laws."""
    words = re.findall(r"""'[^']*'|"[^"]*"|not in|[<>=!~]+|[\w.]+|[()]""", marker)
    return f"({' '.join(_OPPOSITES.get(word, word) for word in words)})"


def has_ceiling(line: Line) -> bool:
    operators = {part.operator for part in parse(line).specifier}
    return bool(operators & {"==", "===", "~=", "<", "<="})


def find_exact_version(line: Line) -> str | None:
    exact = (part.version for part in parse(line).specifier if part.operator in ("==", "==="))
    return next((version.removesuffix(".*") for version in exact), None)


def contradict(one: Line, other: Line) -> bool:
    """Tell whether two lines of one package rule out every version that either pins."""
    verdicts = [
        admits(parse(second).specifier, version)
        for first, second in ((one, other), (other, one))
        if (version := find_exact_version(first))
    ]
    markers = [line for line in (one, other) if ";" in line.text and not line.is_locked]
    return bool(verdicts) and not any(verdicts) and not markers


def loosen(line: Line) -> Line:
    """Return the line without its versions and hashes."""
    requirement = parse(line)
    requirement.specifier = SpecifierSet()
    return msgspec.structs.replace(line, text=str(requirement))


def is_met_by(line: Line, versions: Mapping[str, str]) -> bool:
    return admits(parse(line).specifier, versions.get(line.name or "", ""))
