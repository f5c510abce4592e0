"""Refuse what is sure not to fit on the disks."""

from collections import Counter

from wslcuda.sizes import size_text
from wslcuda.target import Json, Problem, causes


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
                causes.NO_SPACE,
            )


def require_free(state: Json, size: int) -> None:
    """`state` has a `path` and the `free_bytes` there."""
    disk = {"device": 0, "free_bytes": state["free_bytes"]}
    require_room({state["path"]: disk}, [(state["path"], size)])
