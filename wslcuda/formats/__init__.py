"""Render a solution as text to paste, mostly from the templates beside this file."""

import json
import re
import shlex
from pathlib import Path
from typing import TypedDict

from wslcuda.catalog import libtorch, torch
from wslcuda.formats import conda
from wslcuda.index import listing
from wslcuda.inputs import locked_lines
from wslcuda.results import Stack
from wslcuda.solve.solver import Solution
from wslcuda.target.addons import known
from wslcuda.target.base.system import parse_version
from wslcuda.target.installers import torch_index

_UPGRADE_PIP = "python -m pip install --upgrade pip"
_WIDTH = 72
_MARKERS = {
    "linux-x86_64": ("linux", "x86_64"),
    "linux-aarch64": ("linux", "aarch64"),
    "windows-x86_64": ("win32", "AMD64"),
    "macos-x86_64": ("darwin", "x86_64"),
    "macos-arm64": ("darwin", "arm64"),
}


class _WheelContext(TypedDict):
    """The variables of every template but libtorch's."""

    stack: Stack
    pins: list[str]
    from_pypi: list[str]
    location: torch_index.Location | None
    index: list[str]
    upgrade_pip: str | None
    to_uninstall: list[str]
    is_nightly: bool
    platform: str
    marker: str
    image: str
    conda_words: list[str] | None


def list_pip_commands(solution: Solution) -> list[list[str]]:
    """List the arguments of each pip command that installs the stack."""
    context = _build_wheel_context(solution)
    further = _list_further_pins(solution)
    compiled = [name for name in further if name in solution.stack.builds and name in known.ADDONS]
    folders = [
        path if path[0] == "." else f"./{path}"
        for path in solution.stack.folders
        if _is_quotable(path)
    ]
    steps = (
        (["uninstall", "-y"], context["to_uninstall"]),
        (["install"], context["from_pypi"]),
        (["install"], context["pins"] + context["index"]),
        (["install"], [pin for name, pin in further.items() if name not in compiled]),
        (["install", "--no-build-isolation"], [further[name] for name in compiled]),
        (["install", "--no-build-isolation"], [word for path in folders for word in ("-e", path)]),
    )
    return [verb + words for verb, words in steps if words]


def _list_further_pins(solution: Solution) -> dict[str, str]:
    """Return the pin of each further package, or the URL of its prebuilt wheel."""
    stack, wheels = solution.stack, solution.resolution.prebuilt if solution.resolution else {}
    names = [
        *stack.requested,
        *(each.name for each in stack.inferred),
        *(each.name for each in stack.held),
    ]
    # Without the date, pip would take today's versions of the rest.
    names += solution.resolution.pins if solution.resolution and stack.as_of else []
    pins = {
        name: wheels[name]["url"] if name in wheels else f"{name}=={stack.resolved[name]}"
        for name in names
        if name in stack.resolved
        and name not in stack.packages
        and not locked_lines.comes_with_torch(name)
    }
    urls = filter(locked_lines.find_url, solution.inputs.declared.lines)
    return pins | {line.name or line.text: line.text for line in urls if _is_quotable(line.text)}


def _is_quotable(text: str) -> bool:
    return not re.search(r'["$`\\!%]', text)


def render(name: str, solution: Solution) -> str:
    if name == "pip":  # The usual format does without Jinja2, which takes long to import.
        lines = ["pip " + _quote_words(words) for words in list_pip_commands(solution)]
        if _may_have_faulty_pip(solution):
            lines.insert(sum(line.startswith("pip uninstall") for line in lines), _UPGRADE_PIP)
        return "\n".join(lines)
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(words=_quote_words, toml=json.dumps, sh=_wrap_for_sh)
    if name == "dockerfile" and solution.request.names_packages:
        from wslcuda.formats import dockerfile

        assert solution.query is not None
        layers = dockerfile.list_layers(solution, solution.query.machine)
        template = environment.get_template("project-dockerfile.j2")
        return template.render(_build_wheel_context(solution), **layers).strip()
    template = environment.get_template(name + ".j2")
    if name == "libtorch":
        return template.render(_build_libtorch_context(solution)).strip()
    text = template.render(_build_wheel_context(solution)).strip()
    return text + _render_further(solution) if name == "requirements" else text


def _render_further(solution: Solution) -> str:
    """Return the further packages: as comments beside PyTorch's index, which shuts PyPI out."""
    places = {each.name: f"  # {each.source}" for each in solution.stack.inferred}
    lines = [pin + places.get(name, "") for name, pin in _list_further_pins(solution).items()]
    if lines and solution.stack.index_url:
        lines = ["# That other file:", *("# " + line for line in lines)]
    return "".join("\n" + line for line in lines)


