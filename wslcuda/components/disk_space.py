"""Refuse what is sure not to fit on the disks."""

from collections import Counter

from wslcuda.sizes import format_size
from wslcuda.target import Json, Problem
from wslcuda.target.base import failure_hints


def require_room(disks: Json, needs: list[tuple[str, int]]) -> None:
    """`needs` are bytes by path; paths on one device add up."""
    totals: Counter[int] = Counter()
    for path, size in needs:
        disk = disks[path]
        totals[disk["device"]] += size
        if totals[disk["device"]] > disk["free_bytes"]:
            raise Problem(
                "no-space",
                f"there is not enough room in {path}",
                [
                    f"At least {format_size(totals[disk['device']])} are needed, and "
                    f"{format_size(disk['free_bytes'])} are free."
                ],
                failure_hints.NO_SPACE,
            )


def require_free(state: Json, size: int) -> None:
    """`state` has a `path` and the `free_bytes` there."""
    disk = {"device": 0, "free_bytes": state["free_bytes"]}
    require_room({state["path"]: disk}, [(state["path"], size)])


def count_in_distro(disks: Json, needs: list[tuple[str, int]]) -> int:
    """Add up the bytes that go on the file system that holds /usr."""
    return sum(size for path, size in needs if disks[path]["device"] == disks["/usr"]["device"])


def judge_windows_drive(drive: Json, size: int) -> list[str]:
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
