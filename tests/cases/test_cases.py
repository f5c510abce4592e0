"""Each recorded case still gives the results that are stored with it."""

import difflib
import json

import pytest

from tests.cases import replay, store


def sort_roles(variables):
    """site.yml has an order of its own, and asks only whether a role is in this list."""
    if "__wslcuda_roles" in variables:
        variables["__wslcuda_roles"].sort()
    return variables


def format_lines(results):
    """Sort the keys, whose order is not compared."""
    results = json.loads(json.dumps(results), object_hook=sort_roles)
    return json.dumps(results, indent=1, sort_keys=True).splitlines()


@pytest.mark.parametrize("name", store.list_cases())
def test_case(name, tmp_path):
    case = store.read_case(name)
    expected = format_lines(case.pop("expected"))
    actual = format_lines(replay.run(case, tmp_path))
    if actual != expected:
        changes = difflib.unified_diff(expected, actual, "expected", "now", n=6, lineterm="")
        pytest.fail("\n".join([case["command"], *changes]), pytrace=False)
