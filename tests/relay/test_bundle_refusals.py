"""`bundle` solves as `up` does, but what it suggests must not install on the maker's machine."""

import shlex

import pytest

import wslcuda
from wslcuda.cli import bundle, output
from wslcuda.settings.request import Request


@pytest.mark.parametrize(
    ("settings", "mended"),
    [
        ({"cuda": "11.7", "gpu": "H100", "driver": "570"}, "11.8"),
        ({"cuda": "12.8", "gpu": "RTX 4070", "driver": "470"}, "11.8"),
    ],
)
def test_a_refusal_suggests_another_bundle_in_the_same_file(settings, mended, monkeypatch):
    monkeypatch.setenv("WSLCUDA_OFFLINE", "1")
    [host] = wslcuda.bundle("my stack.tar", **settings).hosts
    program, verb, *words = shlex.split(host.error.hint.partition("Try: ")[2])
    assert (program, verb) == ("wslcuda", "bundle")
    parsed = bundle.command.make_context("bundle", words).params
    assert (parsed["file"], parsed["cuda"]) == ("my stack.tar", mended)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"path": "/srv/paper", "relax": True}, "wslcuda bundle -o s.tar /srv/paper --relax"),
        ({"install_driver": "auto"}, "wslcuda up --install-driver"),
        ({"verb": "pick"}, "wslcuda pick"),
    ],
)
def test_only_what_a_bundle_can_hold_is_suggested_as_one(changes, expected):
    assert Request(bundle_output="s.tar").format_command(**changes) == expected


def test_the_suggestion_is_spelled_as_the_program_was_started(monkeypatch):
    monkeypatch.setattr(output, "PROGRAM", "./run")
    assert output.adapt_commands("Try: wslcuda bundle -o s.tar") == "Try: ./run bundle -o s.tar"
