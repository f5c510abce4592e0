"""Order the Pythons that a task can have, those on which its pins have wheels first."""

import math
from collections.abc import Iterator

from wslcuda.inputs import requirement_pins, specs
from wslcuda.resolve import clash, torches
from wslcuda.resolve.clash import Clash
from wslcuda.resolve.task import Task
from wslcuda.solve import pythons
from wslcuda.solve.declared import Line
from wslcuda.solve.solver import Solution


def list_starts(task: Task) -> Iterator[Solution]:
    """Yield the machine's choice for each Python, first those where the pins have wheels."""
    try:
        usual: Solution | None = task.choose(None)
    except Clash:
        usual = None
        if not _choose_for_other_pythons(task, None):
            raise
    if usual:
        is_there = task.machine.get_venv_state(usual.stack.venv or "")["state"] == "venv"
        if is_there or (not task.near and _count_builds(task, [usual]) == [0]):
            yield usual
            yield from _sort_by_wheels(task, _choose_for_other_pythons(task, usual))
            return
    yield from _sort_by_wheels(
        task, [*filter(None, [usual]), *_choose_for_other_pythons(task, usual)]
    )


def _choose_for_other_pythons(task: Task, usual: Solution | None) -> list[Solution]:
    if task.request.python:
        return []
    starts = []
    for python in pythons.list_obtainable(task.request, task.machine, task.index):
        if (
            python != (usual and usual.stack.python)
            and requirement_pins.admits_python(task.declared, python)
            and requirement_pins.keeps_torch_lines(task.declared, python, task.machine)
        ):
            try:
                starts.append(task.choose(python))
            except Clash:
                continue
    return starts


def _sort_by_wheels(task: Task, starts: list[Solution]) -> list[Solution]:
    counts = _count_builds(task, starts) if len(starts) > 1 else [0] * len(starts)
    distances = [
        torches.measure_distance(start, task.near) if task.near else () for start in starts
    ]
    order = sorted(range(len(starts)), key=lambda place: (counts[place], distances[place]))
    return [starts[place] for place in order]


def _count_builds(task: Task, starts: list[Solution]) -> list[float]:
    """Count, for each one's Python, the lines that are held to a version without a wheel."""
    lines = task.list_lines(starts[0].inputs)
    named = {line.name for line in lines if ";" not in line.text}
    lines += [line for line in task.declared.constraints if line.is_locked and line.name in named]
    if task.as_of:
        lines.append(Line("numpy", "torch", "numpy"))
    else:
        lines = list(filter(specs.has_ceiling, lines))
    if not lines:
        return [0] * len(starts)
    answers = task.ask_about_wheels(lines, [str(start.stack.python) for start in starts])
    if (first := clash.from_conflict(answers[0]["conflict"], lines)).is_absence and not task.as_of:
        raise first
    counts = [
        math.inf if answer["conflict"] else len(answer["builds"] + answer["undated"])
        for answer in answers
    ]
    # A torch of another day weighs more than every other package.
    is_late = (task.as_of and not torches.was_out(start, task.as_of) for start in starts)
    return [
        count + len(lines) * 2 if late else count
        for count, late in zip(counts, is_late, strict=True)
    ]
