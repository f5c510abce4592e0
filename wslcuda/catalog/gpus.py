"""Compute capability by PCI id or name, for an nvidia-smi too old to report it and for --gpu."""

import re
from functools import cache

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


def find_by_pci_id(device_id: str) -> str | None:
    """`device_id` as nvidia-smi prints it: 0xDDDD10DE."""
    rows: dict[str, str] = load("gpus")["pci_ids"]
    return next((each for each, ids in rows.items() if device_id[2:6].lower() in ids.split()), None)


def list_capabilities(name: str) -> list[str]:
    """Oldest first: some names were sold with several chips."""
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
    holding = [each for each in _load_names() if typed and f" {typed} " in f" {each} "]
    return holding[:3] or difflib.get_close_matches(typed, _load_names(), n=3)


def find_last_branch(capability: str) -> int | None:
    """The newest driver branch that runs this GPU, if NVIDIA has dropped it."""
    return next(
        (b for last, b in _LAST_BRANCHES if parse_version(capability) <= parse_version(last)), None
    )


def _split_name(name: str) -> list[str]:
    text = name.upper()
    for _ in range(3):  # As in NVIDIAGEFORCERTX3080.
        text = _RUN_TOGETHER.sub(r"\g<0> ", text)
    if re.search(r"\bADA\b", text):  # Shops keep the A of the Ampere card before it.
        text = re.sub(r"\bA(?=\d{3})", "", text)
    return [each for each in re.findall(r"[A-Z0-9]+", text) if each not in _BRANDS]


@cache
def _load_names() -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for capability, names in load("gpus")["names"].items():
        for name in names.split(", "):
            table.setdefault(name, []).append(capability)
    return table


@cache
def _load_spellings() -> dict[str, list[str]]:
    """Also each model without its line, as 3080 or A6000, where that is one card's alone."""
    short: dict[str, list[list[str]]] = {}
    for name, chips in _load_names().items():
        match = re.fullmatch(r"(?:RTX|GTX|GT|QUADRO|GRID) ([A-Z]*\d{3,}\w*.*)", name)
        if match:
            short.setdefault(match.group(1), []).append(chips)
    return {name: cards[0] for name, cards in short.items() if len(cards) == 1} | _load_names()
