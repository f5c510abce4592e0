"""Read the manual's commands: a page's in their order, or a recipe by the heading above it."""

import re

from wslcuda.collection import ROOT

GUIDES = [
    ROOT / "docs/guides" / name
    for name in (
        "projects.md",
        "old-paper.md",
        "conda.md",
        "environments.md",
        "toolkits.md",
        "windows-and-macos.md",
    )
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


class Reader:
    """Types a page's commands on a host. Each must be the page's next."""

    def __init__(self, host, page, folder="."):
        self._host, self._folder, self.remaining = host, folder, []
        for kind, block in re.findall(r"(?s)```(sh|console)\n(.*?)```", (ROOT / page).read_text()):
            lines = block.splitlines() if kind == "sh" else re.findall(r"(?m)^\$ (.*)", block)
            self.remaining += [line.partition("  #")[0].strip() for line in lines]

    def type(self, command):
        """Return what the command has printed."""
        assert self.remaining.pop(0) == command
        consent = " --yes" if re.match(r"(wslcuda|./run) (up|undo|clean)", command) else ""
        start = f"exec 2>&1; PATH=$PATH:~/.local/bin; cd {self._folder}"
        return self._host.run(f"{start}; {command}{consent}")
