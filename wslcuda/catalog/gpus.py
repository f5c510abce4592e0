"""Compute capability by PCI id or name, for an nvidia-smi too old to report it and for --gpu.

A name that was sold with several chips stands under the oldest.
"""

import re
from functools import cache

from wslcuda.catalog import load


@cache
def _table(name: str, separator: str) -> dict[str, str]:
    rows = load("gpus")[name]
    return {key: capability for capability, keys in rows.items() for key in keys.split(separator)}


def by_pci_id(device_id: str) -> str | None:
    """`device_id` as nvidia-smi prints it: 0xDDDD10DE."""
    return _table("pci_ids", " ").get(device_id[2:6].lower())


def by_name(name: str) -> str | None:
    literal = re.fullmatch(r"sm_?(\d\d?)(\d)|(\d\d?)\.(\d)", name.strip().lower())
    if literal:
        return ".".join(filter(None, literal.groups()))
    spaced = re.sub(r"\b(RTX|GTX|GT)(?=\d)|(?<=\d)(?=TI\b|SUPER\b)", r"\g<0> ", name.upper())
    words = [
        each
        for each in re.findall(r"[A-Z0-9]+", spaced)
        if each not in ("NVIDIA", "GEFORCE", "TESLA")
    ]
    names = _table("names", ", ")
    runs = (" ".join(words[:length]) for length in range(len(words), 0, -1))
    return next((names[run] for run in runs if run in names), None)
