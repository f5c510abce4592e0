"""Plan the packages of a conda project that PyPI lacks, which go beside its environment."""

from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict

from wslcuda.components import store_folders
from wslcuda.components.base import Change, DesiredState, Expected, RoleVariables
from wslcuda.hosts.link import Link
from wslcuda.inputs.declared import FileIndex, Line, NeedsConsent
from wslcuda.results import Emit, Step
from wslcuda.target import Problem
from wslcuda.target.toolchain import store
from wslcuda.target.toolchain.store import Package, Pins

if TYPE_CHECKING:
    from wslcuda.target.toolchain.conda_packages import Choice, Wanted

_ROLE = "conda_packages"


class CondaPackagesVariables(TypedDict):
    path: str
    specs: list[str]
    python: str
    numpy: str
    cuda: str
    packages: list[Package] | None
    pins: Pins
    conda_channel: str
    user: str


def is_requested(goal: DesiredState) -> bool:
    is_locked = goal.request.lock and goal.request.lock.conda
    is_possible = goal.stack.venv and goal.machine.system.os == "linux"
    return bool(is_possible and (is_locked or _list_lines(goal)))


def locate(goal: DesiredState) -> str:
    from wslcuda.target.toolchain.conda_packages import get_path

    home, wanted = goal.machine.owner.home, build_wanted(goal)
    unlocked = get_path(home, wanted | {"pins": {}})
    is_as_locked = store.find_whole(goal.machine.toolchains, unlocked, wanted["pins"])
    return unlocked if is_as_locked else get_path(home, wanted)


def build_wanted(goal: DesiredState) -> "Wanted":
    lock = goal.request.lock
    return {
        "specs": [str(line.conda) for line in _list_lines(goal)],
        "python": str(goal.stack.python),
        "numpy": goal.stack.resolved.get("numpy", "").partition(".")[0],
        "pins": store_folders.to_pins(lock.conda if lock else None),
    }


def build_variables(goal: DesiredState) -> RoleVariables:
    if named := next((line for line in _list_lines(goal) if line.index), None):
        message = f"{named.source} names a channel, which needs the consent of wslcuda up -i"
        raise Problem("bad-setting", message)
    return {_ROLE: _build_variables(goal, store_folders.choose_channel(_ROLE, goal, None).url)}


