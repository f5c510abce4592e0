"""What the roles for the places other than a venv would do: conda's environment and libtorch."""

from wslcuda.components import environment
from wslcuda.components.system import change_text
from wslcuda.results import Step
from wslcuda.sizes import format_size
from wslcuda.target import Json
from wslcuda.target.envs import conda, extra_packages


def conda_steps(variables: Json, state: Json, work: Json) -> list[Step]:
    have, link = state["conda_packages"], work["link"]
    named = {spec.partition("=")[0] for spec in variables["specs"]}

    def text(name: str) -> str:
        old, new = (
            each and "{version} {build}".format(**each) for each in (have.get(name), link[name])
        )
        return change_text(name, old, new)

    size = f", {format_size(work['download_bytes'])} to download" * bool(work["download_bytes"])
    weight = f"from conda-forge; {len(link)} packages in all{size}"
    more = extra_packages.list_missing(state, {"additions": variables["additions"], "packages": {}})
    is_guarded = state["pinned"] == conda.build_pinned_lines(state["pinned"], work["after"])
    every = (
        Step(
            "conda",
            "create",
            [state["path"]] * (state["state"] == "absent"),
            "with " + state["program"],
        ),
        Step("conda", "remove", [name for name in work["unlink"] if name not in link]),
        Step(
            "conda",
            "install",
            [text(name) for name in link if name in named or name in have],
            weight,
        ),
        Step("conda", "add", environment.shown(more), "with pip; torch stays as it is"),
        Step(
            "conda",
            "write",
            ["conda-meta/pinned"] * (not is_guarded),
            "so that conda keeps this torch",
        ),
    )
    return [step for step in every if step.items] + environment.link_steps("conda", state)


def libtorch_steps(variables: Json, state: Json, size: int) -> list[Step]:
    note = f"{format_size(size)}, " * bool(size) + f"into {state['path']}"
    earlier = [f"libtorch {state['version']}"] * (state["state"] == "libtorch")
    every = (
        Step("libtorch", "unpack", [variables["url"]], note),
        Step("libtorch", "move aside", earlier, f"to {state['path']}.before-DATE"),
    )
    return [step for step in every if step.items]
