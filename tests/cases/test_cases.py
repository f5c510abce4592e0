"""Each recorded case still gives its stored results, and site.yml chooses as `up` does."""

import difflib
import re

import pytest

from tests.cases import replay, store, summary

# An inventory has no project's folder and no flag-only setting, and the playbook refuses conda.
_ONLY_FOR_THE_CLI = r"project| --(from|conda|upgrade|reboot)\b| -H |wslcuda (?!up|plan)"


def has_a_stack_for_the_playbook(name):
    case = store.read_case(name)
    if re.search(_ONLY_FOR_THE_CLI, f"{name} {case['command']}"):
        return False
    report = (
        case["expected"]["output"]["hosts"][0] if name in summary.TRANSCRIPTS else case["expected"]
    )
    return bool(report.get("stack")) and "derived" not in case


def list_questions(results):
    calls = [call for calls in results.get("calls", {}).values() for call in calls]
    asked = [each.get("questions", []) for call in calls for each in call.values()]
    return [question for questions in asked for question in questions]


@pytest.mark.parametrize("name", store.list_cases())
def test_case(name, tmp_path):
    case = store.read_case(name)
    expected = replay.format_lines(case.pop("expected"))
    results = replay.run(case, tmp_path)
    actual = replay.format_lines(summary.cut(name, results))
    if actual != expected:
        changes = difflib.unified_diff(expected, actual, "expected", "now", n=6, lineterm="")
        messages = results.get("messages", [])
        pytest.fail("\n".join([case["command"], *changes, *messages]), pytrace=False)


@pytest.mark.parametrize("name", list(filter(has_a_stack_for_the_playbook, store.list_cases())))
def test_the_playbook_chooses_what_up_chooses(name, tmp_path):
    case = store.read_case(name)
    by_up, by_playbook = replay.run(case, tmp_path), replay.run_playbook(case, tmp_path)
    assert by_playbook.get("error") is None
    variables = by_playbook["variables"]
    assert variables["__wslcuda_plan"]["stack"] == by_up["output"]["hosts"][0]["stack"]
    # The replies are recorded, so the same stack proves something only for the same questions.
    asked = list_questions(by_playbook)
    if case["facts"][0]["environments"]:  # What its torch needs, only up can read on the host.
        asked = asked[:1]
    assert asked == list_questions(by_up)[: len(asked)]
