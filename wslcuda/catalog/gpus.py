"""Look up a compute capability by PCI id or name, for --gpu and for an old nvidia-smi."""

import re
from functools import cache

from msgspec import Struct

from wslcuda.catalog import load
from wslcuda.target.base.system import parse_version

JETSON = ("5.3", "6.2", "7.2", "8.7")
# Up to each capability, the last driver branch that supports it.
_LAST_BRANCHES = (("2.1", 390), ("3.7", 470), ("7.0", 580))
_BRANDS = ("NVIDIA", "GEFORCE", "TESLA")
_RUN_TOGETHER = re.compile(
    r"\b(NVIDIA|GEFORCE|TESLA|QUADRO|TITAN)(?=\w)|(RTX|GTX|\bGT)(?=A?\d|PRO|TITAN)|\bPRO(?=\d)"
    r"|\d(?=(TI|SUPER|ADA)(SUPER)?\b)"
)


class Table(Struct):
    """Each field is by compute capability, and lists its entries in one text."""

    pci_ids: dict[str, str]
    names: dict[str, str]


def load_table() -> Table:
    return load("gpus", Table)


def find_by_pci_id(device_id: str) -> str | None:
    """Return the capability for an id as nvidia-smi prints it: 0xDDDD10DE."""
    for capability, ids in load_table().pci_ids.items():
        if device_id[2:6].lower() in ids.split():
            return capability
    return None


def list_capabilities(name: str) -> list[str]:
    """List the capabilities that a name can mean, oldest first: some had several chips."""
    literal = re.fullmatch(
        r"(?:sm|compute)[_ -]?([1-9]\d?)(\d)[af]?|([1-9]\d?)\.(\d)", name.strip().lower(), re.ASCII
    )
    if literal:
        return [".".join(filter(None, literal.groups()))]
    words = _split_name(name)
    runs = (" ".join(words[:length]) for length in range(len(words), 0, -1))
    return next((_load_spellings()[run] for run in runs if run in _load_spellings()), [])


def find_by_name(name: str) -> str | None:
    return next(iter(list_capabilities(name)), None)


def list_similar_names(name: str) -> list[str]:
    import difflib

    typed = " ".join(_split_name(name))
    containing = [known for known in _load_names() if typed and f" {typed} " in f" {known} "]
    return containing[:3] or difflib.get_close_matches(typed, _load_names(), n=3)


def find_last_branch(capability: str) -> int | None:
    """Return the newest driver branch that runs this GPU, if NVIDIA has dropped it."""
    for last, branch in _LAST_BRANCHES:
        if parse_version(capability) <= parse_version(last):
            return branch
    return None


def _split_name(name: str) -> list[str]:
    text = name.upper()
    for _ in range(3):  # As in NVIDIAGEFORCERTX3080.
        text = _RUN_TOGETHER.sub(r"\g<0> ", text)
    if re.search(r"\bADA\b", text):  # Shops keep the A of the Ampere card before it.
        text = re.sub(r"\bA(?=\d{3})", "", text)
    return [word for word in re.findall(r"[A-Z0-9]+", text) if word not in _BRANDS]


@cache
def _load_names() -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for capability, names in load_table().names.items():
        for name in names.split(", "):
            table.setdefault(name, []).append(capability)
    return table


@cache
def _load_spellings() -> dict[str, list[str]]:
    """Return the names, and each model without its line, as 3080, where only one card has it."""
    short: dict[str, list[list[str]]] = {}
    for name, chips in _load_names().items():
        match = re.fullmatch(r"(?:RTX|GTX|GT|QUADRO|GRID) ([A-Z]*\d{3,}\w*.*)", name)
        if match:
            short.setdefault(match.group(1), []).append(chips)
    return {name: cards[0] for name, cards in short.items() if len(cards) == 1} | _load_names()
