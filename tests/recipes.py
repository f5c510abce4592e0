"""Read the recipes: the commands of four guides, each named by the heading above it."""

import re

from wslcuda.collection import ROOT

GUIDES = [
    ROOT / "docs/guides" / name
    for name in ("projects.md", "environments.md", "toolkits.md", "windows-and-macos.md")
]


def list_recipes():
    """Return the heading and the text of each shell block in those guides."""
    recipes = []
    for guide in GUIDES:
        parts = re.split(r"(?m)^##+ (.*)\n", guide.read_text())
        for title, body in zip(parts[1::2], parts[2::2], strict=True):
            recipes += [(title, block) for block in re.findall(r"(?s)```sh\n(.*?)\n```", body)]
    return recipes


RECIPES = dict(list_recipes())


def recipe(title):
    """Return the command under that heading, without a leading `wslcuda`."""
    return RECIPES[title].removeprefix("wslcuda ")
