"""List the steps of the undo role, from the host's simulations."""

from wslcuda.components.steps import format_install_size
from wslcuda.results import Step
from wslcuda.target.envs import venv_state
from wslcuda.target.envs.undo_environment import UndoSummary
from wslcuda.target.nvidia import toolkit_state
from wslcuda.target.state.created_folders import FolderUndo
from wslcuda.target.undo.undo_system import SystemUndo


def list_system_steps(undo: SystemUndo) -> list[Step]:
    versions = [f"{name} {version}" for name, version in sorted(undo["versions"].items())]
    default = f"{toolkit_state.DEFAULT_LINK} -> {undo['default']}"
    moves = undo["moves_default"]
    restored = [path for path in undo["restored"] if path != toolkit_state.DEFAULT_LINK]
    deleted, links = list(undo["deleted"]), []
    if moves and not undo["default"]:
        deleted.append(toolkit_state.DEFAULT_LINK)
    if toolkit_state.DEFAULT_LINK in undo["restored"]:
        restored.append(toolkit_state.DEFAULT_LINK)
    elif moves and undo["default"]:
        links.append(default)
    steps = (
        Step("undo", "remove", undo["remove"]),
        Step("undo", "reinstall", versions, format_install_size(undo)),
        Step("undo", "remove files", deleted),
        Step("undo", "restore files", restored),
        Step("undo", "link", links),
    )
    return [step for step in steps if step.items]


def list_environment_steps(undo: UndoSummary, venv: str) -> list[Step]:
    if undo["deletes_all"]:
        # After a run that was killed they may include the user's own, so then all are named.
        named = [
            package
            for package in undo["removed"]
            if undo["was_killed"] or package.split()[0] in venv_state.MATCHED_SET
        ]
        if rest := len(undo["removed"]) - len(named):
            named.append(f"{rest} {'other ' if named else ''}package{'s' if rest > 1 else ''}")
        held = ", with " + ", ".join(named) if named else ""
        return [Step("undo", "remove environment", [venv], f"that run created it{held}")]

    def inside(paths: list[str]) -> list[str]:
        return [path.removeprefix(venv + "/") for path in paths]

    steps = (
        Step("undo", "remove", undo["removed"], f"in {venv}"),
        Step("undo", "restore", undo["replaced"], f"in {venv}"),
        Step("undo", "remove files", inside(undo["deleted"]), f"in {venv}"),
        Step("undo", "restore files", inside(undo["restored"]), f"in {venv}"),
    )
    return [step for step in steps if step.items]


def list_folder_steps(undo: FolderUndo, folder: str) -> list[Step]:
    if undo["state"] != "untouched":
        return []
    steps = [Step("undo", "remove folder", [folder], "that run made it")]
    if undo["earlier"]:
        steps.append(Step("undo", "restore folder", [folder], f"from {undo['earlier']}"))
    return steps


def list_folder_warnings(undo: FolderUndo, folder: str, is_conda: bool) -> list[str]:
    if undo["state"] == "changed":
        earlier = f" What it replaced is in {undo['earlier']}." if undo["earlier"] else ""
        return [f"{folder} stays, because it has been changed since.{earlier}"]
    if undo["state"] == "earlier-gone":
        return [f"{folder} stays, because {undo['earlier']}, which it replaced, is gone."]
    if undo["state"] == "not-made" and is_conda:
        return [f"{folder} stays as it is: undo reverts only a conda environment's creation."]
    return []
