"""Parse nvidia-smi's output, with its old labels or its new ones."""

import re

from wslcuda.catalog import cuda, gpus
from wslcuda.results import Driver, Gpu
from wslcuda.target.nvidia.nvidia_smi import SmiOutput

_ROW = re.compile(r"(?m)^(\d+(?:\.\d+)+), *([^,]*), *(.+?)(?:, *(\d+\.\d|\[[^\]]*\]))?\s*$")


def parse(output: SmiOutput | None) -> tuple[Driver | None, list[Gpu]]:
    rows = _ROW.findall(output["query"]) if output else []
    if not output or not rows:
        return None, []
    ceiling = re.search(r"CUDA (?:UMD )?Version: *(\d+\.\d+)", output["banner"])
    version = rows[0][0]
    driver = Driver(version, ceiling.group(1) if ceiling else cuda.find_newest_series(version))
    return driver, [
        Gpu(name, _find_capability(pci_id, name, reported)) for _, pci_id, name, reported in rows
    ]


def explain_missing_gpu(output: SmiOutput | None) -> str:
    if output is None:
        return (
            "There is no nvidia-smi on PATH, nor in WSL's /usr/lib/wsl/lib. Root ignores a copy "
            "that another user could replace."
        )
    first_line = output["query"].strip().partition("\n")[0] or "nothing"
    return f"{output['path']} ended with status {output['status']} and said: {first_line}"


def _find_capability(pci_id: str, name: str, reported: str) -> str | None:
    return (
        reported
        if reported[:1].isdigit()
        else gpus.find_by_pci_id(pci_id) or gpus.find_by_name(name)
    )
