"""Each promise of docs/reference/safety.md has a test that names it, by its first words."""

import ast
import re

from wslcuda.collection import ROOT

SECTIONS = (
    "What it never does",
    "On a shared machine",
    "Undo",
    "Faults",
    "Limits on input",
    "Stored formats",
)


def promises():
    """Each item of a list, and the first cell of each row."""
    parts = re.split(r"(?m)^#+ (.*)\n", (ROOT / "docs/reference/safety.md").read_text())
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    found = []
    for title in SECTIONS:
        body = re.sub(r"(?m)^\|.*\n\|---.*", "", sections[title])
        found += [" ".join(each.split()) for each in re.findall(r"(?m)^- (.*(?:\n  .*)*)", body)]
        found += [each + " |" for each in re.findall(r"(?m)^\| (.*?) \|", body)]
    return found


def named():
    calls = (
        node
        for path in (ROOT / "tests").rglob("test_*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "pytest.mark.promise"
    )
    return {each.value for call in calls for each in call.args}


def test_each_promise_is_named_by_a_test():
    beginnings = tuple(named())
    assert [each for each in promises() if not each.startswith(beginnings)] == []


def test_each_name_is_of_exactly_one_promise():
    every = promises()
    assert [name for name in named() if sum(it.startswith(name) for it in every) != 1] == []
