"""What each `up` changes, noted on the host before each change, for `undo`.

Each part of a run is written by whoever may change what it describes, so that root never acts on
a user's word: the caller's list of runs, the system's part, and the environment's or folder's.
"""

import json
import os
import re
import shutil
import time
from typing import Any, Callable, List, Optional

from . import files, journal_format, layout, system
from .problem import Json, Problem

VARIABLE = "_WSLCUDA_RUN"
SYSTEM_ROOT = "/var/lib/wslcuda/journal"
ENVIRONMENT_ROOT = "wslcuda/journal"
RUNS_KEPT = 20
_NAME = r"[0-9]{1,9}-[0-9a-f]{8}"


class Part:
    def __init__(self, folder: str, kind: str) -> None:
        self.folder, self._kind = folder, kind
        self._path = f"{folder}/{kind}.json"

    @property
    def exists(self) -> bool:
        return os.path.isdir(self.folder)

    def read(self) -> Json:
        """Empty where nothing was noted."""
        try:
            with files.open_regular(self._path) as file:
                return journal_format.parse(file.read(journal_format.MOST_BYTES), self._kind)
        except FileNotFoundError:
            return journal_format.empty(self._kind)
        except journal_format.Newer as newer:
            message = f"{self._path} was written by a newer wslcuda (format {newer})"
            raise Problem("newer-format", message, hint="Upgrade wslcuda.") from None
        except (ValueError, files.NotRegular) as error:
            hint = f"To give that run up and go on with undo, remove {self.folder}."
            message = f"{self._path} is damaged: {error}"
            raise Problem("damaged-journal", message, hint=hint) from None

    def update(self, change: Callable[[Json], Any]) -> None:
        content = self.read()
        change(content)
        umask = os.umask(0o022)  # Anyone may see that there is a part, and nobody else into it.
        try:
            os.makedirs(self.folder, 0o700, exist_ok=True)
        finally:
            os.umask(umask)
        files.write(self._path, json.dumps(content, indent=1).encode(), 0o600)

    def discard(self) -> None:
        shutil.rmtree(layout.extended(self.folder), ignore_errors=True)


def current_run() -> Optional[str]:
    """None under a playbook, which keeps no journal."""
    return os.environ.get(VARIABLE) or None


def of_system(run: str) -> Part:
    return Part(f"{SYSTEM_ROOT}/{_checked(run)}", "system")


def of_environment(venv: str, run: str) -> Part:
    return Part(f"{venv}/{ENVIRONMENT_ROOT}/{_checked(run)}", "environment")


def of_folder(folder: str, run: str) -> Part:
    return Part(f"{folder}/{ENVIRONMENT_ROOT}/{_checked(run)}", "folder")


def runs_in(folder: str) -> List[str]:
    """Oldest first, by their numbers: a clock may jump."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    runs = (name for name in names if re.fullmatch(_NAME, name))
    return sorted(runs, key=lambda name: int(name.partition("-")[0]))


def begin(plan: Json) -> str:
    """Add a run to the caller's list, and name it."""
    folder = _callers_folder()
    earlier = runs_in(folder)
    number = int(earlier[-1].partition("-")[0]) + 1 if earlier else 1
    run = f"{number}-{os.urandom(4).hex()}"
    started = time.strftime("%Y-%m-%d %H:%M")
    Part(f"{folder}/{run}", "run").update(lambda it: it.update(plan, started=started))
    for old in earlier[: 1 - RUNS_KEPT]:
        retire(old)
    return run


def last(owner: Optional[str] = None) -> Optional[Json]:
    """Return the caller's last run, or their last one for `owner`."""
    folder = _callers_folder()
    for run in reversed(runs_in(folder)):
        head = Part(f"{folder}/{run}", "run").read()
        if head["owner"] and owner in (None, head["owner"]):
            return {**head, "name": run, "has_system_part": of_system(run).exists}
    return None


def retire(run: str) -> None:
    Part(f"{_callers_folder()}/{_checked(run)}", "run").discard()


def _callers_folder() -> str:
    caller = system.owner()
    system.become(caller)
    return f"{caller['home']}/.local/state/wslcuda/journal"


def _checked(run: str) -> str:
    if not re.fullmatch(_NAME, run):
        raise Problem("bad-setting", f"{run!r} is not the name of a run")
    return run
