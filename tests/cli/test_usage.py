"""These commands end before this machine is looked at. The verbs themselves run in the lab."""

import json
import re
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


@pytest.mark.parametrize("verb", ["up", "pick", "doctor", "verify", "undo", "env"])
def test_the_short_help_fits_a_screen_and_the_long_one_starts_with_its_options(verb):
    short, long = (run(verb, flag).stdout for flag in ("-h", "--help"))
    assert len(short.splitlines()) <= 24
    assert max(map(len, short.splitlines())) <= 80
    shown, every = (
        re.findall(r"(?m)^  (PATH|-[\w-]+)", page.partition("Common options:")[2])
        for page in (short, long)
    )
    assert shown == every[: len(shown)] != []
    assert len(every) > len(shown)


def test_the_short_help_of_up_explains_path():
    assert re.search(r"(?m)^  PATH +A project's folder", run("up", "-h").stdout)
