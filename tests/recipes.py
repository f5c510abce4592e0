"""The commands of docs/guides/environments.md, by their headings."""

import re

from wslcuda.collection import ROOT

_PAGE = (ROOT / "docs/guides/environments.md").read_text()
RECIPES = dict(re.findall(r"(?ms)^### (.*?)$.*?^```sh\n(.*?)\n```", _PAGE))


def recipe(title):
    """What follows `wslcuda`, where it begins so."""
    return RECIPES[title].removeprefix("wslcuda ")
