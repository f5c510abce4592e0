"""Note on the host what each `up` changes, before each change, for `undo`.

Each part of a run is written by whoever may change what it describes, so that root never acts on a
user's word: the caller's list of runs, the system's part, and the environment's or folder's.
"""

import json
import os
import re
import shutil
import time
from typing import Callable, Generic, List, Optional, TypeVar, cast

from ..base import files, layout, system
from ..base.problem import Problem
from . import journal_schema
from .journal_schema import EnvironmentJournal, FolderJournal, RunJournal, RunPlan, SystemJournal

VARIABLE = "_WSLCUDA_RUN"
SYSTEM_ROOT = "/var/lib/wslcuda/journal"
ENVIRONMENT_ROOT = "wslcuda/journal"
RUNS_KEPT = 20
_NAME = r"[0-9]{1,9}-[0-9a-f]{8}"


Content = TypeVar("Content", covariant=True)


class LastRun(RunJournal):
    name: str
    has_system_part: bool


class Part(Generic[Content]):
    """A part is a folder with one JSON file, whose shape goes by its `kind`."""

    def __init__(self, folder: str, kind: str) -> None:
        self.folder, self._kind = folder, kind
        self._path = f"{folder}/{kind}.json"

    @property
    def exists(self) -> bool:
        return os.path.isdir(self.folder)

    def read(self) -> Content:
        """Return the content, which is empty where nothing was noted."""
        try:
            with files.open_regular(self._path) as file:
                content = journal_schema.parse(file.read(journal_schema.MAX_BYTES), self._kind)
        except FileNotFoundError:
            content = journal_schema.build_empty(self._kind)
        except journal_schema.NewerFormat as newer:
            message = f"{self._path} was written by a newer wslcuda (format {newer})"
            raise Problem("newer-format", message, hint="Upgrade wslcuda.") from None
        except (ValueError, files.NotRegular) as error:
            hint = f"To give that run up and go on with undo, remove {self.folder}."
            message = f"{self._path} is damaged: {error}"
            raise Problem("damaged-journal", message, hint=hint) from None
        return cast(Content, content)

    def update(self, change: Callable[[Content], object]) -> None:
        content = self.read()
        change(content)
        umask = os.umask(0o022)  # Anyone may see that there is a part, and nobody else into it.
        try:
            os.makedirs(self.folder, 0o700, exist_ok=True)
        finally:
            os.umask(umask)
        files.write(self._path, json.dumps(content, indent=1).encode(), 0o600)

    def discard(self) -> None:
        shutil.rmtree(layout.to_extended_path(self.folder), ignore_errors=True)


def get_current_run() -> Optional[str]:
    """Return the run's name, or None where a role runs outside of any."""
    return os.environ.get(VARIABLE) or None


def open_system_part(run: str) -> Part[SystemJournal]:
    return Part(f"{SYSTEM_ROOT}/{_require_run_name(run)}", "system")


def open_environment_part(venv: str, run: str) -> Part[EnvironmentJournal]:
    return Part(f"{venv}/{ENVIRONMENT_ROOT}/{_require_run_name(run)}", "environment")


def open_folder_part(folder: str, run: str) -> Part[FolderJournal]:
    return Part(f"{folder}/{ENVIRONMENT_ROOT}/{_require_run_name(run)}", "folder")


def list_runs(folder: str) -> List[str]:
    """List the runs in `folder`, oldest first. They go by their numbers, as a clock may jump."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    runs = (name for name in names if re.fullmatch(_NAME, name))
    return sorted(runs, key=lambda name: int(name.partition("-")[0]))


def begin(plan: RunPlan) -> str:
    """Add a run to the caller's list, and return its name."""
    folder = _find_callers_folder()
    earlier = list_runs(folder)
    number = int(earlier[-1].partition("-")[0]) + 1 if earlier else 1
    run = f"{number}-{os.urandom(4).hex()}"
    started = time.strftime("%Y-%m-%d %H:%M")
    entry: RunJournal = {"format": journal_schema.FORMAT, **plan, "started": started}
    _open_run_part(folder, run).update(lambda content: content.update(entry))
    for old in earlier[: 1 - RUNS_KEPT]:
        retire(old)
    return run


def find_last_run(owner: Optional[str] = None) -> Optional[LastRun]:
    """Return the caller's last run, or their last one for `owner`."""
    folder = _find_callers_folder()
    for run in reversed(list_runs(folder)):
        head = _open_run_part(folder, run).read()
        if head["owner"] and owner in (None, head["owner"]):
            return {**head, "name": run, "has_system_part": open_system_part(run).exists}
    return None


def read_runs() -> List[LastRun]:
    """Return the caller's runs, oldest first."""
    folder = _find_callers_folder()
    return [
        {
            **_open_run_part(folder, run).read(),
            "name": run,
            "has_system_part": open_system_part(run).exists,
        }
        for run in list_runs(folder)
    ]


def retire(run: str) -> None:
    _open_run_part(_find_callers_folder(), _require_run_name(run)).discard()


def _open_run_part(folder: str, run: str) -> Part[RunJournal]:
    return Part(f"{folder}/{run}", "run")


def _find_callers_folder() -> str:
    caller = system.find_owner()
    system.become(caller)
    return f"{caller['home']}/.local/state/wslcuda/journal"


def _require_run_name(run: str) -> str:
    if not re.fullmatch(_NAME, run):
        raise Problem("bad-setting", f"{run!r} is not the name of a run")
    return run