def plan(goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
    path, lines = locate(goal), _list_lines(goal)
    _require_locked(goal, lines)
    if note := store.find_whole(goal.machine.toolchains, path):
        return Change({}, pins={_ROLE: note["packages"]})
    store_folders.require_usable(path, goal, link)
    channel = store_folders.choose_channel(_ROLE, goal, link)
    variables, planned, warnings = (
        _build_variables(goal, channel.url),
        [*channel.steps],
        [*channel.warnings],
    )
    with store_folders.announce_choice(link, emit):
        choice, others = (None, []) if link.is_replay else choose(goal, channel.url, link)
    planned += [Step(_ROLE, "use channel", [each.url], f"as {each.source} says") for each in others]
    packages = variables["packages"] = choice["packages"] if choice else []
    warnings += _judge_moves(goal, choice) if choice else []
    versions = {each["name"]: each["version"].partition("=")[0] for each in packages}
    names = [str(line.name) for line in lines] or list(versions)
    items = [f"{name} {versions[name]}" for name in names if name in versions] or names
    source = "conda-forge" + (" and those channels" if others else "")
    planned.append(
        Step(_ROLE, "install", items, store_folders.describe_download(source, path, packages))
    )
    return Change(
        {_ROLE: variables},
        steps=planned,
        warnings=warnings,
        downloads=store_folders.list_downloads(packages),
        disk_needs=[store_folders.estimate_disk_need(path, goal, packages)],
        after=replace(before, new_folders=[*before.new_folders, path]),
        pins={_ROLE: store.build_pins(packages)},
    )


def choose(goal: DesiredState, channel: str, link: Link) -> "tuple[Choice | None, list[FileIndex]]":
    """Return the packages, unless a channel lacks consent, and the other channels that they need.

    A line that names its channel has that. The file's list counts only for what conda-forge lacks.
    """
    lines, wanted = _list_lines(goal), build_wanted(goal)
    tied = {
        line.index: FileIndex(_locate_channel(line.index, channel), line.source)
        for line in lines
        if line.index
    }
    listed = [
        FileIndex(_locate_channel(each.url, channel), each.source)
        for each in goal.constraints.declared.conda_channels
    ]
    wanted["specs"] = [
        f"{tied[line.index].url}::{line.conda}" if line.index else str(line.conda) for line in lines
    ]
    others = list(tied.values())
    try:
        choice = _resolve(goal, wanted, channel, others, link)
    except Problem as problem:
        if not (listed and problem.code == "lock-expired"):
            raise
    else:
        lacking = [spec for spec, got in choice["moved"].items() if not got] if choice else []
        if not (lacking and listed):
            return choice, others
    others = list({each.url: each for each in [*listed, *others]}.values())
    return _resolve(goal, wanted, channel, others, link), others


def _resolve(
    goal: DesiredState, wanted: "Wanted", channel: str, others: list[FileIndex], link: Link
) -> "Choice | None":
    from wslcuda.target.toolchain import conda_packages

    if others and goal.request.index_consent == "ask":
        raise NeedsConsent(others)
    if others and goal.request.index_consent == "none":
        return None
    urls, cuda = [each.url for each in others], _find_newest_cuda(goal)
    try:
        return link.call(
            conda_packages.resolve, wanted=wanted, channel=channel, others=urls, cuda=cuda
        )
    except Problem as problem:
        if problem.code == "no-solution":
            command = goal.request.format_command(conda="project", venv=None, rootless=None)
            problem.hint = "For an environment that is wholly conda's, try: " + command
        raise


def _locate_channel(channel: str, conda_forge: str) -> str:
    """A mirror of conda-forge has the other channels beside it."""
    return channel if "://" in channel else f"{conda_forge.rpartition('/')[0]}/{channel}"


def _judge_moves(goal: DesiredState, choice: "Choice") -> list[str]:
    """Refuse to move what somebody wrote. An export lists what its own channel's builds needed."""
    moved = {spec.rpartition("::")[2]: got for spec, got in choice["moved"].items()}
    lines = [line for line in _list_lines(goal) if line.conda in moved]
    written = [line for line in lines if not line.is_locked]
    if written and not goal.request.relax:
        hint = "To take another version, or to leave it out, try: "
        evidence = [
            f"{line}{f'; there is {got}' if (got := moved[str(line.conda)]) else ''}."
            for line in written
        ]
        message = f"neither PyPI nor conda has these for Python {goal.stack.python}"
        raise Problem(
            "no-solution", message, evidence, hint + goal.request.format_command(relax=True)
        )
    said = (f"{line.conda} -> {moved[str(line.conda)] or 'left out'}" for line in lines)
    return [f"conda does not have these as the file has them: {', '.join(said)}."] if lines else []


def _require_locked(goal: DesiredState, lines: list[Line]) -> None:
    lock = goal.request.lock
    written = (line for line in lines if not (line.is_locked or goal.request.relax))
    if lock and (
        lacking := [f"{line}." for line in written if line.name not in (lock.conda or {})]
    ):
        raise Problem("lock-differs", "the lock file lacks packages that only conda has", lacking)


def _list_lines(goal: DesiredState) -> list[Line]:
    if not goal.solution.inputs.declared.only_in_conda:
        return []
    from wslcuda.solve.joint.lines import list_conda_lines

    return list_conda_lines(goal.solution.inputs.declared)


def _find_newest_cuda(goal: DesiredState) -> str:
    driver = goal.machine.driver
    return (driver and driver.cuda) or goal.stack.cuda or ""


def _build_variables(goal: DesiredState, channel: str) -> CondaPackagesVariables:
    return {
        **build_wanted(goal),
        "path": locate(goal),
        "cuda": _find_newest_cuda(goal),
        "packages": None,
        "conda_channel": channel,
        "user": goal.machine.owner.name,
    }
