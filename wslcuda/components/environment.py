"""What the torch role would do."""

from wslcuda.components.system import change_text
from wslcuda.machine.model import Machine
from wslcuda.results import Step
from wslcuda.target import Json
from wslcuda.target.envs import extra_packages, venv_state


def drift(
    variables: Json, machine: Machine, has_nvcc: bool, installed: dict[str, str]
) -> venv_state.Drift:
    """`has_nvcc` and `installed` are as they will be once the roles before have run."""
    wanted = venv_state.add_toolkit({**variables, "path": variables["venv"]}, has_nvcc, installed)
    return venv_state.find_drift(machine.get_venv_state(variables["venv"]), wanted)


def python_to_download(variables: Json, machine: Machine) -> str | None:
    python: str = variables["python"]
    is_here = "/" in python or any(each.version == python for each in machine.pythons)
    return (
        None if is_here or machine.get_venv_state(variables["venv"])["state"] == "venv" else python
    )


def steps(variables: Json, machine: Machine, differences: venv_state.Drift) -> list[Step]:
    python = variables["python"]
    source = f"with Python {python}" + (
        ", which uv downloads" if python_to_download(variables, machine) else ""
    )
    changes = differences.packages.items()
    installs = [change_text(name, old, new) for name, (old, new) in changes if new]
    places = (
        variables["files"][name]["source"]
        if name in variables["files"]
        else variables["index_url"] or "PyPI"
        for name, (_, new) in changes
        if new
    )
    origin = "from " + " and ".join(dict.fromkeys(places))
    every = (
        Step("torch", "create", [variables["venv"]] if differences.create else [], source),
        Step("torch", "finish", ["an install that was cut short"] * differences.is_cut_short),
        Step("torch", "install", installs, origin),
        Step("torch", "install", differences.extras),
        Step(
            "torch",
            "add",
            shown(differences.additions),
            f"to {variables['venv']}; torch stays as it is",
        ),
        Step(
            "torch",
            "remove",
            [f"{name} {old}" for name, (old, new) in changes if not new],
            "it is not of this set",
        ),
        Step("torch", "write", differences.files, f"in {variables['venv']}"),
    )
    links = link_steps("torch", machine.get_venv_state(variables["venv"]))
    return [step for step in every if step.items] + links


def link_steps(role: str, state: Json) -> list[Step]:
    """List the links that the cuDNN which is there lacks. An install makes its own."""
    note = f"in {state['path']}; without them cuDNN 8 aborts"
    return [Step(role, "link", state["missing_links"], note)] if state.get("missing_links") else []


def shown(specs: list[str]) -> list[str]:
    return list(map(extra_packages.strip_hashes, specs))
