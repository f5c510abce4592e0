"""Read nvidia-smi's answers, old labels and new."""

import re

from wslcuda.catalog import cuda, gpus
from wslcuda.results import Driver, Gpu
from wslcuda.target import Json

_ROW = re.compile(r"(?m)^(\d+(?:\.\d+)+), *([^,]*), *(.+?)(?:, *(\d+\.\d|\[[^\]]*\]))?\s*$")


def parse(answers: Json | None) -> tuple[Driver | None, list[Gpu]]:
    rows = _ROW.findall(answers["query"]) if answers else []
    if not answers or not rows:
        return None, []
    ceiling = re.search(r"CUDA (?:UMD )?Version: *(\d+\.\d+)", answers["banner"])
    version = rows[0][0]
    driver = Driver(version, ceiling.group(1) if ceiling else cuda.find_newest_series(version))
    return driver, [
        Gpu(name, _find_capability(pci_id, name, told)) for _, pci_id, name, told in rows
    ]


def explain_missing_gpu(answers: Json | None) -> str:
    if answers is None:
        return (
            "There is no nvidia-smi on PATH, nor in WSL's /usr/lib/wsl/lib. Root passes over one "
            "that another user could replace."
        )
    said = answers["query"].strip().partition("\n")[0] or "nothing"
    return f"{answers['path']} ended with status {answers['status']} and said: {said}"


def _find_capability(pci_id: str, name: str, told: str) -> str | None:
    return told if told[:1].isdigit() else gpus.find_by_pci_id(pci_id) or gpus.find_by_name(name)