def render_project_lines(solution: Solution) -> str:
    """Return the lines that an existing pyproject.toml needs."""
    text = render("pyproject", solution)
    return text[text.index("dependencies = [") :]


def list_warnings(name: str, solution: Solution) -> list[str]:
    if name not in ("pip", "requirements", "dockerfile") and (
        solution.stack.requested or solution.stack.inferred
    ):
        return ["This format has only torch. For every package, use wslcuda lock -o pylock.toml."]
    if name == "libtorch":
        return ["The zip's name follows PyTorch's pattern; that it exists is unconfirmed."]
    if name == "conda" and conda.list_channel_arguments(solution):
        return [
            "These are the builds of conda's pytorch channel, which is frozen and was not asked. "
            "For exactly the wheels above, use --format pip in a conda environment."
        ]
    if name == "conda" and solution.query and solution.query.platform.startswith("windows"):
        return ["Run these lines one at a time: conda's question would swallow the next."]
    if name == "pyproject" and (solution.stack.python or "").endswith("t"):
        command = f"uv python pin {solution.stack.python}"
        return ["pyproject.toml cannot ask for free threading. Also run: " + command]
    return []


def _quote_words(words: list[str]) -> str:
    """Join words with double quotes, which mean the same to sh, cmd and PowerShell.

    No setting can hold a character that ends them.
    """
    return " ".join(word if re.fullmatch(r"[\w.:/+=%-]+", word) else f'"{word}"' for word in words)


def _wrap_for_sh(words: list[str]) -> str:
    lines = [""]
    for word in map(shlex.quote, words):
        lines += [""] if lines[-1] and len(lines[-1] + word) > _WIDTH else []
        lines[-1] = f"{lines[-1]} {word}".lstrip()
    return " \\\n    ".join(lines)


def _may_have_faulty_pip(solution: Solution) -> bool:
    """Tell whether pip may be 22.3 to 23.0, which reject the index's typing_extensions."""
    return bool(solution.stack.index_url) and parse_version(solution.stack.python or "") < (3, 12)


def _locate_index(solution: Solution) -> torch_index.Location | None:
    url, query = solution.stack.index_url, solution.query
    if not url:
        return None
    if query and query.index and solution.constraints.torch_mirror:
        return query.index.locate(url)
    return torch_index.Location(url)


def _list_index_options(location: torch_index.Location) -> list[str]:
    if location.is_flat:
        return ["--find-links", location.url + "/"]
    return ["--index-url", location.url]


def _build_wheel_context(solution: Solution) -> _WheelContext:
    assert solution.query is not None
    stack, platform = solution.stack, solution.query.platform
    version = stack.packages["torch"]
    from_pypi = torch.list_caps(version, platform)
    # These ask for backports that PyTorch's index is not known to have.
    if (1, 5) <= parse_version(torch.strip_variant(version)) < (1, 7, 1):
        from_pypi = [*from_pypi, "future", "dataclasses"]
    image = f"python:{stack.python}-slim"
    # Old torch wants an executable stack, which the glibc of Debian 13 refuses.
    if parse_version(stack.python or "") >= (3, 7):
        image += "-bookworm"
    # Any installed build of this version would pass for the wanted one.
    is_ambiguous = "+" not in version and stack.variant != torch.CPU
    location = _locate_index(solution)
    return {
        "stack": stack,
        "pins": [f"{name}=={pinned}" for name, pinned in stack.packages.items()],
        "from_pypi": from_pypi,
        "location": location,
        "index": _list_index_options(location) if location else [],
        "upgrade_pip": _UPGRADE_PIP if _may_have_faulty_pip(solution) else None,
        "to_uninstall": list(stack.packages) if is_ambiguous else [],
        "is_nightly": torch.is_nightly(version),
        "platform": platform,
        "marker": "sys_platform == '{}' and platform_machine == '{}'".format(*_MARKERS[platform]),
        "image": image,
        "conda_words": conda.list_channel_arguments(solution),
    }


def _build_libtorch_context(solution: Solution) -> dict[str, str | None]:
    assert solution.choice is not None
    assert solution.query is not None
    build, platform = solution.choice.build, solution.query.platform
    mirror = solution.constraints.torch_mirror
    server = mirror if mirror and mirror.endswith("/whl") else listing.DEFAULT_MIRROR
    is_exact = torch.is_nightly(solution.constraints.torch or "")

    def find_url(debug: bool) -> str | None:
        if libtorch.explain_missing(build, platform, debug):
            return None
        return libtorch.build_url(server, build, platform, debug, is_exact)

    release = None if solution.request.libtorch_debug else find_url(debug=False)
    return {"release": release, "debug": find_url(debug=True)}
