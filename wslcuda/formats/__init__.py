"""A solution as text to paste, mostly from the templates beside this file."""

import json
import re
from pathlib import Path

from wslcuda.catalog import libtorch, torch
from wslcuda.formats import conda
from wslcuda.solve import listing
from wslcuda.solve.solver import Solution
from wslcuda.target import Json
from wslcuda.target.base.system import parse_version
from wslcuda.target.installers import torch_index

_UPGRADE_PIP = "python -m pip install --upgrade pip"
_MARKERS = {
    "linux-x86_64": ("linux", "x86_64"),
    "linux-aarch64": ("linux", "aarch64"),
    "windows-x86_64": ("win32", "AMD64"),
    "macos-x86_64": ("darwin", "x86_64"),
    "macos-arm64": ("darwin", "arm64"),
}


def list_pip_commands(solution: Solution) -> list[list[str]]:
    """The words after `pip`."""
    told = _build_wheel_context(solution)
    steps = (
        (["uninstall", "-y"], told["in_the_way"]),
        (["install"], told["from_pypi"]),
        (["install"], told["pins"] + told["index"]),
    )
    return [verb + words for verb, words in steps if words]


def render(name: str, solution: Solution) -> str:
    if name == "pip":  # The usual one does without Jinja2, which takes long to import.
        lines = ["pip " + _quote_words(each) for each in list_pip_commands(solution)]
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
    environment.filters.update(words=_quote_words, toml=json.dumps)
    values = (
        _build_libtorch_context(solution) if name == "libtorch" else _build_wheel_context(solution)
    )
    return environment.get_template(name + ".j2").render(values).strip()


def render_project_lines(solution: Solution) -> str:
    """What an existing pyproject.toml needs."""
    text = render("pyproject", solution)
    return text[text.index("dependencies = [") :]


def list_warnings(name: str, solution: Solution) -> list[str]:
    if name == "libtorch":
        return ["The zip's name follows PyTorch's pattern; that it exists is unconfirmed."]
    if name == "conda" and conda.list_channel_arguments(solution):
        return [
            "These are the builds of conda's pytorch channel, which is frozen and was not asked. "
            "For exactly the wheels above, use --format pip in a conda environment."
        ]
    if name == "conda" and solution.question and solution.question.platform.startswith("windows"):
        return ["Run these lines one at a time: conda's question would swallow the next."]
    if name == "pyproject" and (solution.stack.python or "").endswith("t"):
        command = f"uv python pin {solution.stack.python}"
        return ["pyproject.toml cannot ask for free threading. Also run: " + command]
    return []


def _quote_words(words: list[str]) -> str:
    """Double quotes mean the same to sh, cmd and PowerShell, and no setting can end them."""
    return " ".join(each if re.fullmatch(r"[\w.:/+=%-]+", each) else f'"{each}"' for each in words)


def _may_have_faulty_pip(solution: Solution) -> bool:
    """Tell whether pip may be 22.3 to 23.0, which reject the index's typing_extensions."""
    return bool(solution.stack.index_url) and parse_version(solution.stack.python or "") < (3, 12)


def _locate_index(solution: Solution) -> torch_index.Location | None:
    url, index = solution.stack.index_url, solution.question and solution.question.index
    if url and index and solution.request.torch_mirror:
        return index.locate(url)
    return torch_index.Location(url) if url else None


def _list_index_options(place: torch_index.Location) -> list[str]:
    return ["--find-links", place.url + "/"] if place.is_flat else ["--index-url", place.url]


def _build_wheel_context(solution: Solution) -> Json:
    assert solution.question is not None
    stack, platform = solution.stack, solution.question.platform
    version = stack.packages["torch"]
    # These ask for backports that PyTorch's index is not known to have.
    needs_backports = (1, 5) <= parse_version(torch.strip_variant(version)) < (1, 7, 1)
    is_ambiguous = "+" not in version and stack.variant != torch.CPU
    place = _locate_index(solution)
    return {
        "stack": stack,
        "pins": [f"{name}=={each}" for name, each in stack.packages.items()],
        "from_pypi": torch.list_caps(version, platform)
        + ["future", "dataclasses"] * needs_backports,
        "place": place,
        "index": _list_index_options(place) if place else [],
        "upgrade_pip": _UPGRADE_PIP if _may_have_faulty_pip(solution) else None,
        # Any installed build of this version would pass for the wanted one.
        "in_the_way": list(stack.packages) * is_ambiguous,
        "is_nightly": torch.is_nightly(version),
        "platform": platform,
        "marker": "sys_platform == '{}' and platform_machine == '{}'".format(*_MARKERS[platform]),
        # Old torch wants an executable stack, which the glibc of Debian 13 refuses.
        "image": f"python:{stack.python}-slim"
        + "-bookworm" * (parse_version(stack.python or "") >= (3, 7)),
        "conda_words": conda.list_channel_arguments(solution),
    }


def _build_libtorch_context(solution: Solution) -> dict[str, object]:
    assert solution.choice is not None
    assert solution.question is not None
    request, build, platform = solution.request, solution.choice.build, solution.question.platform
    is_mirrored = (request.torch_mirror or "").endswith("/whl")
    server = (request.torch_mirror if is_mirrored else None) or listing.DEFAULT_MIRROR

    def url(debug: bool) -> str | None:
        if libtorch.explain_missing(build, platform, debug):
            return None
        return libtorch.build_url(
            server, build, platform, debug, torch.is_nightly(request.torch or "")
        )

    return {"release": None if request.libtorch_debug else url(False), "debug": url(True)}
