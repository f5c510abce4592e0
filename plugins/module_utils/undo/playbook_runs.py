"""Keep the journal for site.yml, which learns only at its end whether it has changed anything."""

from typing import Dict, Optional, cast

from ..base import system
from ..base.typed import TypedDict
from ..state import journal
from ..state.journal_schema import RunPlan
from ..toolchain import store


class Options(TypedDict):
    """These are the options of the module `journal`."""

    plan: RunPlan
    end: Optional[str]


class Result(TypedDict):
    run: str


def run_task(options: Options, check: bool) -> Result:
    """Do the work of the module `journal`."""
    run = options["end"]
    if check:
        return {"run": ""}
    if not run:
        return {"run": journal.begin(options["plan"])}
    if not _has_changed(run, options["plan"]):
        journal.retire(run)
    return {"run": run}


def _has_changed(run: str, plan: RunPlan) -> bool:
    stack = cast(Dict[str, Optional[str]], plan["stack"])
    folders = filter(None, [stack["venv"], stack["libtorch"]])
    stored = store.observe(system.find_owner(plan["owner"])["home"])
    return (
        journal.open_system_part(run).exists
        or any(journal.open_folder_part(folder, run).exists for folder in folders)
        or any(folder["note"] and folder["note"]["run"] == run for folder in stored)
    )
