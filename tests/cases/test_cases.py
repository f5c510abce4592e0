"""Each recorded case still gives the results that are stored with it."""

import difflib

import pytest

from tests.cases import replay, store


@pytest.mark.parametrize("name", store.list_cases())
def test_case(name, tmp_path):
    case = store.read_case(name)
    expected = replay.format_lines(case.pop("expected"))
    actual = replay.format_lines(replay.run(case, tmp_path))
    if actual != expected:
        changes = difflib.unified_diff(expected, actual, "expected", "now", n=6, lineterm="")
        pytest.fail("\n".join([case["command"], *changes]), pytrace=False)
