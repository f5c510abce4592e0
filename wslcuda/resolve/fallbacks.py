"""Keep uv from taking an old, loosely pinned release of a named package for its dependencies' sake.

Alone, it keeps the newest Pillow, and so answers `gradio<5` with a gradio 3 that does not import.
"""

import re
from collections.abc import Mapping, Sequence

from wslcuda.catalog import packages
from wslcuda.inputs import specs
from wslcuda.resolve.uv import Uv
from wslcuda.solve.declared import Line
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import extra_packages
from wslcuda.target.installers.resolver import Answer, Question


def raise_floors(uv: Uv, question: Question, answer: Answer, lines: Sequence[Line]) -> Answer:
    """Return an answer in which each line has its newest major version, where that can be had."""
    # These are installed or locked, or have had their say in the choice of torch.
    settled = {*question["preferred"], *packages.load_corrections().built_for_pypi_torch}
    free = [
        line for line in lines if line.name not in settled and not specs.find_exact_version(line)
    ]
    if not free:
        return answer
    texts = [extra_packages.strip_hashes(line.text) for line in free]
    alone = question | {"requirements": texts, "with_dependencies": False, "torch_index": None}
    floors = _find_floors(uv.ask(alone)[0]["versions"], answer["versions"])
    while floors:
        constraints = [*question["constraints"], *(f"{name}>={floors[name]}" for name in floors)]
        [raised] = uv.ask(question | {"constraints": constraints})
        if not raised["conflict"]:
            return raised
        words = set(re.findall(r"[\w.-]+", raised["conflict"]))
        del floors[next((name for name in floors if name in words), next(iter(floors)))]
    return answer


def _find_floors(newest: Mapping[str, str], taken: Mapping[str, str]) -> dict[str, str]:
    majors = {name: _get_major(version) for name, version in newest.items() if "!" not in version}
    return {
        name: ".".join(map(str, major))
        for name, major in majors.items()
        if name in taken and _get_major(taken[name]) < major
    }


def _get_major(version: str) -> tuple[int, ...]:
    numbers = parse_version(version)
    return numbers[:1] if numbers[0] else numbers[:2]
