"""Hold a project's lines to its lock file: each version and hash, and each URL's commit."""

import re

import msgspec

from wslcuda.catalog import torch
from wslcuda.inputs import specs, uv_project
from wslcuda.inputs.requirement_pins import TORCHS_LIBRARIES
from wslcuda.machine.model import Machine
from wslcuda.solve.declared import Declared, Line, Locked, ProjectLock
from wslcuda.target.base import files
from wslcuda.target.envs.venv_state import MATCHED_SET

# The user of git@host is none of a revision.
_GIT = re.compile(r"(git\+\w+://(?:[^/@]*@)?[^@#]*)(?:@([^#]*))?(#.*)?")


def find_url(line: Line) -> str | None:
    """Return the repository or the download that a line names, as its file has it."""
    match = re.search(r"(?:^|@ *)((?!file:)[a-z+]+://[^\s;]+)", line.unheld or line.text)
    return match[1] if match else None


def hash_url(url: str) -> str:
    return files.hash_bytes(url.encode())[:16]


def split_git(url: str) -> tuple[str, str | None, str | None] | None:
    """Return a git URL's repository, revision and subdirectory."""
    if not (match := _GIT.fullmatch(url)):
        return None
    folder = re.search(r"[#&]subdirectory=([^&]*)", match[3] or "")
    return match[1].removeprefix("git+"), match[2], folder[1] if folder else None


def hold_urls(lines: list[Line], lock: ProjectLock) -> list[Line]:
    """Return the lines, with the locked commit or hash in each URL that is still the locked one."""
    exact = {_identify(each.url): each.exact_url for each in lock.packages if each.url}

    def hold(line: Line) -> Line:
        if not (url := find_url(line)):
            return line
        own = lock.urls.get(hash_url(url))
        held = pin_url(url, own) if own else exact.get(_identify(url))
        if not held or held == url:
            return line
        return msgspec.structs.replace(line, text=line.text.replace(url, held), unheld=line.text)

    return list(map(hold, lines))


def list_own_lines(lock: ProjectLock) -> list[str]:
    """List a lock's packages as requirements, for a project that has no other file."""
    lines = []
    for each in lock.packages:
        if each.exact_url:
            line = f"{each.name} @ {each.url}" if "://" in each.exact_url else each.exact_url
        elif each.version and not comes_with_torch(each.name):
            line = each.name  # Its version comes with the lock, and can give way.
        else:
            continue
        lines.append(f"{line} ; {each.marker}" if each.marker else line)
    return list(dict.fromkeys(lines))


def list_pins(declared: Declared, machine: Machine) -> list[Line]:
    """List the lock's versions that can hold here, as constraints. A changed line outranks one."""
    if not (lock := declared.lock):
        return []
    by_name: dict[tuple[str, str], list[Locked]] = {}
    for each in _select_torchs_build(lock.packages, machine):
        if each.version:
            by_name.setdefault((each.name, each.marker), []).append(each)
    # Several with one marker are for extras that exclude each other.
    pins = [_format_pin(same[0], lock) for same in by_name.values() if len(same) == 1]
    elsewhere = {line.provides or line.name for line in declared.lines if not line.is_from_index}
    relaxed = find_relaxed(declared)
    own: dict[str | None, list[Line]] = {}
    for line in [*declared.lines, *declared.constraints]:
        is_written = line.is_from_index and not line.is_locked
        own.setdefault(line.name if is_written else None, []).append(line)
    return [
        pin
        for pin in pins
        if pin.name not in elsewhere
        and (
            pin.name in relaxed
            or not any(specs.contradict(pin, line) for line in own.get(pin.name, []))
        )
    ]


def find_relaxed(declared: Declared) -> dict[str, str]:
    """Return why each pin is moved that was so when the lock was written."""
    lock = declared.lock
    return {
        str(line.name): f"{lock.path} has moved it"
        for line in [*declared.lines, *declared.constraints, *declared.pythons]
        if lock and line.is_from_index and line.name in lock.relaxed and not line.is_locked
        if lock.relaxed[str(line.name)] == str(specs.parse(line).specifier)
    }


def hold(declared: Declared, machine: Machine) -> Declared:
    """Return the project with the lock's versions as constraints."""
    if not (lock := declared.lock):
        return declared
    # Each build of torch pins its own libraries.
    pins = [pin for pin in list_pins(declared, machine) if not comes_with_torch(str(pin.name))]
    pythons = list(declared.pythons)
    if lock.python:
        pythons.append(
            Line(f"python=={lock.python.rstrip('t')}.*", lock.path, "python", is_locked=True)
        )
    return msgspec.structs.replace(
        declared, constraints=[*declared.constraints, *pins], pythons=pythons
    )


def find_versions(declared: Declared, python: str, machine: Machine) -> dict[str, str]:
    """Return the locked version of each package, for that Python on this machine."""
    return {
        str(pin.name): pin.text.partition("==")[2].partition(" ")[0]
        for pin in list_pins(declared, machine)
        if specs.applies(pin, python, machine.system)
    }


def _select_torchs_build(packages: list[Locked], machine: Machine) -> list[Locked]:
    """Of the builds of torch and its companions, keep the one that this machine can use.

    A lock that has only the CPU's gives its version alone: that is never installed on a GPU.
    """
    torches = [each for each in packages if each.name == "torch" and each.version]
    if not torches:
        return packages
    here = [
        each for each in torches if specs.applies(_format_pin(each, None), "3.12", machine.system)
    ]
    best = max((each.version for each in here or torches), key=uv_project.build_ranking(machine))
    label, kept = best.partition("+")[2], []
    for each in packages:
        if each.name not in MATCHED_SET or each.version.partition("+")[2] == label:
            is_cpus = each.name in MATCHED_SET and label == torch.CPU and machine.gpus
            version = torch.strip_variant(each.version)
            kept.append(Locked(each.name, version, each.marker) if is_cpus else each)
    return kept


def _format_pin(package: Locked, lock: ProjectLock | None) -> Line:
    marker = f" ; {package.marker}" if package.marker else ""
    hashes = "".join(f" --hash={each}" for each in package.hashes)
    text = f"{package.name}=={package.version}{marker}{hashes}"
    return Line(text, lock.path if lock else "", package.name, is_locked=True)


def comes_with_torch(name: str) -> bool:
    return bool(TORCHS_LIBRARIES.fullmatch(name)) or name in ("triton", "pytorch-triton")


def pin_url(url: str, exact: str) -> str:
    if match := _GIT.fullmatch(url):
        return f"{match[1]}@{exact}{match[3] or ''}"
    return url if "sha256=" in url else f"{url}{'&' if '#' in url else '#'}sha256={exact}"


def _identify(url: str) -> object:
    """Return what two spellings of one URL have in common."""
    if git := split_git(url):
        return git[0].rstrip("/").removesuffix(".git").lower(), *git[1:]
    return url.partition("#")[0]
