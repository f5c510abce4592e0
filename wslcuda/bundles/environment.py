"""Collect an environment's wheels, its built add-ons, and its Python."""

from pathlib import Path

from wslcuda.bundles import wheels
from wslcuda.bundles.archive import Contents
from wslcuda.bundles.wheels import Fetcher, File
from wslcuda.components.base import DesiredState
from wslcuda.inputs import specs
from wslcuda.solve.joint import export
from wslcuda.target.addons import folders, known, labels, source_tree, wheel_store
from wslcuda.target.base import distributions
from wslcuda.target.installers import uv_download


def collect(
    goal: DesiredState, fetcher: Fetcher, warnings: list[str]
) -> tuple[Contents, list[str]]:
    """Return the files, and a pin for each package that was asked for by name or by folder."""
    stack, solved, python = goal.stack, goal.solution.resolution, str(goal.stack.python)
    chosen = fetcher.choose(export.render_pylock(goal.solution, goal.machine, fetcher.uv), python)
    for name, wheel in solved.prebuilt.items() if solved else ():
        chosen[name] = File(wheel["url"], {"sha256": wheel["sha256"]} if wheel["sha256"] else {})
    sources = [name for name, file in chosen.items() if not file.name.endswith(".whl")]
    built = {
        name: path
        for name in sources
        if (path := _find_built(goal, f"{name}=={stack.resolved.get(name)}"))
    }
    pins = [
        f"{line.name}{_format_extras(specs.parse(line).extras)}=={stack.resolved[line.name]}"
        for line in goal.constraints.declared.lines
        if line.is_from_index and line.name in stack.requested and line.name in stack.resolved
    ]
    folder_wheels, requires = _collect_folders(goal, warnings)
    for name, path in folder_wheels.items():
        pins.append(f"{name}=={path.name.split('-')[1]}")
    built |= folder_wheels
    contents = fetcher.fetch({name: file for name, file in chosen.items() if name not in built})
    contents |= {f"wheels/{name}/{path.name}": path for name, path in built.items()}
    for name in (name for name in sources if name not in built):
        requires += wheels.read_build_requires(contents[f"wheels/{name}/{chosen[name].name}"])
        requires += known.get(name).build_requires
        if name in known.ADDONS:
            warnings.append(
                f"{name} has not been built here for this stack, so the host builds it."
            )
    # torch is in the environment by the time that anything is built against it.
    needed = [line for line in requires if distributions.parse_name(line) != "torch"]
    tools = ["setuptools", "wheel", f"uv=={uv_download.VERSION}", *needed]
    preferred = {
        name: file.name.split("-")[1] for name, file in chosen.items() if name not in sources
    }
    contents |= fetcher.fetch(fetcher.resolve(tools, python, preferred))
    return contents, list(dict.fromkeys(pins))


def _format_extras(extras: set[str]) -> str:
    return f"[{','.join(sorted(extras))}]" if extras else ""


def _collect_folders(goal: DesiredState, warnings: list[str]) -> tuple[dict[str, Path], list[str]]:
    """Return the built wheel of each folder that has one, and what the others are built with."""
    built, requires = {}, []
    for line in goal.constraints.declared.lines:
        if line.is_from_index or line.text not in goal.constraints.additions:
            continue
        folder = folders.parse_path(line.text)
        source = folders.hash_sources(folder, is_editable=False) if folder else None
        path = (
            _find_built(goal, source, folder)
            if source and not line.text.startswith("-e ")
            else None
        )
        if path and (wheel := labels.parse(path.name)):
            built[wheel.project] = path
        elif folder:
            requires += source_tree.read(folder).build_requires
            warnings.append(f"{folder} is not in the bundle. Copy it too, and name it on the host.")
        else:
            warnings.append(f"{line.name or line.text} comes from a URL, and is not in the bundle.")
    return built, requires


def _find_built(goal: DesiredState, source: str, folder: str | None = None) -> Path | None:
    settings: wheel_store.Settings = {
        "source": source,
        "torch": goal.stack.packages["torch"],
        "cuda": str(goal.stack.cuda),
        "python": str(goal.stack.python),
        "arch_list": goal.solution.arch_list,
    }
    path = wheel_store.find_by_settings(settings, str(Path.home()), folder)
    return Path(path) if path else None
