"""The commands of docs/recipes.md, by their headings."""

import re

from wslcuda.collection import ROOT

_PAGE = (ROOT / "docs/recipes.md").read_text()
RECIPES = dict(re.findall(r"(?ms)^### (.*?)$.*?^```sh\n(.*?)\n```", _PAGE))


def recipe(title):
    """What follows `wslcuda`, where it begins so."""
    return RECIPES[title].removeprefix("wslcuda ")
