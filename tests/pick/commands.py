"""Run `wslcuda pick ...` lines in this process."""

import re
import shlex
from functools import cache

import wslcuda
from wslcuda.cli import pick
from wslcuda.settings.request import list_settings


@cache
def parse_settings(words):
    parsed = pick.command.make_context("pick", shlex.split(words)).params
    given = {name: parsed[name] for name in list_settings("pick") if parsed[name] is not None}
    return given | ({"gpu": (given["gpu"],)} if isinstance(given.get("gpu"), str) else {})


def run_pick(words):
    """Run `pick` with these words, never against the public index."""
    settings = parse_settings(words)
    return wslcuda.pick(**{"offline": "torch_mirror" not in settings} | settings)


def list_suggestions(result):
    """List the words of each `pick` that a refusal offers."""
    return re.findall(r"wslcuda pick (.*)", result.error.hint or "")
