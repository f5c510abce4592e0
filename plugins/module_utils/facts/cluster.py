"""Ask what a cluster's login node knows: the other nodes' GPUs, and the user's quotas."""

import contextlib
import os
import re
import shutil
from typing import Dict, Optional

from ..base import shell, system
from ..nvidia.nvidia_smi import SmiOutput

_LIMIT_S = 10
# The mount point, the blocks in use with a star beyond the soft limit, the soft and the hard limit.
_QUOTA = re.compile(r"(?m)^ *(/.*?) +(\d+)\*? +(\d+) +(\d+) ")


def list_nodes(smi: Optional[SmiOutput]) -> str:
    """Return PARTITION|GRES|FEATURES for each kind of node, unless there is a GPU here."""
    if not system.IS_LINUX or (smi and smi["status"] == 0):
        return ""
    # Slurm often comes from a module. Root runs nothing from a user's PATH.
    program = shutil.which("sinfo", path=None if os.geteuid() else shell.SYSTEM_PATH)
    argv = [program or "", "--noheader", "--exact", "--format", "%R|%G|%f"]
    listed = shell.run(argv, timeout=_LIMIT_S).out.splitlines() if program else []
    return "\n".join(dict.fromkeys(line for line in listed if "gpu" in line.partition("|")[2]))


def read_quotas() -> Dict[int, int]:
    """Return the bytes that the caller may still write, by each device that has a quota."""
    if not (system.IS_LINUX and shutil.which("quota", path=shell.SYSTEM_PATH)):
        return {}
    argv = ["quota", "--verbose", "--no-wrap", "--raw-grace", "--show-mntpoint", "--hide-device"]
    quotas = {}
    for mount, used, soft, hard in _QUOTA.findall(shell.run(argv, timeout=_LIMIT_S).out):
        with contextlib.suppress(OSError):
            if int(hard) or int(soft):
                quotas[os.stat(mount).st_dev] = max((int(hard) or int(soft)) - int(used), 0) << 10
    return quotas
