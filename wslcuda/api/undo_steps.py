"""List the steps of the undo role, from the host's simulations."""

from wslcuda.components.system import weight
from wslcuda.results import Step
from wslcuda.target import Json
from wslcuda.target.envs import venv_state
from wslcuda.target.nvidia import toolkit_state


def list_system_steps(work: Json) -> list[Step]:
    versions = [f"{name} {version}" for name, version in sorted(work["versions"].items())]
    default = f"{toolkit_state.DEFAULT_LINK} -> {work['default']}"
    moves = work["moves_default"]
    restored = [path for path in work["restored"] if path != toolkit_state.DEFAULT_LINK]
    deleted, links = list(work["deleted"]), []
    if moves and not work["default"]:
        deleted.append(toolkit_state.DEFAULT_LINK)
    if toolkit_state.DEFAULT_LINK in work["restored"]:
        restored.append(toolkit_state.DEFAULT_LINK)
    elif moves and work["default"]:
        links.append(default)
    steps = (
        Step("undo", "remove", work["remove"]),
        Step("undo", "reinstall", versions, weight(work)),
        Step("undo", "remove files", deleted),
        Step("undo", "restore files", restored),
        Step("undo", "link", links),
    )
    return [step for step in steps if step.items]


def list_environment_steps(work: Json, venv: str) -> list[Step]:
    if work["deletes_all"]:
        # After a run that was killed they may include the user's own, so then all are named.
        named = [
            package
            for package in work["removed"]
            if work["was_killed"] or package.split()[0] in venv_state.MATCHED_SET
        ]
        if rest := len(work["removed"]) - len(named):
            named.append(f"{rest} {'other ' if named else ''}package{'s' if rest > 1 else ''}")
        held = ", with " + ", ".join(named) if named else ""
        return [Step("undo", "remove environment", [venv], f"that run created it{held}")]

    def inside(paths: list[str]) -> list[str]:
        return [path.removeprefix(venv + "/") for path in paths]

    steps = (
        Step("undo", "remove", work["removed"], f"in {venv}"),
        Step("undo", "restore", work["replaced"], f"in {venv}"),
        Step("undo", "remove files", inside(work["deleted"]), f"in {venv}"),
        Step("undo", "restore files", inside(work["restored"]), f"in {venv}"),
    )
    return [step for step in steps if step.items]


def list_folder_steps(work: Json, folder: str) -> list[Step]:
    if work["state"] != "untouched":
        return []
    steps = [Step("undo", "remove folder", [folder], "that run made it")]
    if work["earlier"]:
        steps.append(Step("undo", "restore folder", [folder], f"from {work['earlier']}"))
    return steps


def list_folder_warnings(work: Json, folder: str, is_conda: bool) -> list[str]:
    if work["state"] == "changed":
        earlier = f" What it replaced is in {work['earlier']}." if work["earlier"] else ""
        return [f"{folder} stays, because it has been changed since.{earlier}"]
    if work["state"] == "earlier-gone":
        return [f"{folder} stays, because {work['earlier']}, which it replaced, is gone."]
    if work["state"] == "not-made" and is_conda:
        return [f"{folder} stays as it is: undo takes back only a conda environment's creation."]
    return []
