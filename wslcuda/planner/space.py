"""Refuse what is sure not to fit on the disks."""

from collections import Counter

from wslcuda.planner.system import size_text
from wslcuda.target import Json, Problem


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
                    f"At least {size_text(totals[disk['device']])} are needed, and "
                    f"{size_text(disk['free_bytes'])} are free."
                ],
                "Free some space, then run it again.",
            )
