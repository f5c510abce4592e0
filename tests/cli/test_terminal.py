"""Test help, completion, colour, narrow terminals and pipes."""

import os
import re
import shlex
import subprocess
import sys

import click
import pexpect
import pytest

import wslcuda
from wslcuda.cli import verbs

PROGRAM = [sys.executable, "-m", "wslcuda"]
PICK = ["pick", "--offline", "--os", "linux", "--gpu", "1060", "--why"]


def output(*words, **variables):
    env = os.environ | variables
    return subprocess.run(
        [*PROGRAM, *words], capture_output=True, text=True, env=env, check=True
    ).stdout


def on_a_terminal(words, columns=100, **variables):
    env = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS")} | variables
    child = pexpect.spawn(
        PROGRAM[0], [*PROGRAM[1:], *words], env=env, dimensions=(50, columns), encoding="utf-8"
    )
    return child.read().replace("\r", "")


def test_the_version():
    assert output("--version") == f"wslcuda {wslcuda.__version__}\n"


@pytest.mark.parametrize("verb", verbs.list_commands(None))
def test_each_verbs_help_is_grouped_and_its_examples_parse(verb):
    command = verbs.get_command(None, verb)
    text = command.get_help(click.Context(command))
    examples = [
        line.split(f"wslcuda {verb}")[1] for line in text.splitlines() if f"wslcuda {verb}" in line
    ]
    assert examples
    assert "\nHosts:\n" in text or verb == "run"  # That one is for this machine alone.
    for words in examples:
        command.make_context(verb, shlex.split(re.split(r"[|>)]", words)[0]))


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("wslcuda do", ["doctor"]),
        ("wslcuda up -J --cudn", ["--cudnn"]),
        ("wslcuda up --cuda 11.7 --cuda 10.", ["10.0", "10.1", "10.2"]),
        ("wslcuda up --purge ", ["conflicts", "all", "none"]),
    ],
)
def test_completion(line, offered):
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    assert output(_WSLCUDA_COMPLETE="bash_complete", **words).split() == [
        "plain," + word for word in offered
    ]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_has_a_completion_script(shell):
    assert "_WSLCUDA_COMPLETE" in output(_WSLCUDA_COMPLETE=shell + "_source")


def test_colour_is_for_a_terminal_that_wants_it():
    assert "\x1b[" in on_a_terminal(PICK)
    assert "\x1b" not in on_a_terminal(PICK, NO_COLOR="1") + output(*PICK)


@pytest.mark.parametrize("words", [PICK, ["--help"], ["status", "--help"]])
def test_a_narrow_terminal_folds_all_but_commands(words):
    lines = on_a_terminal(words, columns=60, NO_COLOR="1").splitlines()
    assert [line for line in lines if len(line) > 60 and not line.startswith("  pip ")] == []


def test_a_closed_pipe_is_no_error_message():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, *PICK], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


def test_a_mistyped_verb_gets_a_guess():
    done = subprocess.run([*PROGRAM, "docter"], capture_output=True, text=True)
    assert (done.returncode, "did you mean doctor?" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("words", "heavy"),
    [(PICK, "jinja2 ssl yaml rich packaging"), (["plan", "--help"], "rich yaml fabric")],
)
def test_a_verb_imports_nothing_heavy_that_it_does_not_use(words, heavy):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], *words], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert imported & set(heavy.split()) == set()
