"""Work out how many compilers may run at once, and how long they will take."""

import os
import re
from typing import Optional

from ..base import files
from ..base.typed import TypedDict
from . import known

# A file that includes torch's headers takes about this long.
_SECONDS_A_FILE = 45


class Resources(TypedDict):
    processors: int
    free_bytes: int
    max_jobs: Optional[int]  # The user's own MAX_JOBS.


def observe() -> Resources:
    available = re.search(r"MemAvailable: +(\d+)", files.read_text("/proc/meminfo") or "")
    free = int(available.group(1)) * 1024 if available else 8 << 30
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    max_jobs = re.fullmatch(r"[1-9]\d*", os.environ.get("MAX_JOBS", ""))
    return {
        "processors": len(allowed) or os.cpu_count() or 1,
        "free_bytes": min(free, read_cgroup_limit("/") or free),
        "max_jobs": int(max_jobs.group()) if max_jobs else None,
    }


def read_cgroup_limit(root: str) -> Optional[int]:
    """Return the memory that a container or a cluster's job may use. /proc shows the machine's."""
    limits = []
    groups = files.read_text(root + "proc/self/cgroup") or ""
    for controller, group in re.findall(r"(?m)^\d+:(memory|):(/.*)", groups):
        file = "memory.limit_in_bytes" if controller else "memory.max"
        parts = group.split("/")
        for depth in range(1, len(parts) + 1):
            folder = f"{root}sys/fs/cgroup/{controller}{'/'.join(parts[:depth])}"
            limits += re.findall(r"^\d+", files.read_text(f"{folder}/{file}") or "")
    return min(map(int, limits), default=None)


def count(name: Optional[str], resources: Resources) -> int:
    if not known.get(name).is_parallel:
        return 1
    by_memory = resources["free_bytes"] // (known.get(name).gigabytes << 30)
    return resources["max_jobs"] or max(1, min(resources["processors"], by_memory))


def estimate_minutes(name: Optional[str], compiled_files: int, gpus: int, jobs: int) -> int:
    """Guess a build's time. Each further GPU repeats the kernels, but not the host's code."""
    minutes: float = known.get(name).minutes
    if compiled_files and name not in known.ADDONS:
        minutes, jobs = compiled_files * _SECONDS_A_FILE / 60, min(jobs, compiled_files)
    return max(1, round(minutes * (1 + max(gpus, 1)) / 2 / jobs))
