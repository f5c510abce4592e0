"""Refuse what is sure not to fit on the disks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from wslcuda.components.base import UNPACKED_RATIO, DiskNeed
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.sizes import format_size
from wslcuda.target import Problem
from wslcuda.target.base import failure_hints

if TYPE_CHECKING:
    from wslcuda.target.base.windows import Drive
    from wslcuda.target.facts.probe import Disk


def require_room(disks: "Mapping[str, Disk]", needs: Sequence[DiskNeed]) -> None:
    """Refuse a need that its disk cannot meet. The needs on one of the probe's disks add up."""
    totals: Counter[int] = Counter()
    for need in needs:
        if need.free_bytes is not None:
            _require_free(need.path, need.size, need.free_bytes)
            continue
        disk = disks[need.path]
        totals[disk["device"]] += need.size
        _require_free(need.path, totals[disk["device"]], disk["free_bytes"])


def require_quota_for_cache(
    machine: Machine, wheel_bytes: int, needs: Sequence[DiskNeed], request: Request
) -> None:
    """Refuse wheels that would overrun a quota. uv unpacks each in its cache, in the home."""
    cache = machine.facts.get("cache", "")
    disk, size = machine.facts["disks"].get(cache), UNPACKED_RATIO * wheel_bytes
    size += sum(need.size for need in needs if need.is_cached)
    if disk and disk.get("has_quota") and size > disk["free_bytes"]:
        figures = (
            f"Up to {format_size(size)} go there, and it leaves {format_size(disk['free_bytes'])}."
        )
        hint = "Keep the caches and the project on a larger disk, as in: "
        hint += f'XDG_CACHE_HOME="$SCRATCH/cache" {request.format_command()}'
        raise Problem(
            "no-space", f"your quota has no room for the wheels in {cache}", [figures], hint
        )


def check_windows_drive(machine: Machine, needs: Sequence[DiskNeed], link: Link) -> list[str]:
    """Hold the needs against the Windows drive that WSL's disk is on, and return any warning."""
    if not machine.system.wsl or link.is_replay:
        return []
    size = sum(need.size for need in needs if _is_in_distro(machine.facts["disks"], need))
    if not size:
        return []
    from wslcuda.target.base import windows

    drive = link.call(windows.find_drive)
    return judge_windows_drive(drive, size) if drive else []


def judge_windows_drive(drive: "Drive", size: int) -> list[str]:
    """Refuse what WSL's disk cannot grow by, or warn where its drive is only a guess."""
    if size <= drive["free_bytes"]:
        return []
    figures = (
        f"At least {format_size(size)} are needed, and Windows' drive {drive['letter']} has "
        f"{format_size(drive['free_bytes'])} free."
    )
    if drive["is_guess"]:
        return [
            f"{figures} If this distro's disk is there, as is usual, free some space first: "
            "a full drive can leave the distro unable to start."
        ]
    message = "there is not enough room on the Windows drive that holds this distro"
    evidence = [figures, "df shows only the limit of WSL's virtual disk."]
    raise Problem("no-space", message, evidence, failure_hints.NO_SPACE)


def _require_free(path: str, size: int, free_bytes: int) -> None:
    if size > free_bytes:
        figures = (
            f"At least {format_size(size)} are needed, and {format_size(free_bytes)} are free."
        )
        message = f"there is not enough room in {path}"
        raise Problem("no-space", message, [figures], failure_hints.NO_SPACE)


def _is_in_distro(disks: "Mapping[str, Disk]", need: DiskNeed) -> bool:
    if need.free_bytes is not None:
        return not need.path.startswith("/mnt/")
    return disks[need.path]["device"] == disks["/usr"]["device"]
