"""Each promise of docs/reference/safety.md has a test that names it, by its first words."""

import ast
import re
from functools import cache

from wslcuda.collection import ROOT

SECTIONS = (
    "What it never does",
    "On a shared machine",
    "Undo",
    "Faults",
    "Limits on input",
    "Stored formats",
)


def list_promises():
    """Return each item of a list, and the first cell of each row."""
    parts = re.split(r"(?m)^#+ (.*)\n", (ROOT / "docs/reference/safety.md").read_text())
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    promises = []
    for title in SECTIONS:
        body = re.sub(r"(?m)^\|.*\n\|---.*", "", sections[title])
        items = re.findall(r"(?m)^- (.*(?:\n  .*)*)", body)
        promises += [" ".join(item.split()) for item in items]
        promises += [cell + " |" for cell in re.findall(r"(?m)^\| (.*?) \|", body)]
    return promises


@cache
def list_named_beginnings():
    """Return the words by which the tests' `promise` marks name a promise."""
    sources = (path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    marks = (
        node
        for source in sources
        if "mark.promise" in source
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "pytest.mark.promise"
    )
    return tuple(argument.value for mark in marks for argument in mark.args)


def test_each_promise_is_named_by_a_test():
    beginnings = list_named_beginnings()
    assert [promise for promise in list_promises() if not promise.startswith(beginnings)] == []


def test_each_name_is_of_exactly_one_promise():
    promises = list_promises()
    unclear = [
        beginning
        for beginning in list_named_beginnings()
        if sum(promise.startswith(beginning) for promise in promises) != 1
    ]
    assert unclear == []
