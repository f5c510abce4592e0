"""Hold a git line that names no revision to the last commit of a day."""

import functools
import re
import tempfile
from typing import Optional

from ..base import shell

# A tag or a commit is the line's own choice, and stays.
_MOVING = re.compile(r"git\+(\w+://(?:[^/@\s]*@)?[^@#\s]+)(?:@(main|master))?(?=[#\s]|$)")


def is_moving(spec: str) -> bool:
    return bool(_MOVING.search(spec))


def hold(spec: str, day: Optional[str]) -> str:
    """Return the line with that commit. If there is none, the installer says what is wrong."""
    match = _MOVING.search(spec)
    commit = _find_commit(match.group(1), match.group(2) or "HEAD", day) if match and day else None
    return (
        spec.replace(match.group(0), f"git+{match.group(1)}@{commit}") if match and commit else spec
    )


@functools.lru_cache(maxsize=None)
def _find_commit(url: str, branch: str, day: str) -> Optional[str]:
    env = shell.build_environment({"GIT_TERMINAL_PROMPT": "0"})
    with tempfile.TemporaryDirectory(prefix="wslcuda-git-") as folder:
        shell.run(
            ["git", "clone", "--quiet", "--bare", "--filter=tree:0", "--", url, folder], env, 600
        )
        argv = ["git", "--git-dir", folder, "rev-list", "-1", "--first-parent"]
        commit = shell.run([*argv, f"--before={day}T23:59:59Z", branch, "--"], env, 60).out.strip()
    return commit if re.fullmatch(r"[0-9a-f]{40,64}", commit) else None
