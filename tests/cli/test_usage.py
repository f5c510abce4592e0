"""These commands end before this machine is looked at. The verbs themselves run in the lab."""

import json
import subprocess
import sys

import pytest

from wslcuda.settings.request import format_flag, list_settings


def run(*words):
    return subprocess.run([sys.executable, "-m", "wslcuda", *words], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--cuda", "eleven"], "'eleven' is not a CUDA version"),
        (["--cdua", "11.7"], "--cuda"),
        (["--torch", "2.0", "--torch", "1.13"], "more than once"),
        (["--config", "absent.yml"], "cannot read absent.yml"),
    ],
)
def test_bad_usage_exits_2_with_one_json_document(words, message):
    done = run("plan", "--json", *words)
    document = json.loads(done.stdout)
    assert (done.returncode, document["schema"]) == (2, 1)
    assert message in document["error"]["message"]
    assert done.stderr.startswith("error: ")


@pytest.mark.parametrize("verb", ["up", "pick"])
def test_help_lists_every_setting(verb):
    page = run(verb, "--help").stdout.replace("[PATH]", "PATH")
    words = [*page.split(), *["-- COMMAND"] * ("[-- COMMAND...]" in page)]
    assert [name for name in list_settings(verb) if format_flag(name) not in words] == []
