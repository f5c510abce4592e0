import gzip
import json
import re

import pytest

from wslcuda.catalog import gpus
from wslcuda.machine import nvidia_smi
from wslcuda.results import Driver, Gpu


def read(query, banner=""):
    return nvidia_smi.parse({"query": query, "banner": banner})


@pytest.mark.parametrize("label", ["CUDA Version: 13.4", "CUDA UMD Version: 13.4"])
def test_old_and_new_labels(label):
    driver, found = read("616.92, 0x278610DE, NVIDIA GeForce RTX 4070, 8.9\r\n", label)
    assert (driver, found) == (Driver("616.92", "13.4"), [Gpu("NVIDIA GeForce RTX 4070", "8.9")])


@pytest.mark.parametrize(
    ("row", "capability"),
    [
        ("470.82, 0x102D10DE, Tesla K80", "3.7"),
        ("470.82, [N/A], GeForce 930M", "5.0"),
        ("470.82, 0x220610DE, Graphics Device, [N/A]", "8.6"),
        ("470.82, 0xFFFF10DE, Graphics Device", None),
    ],
)
def test_without_compute_cap_the_catalog_answers(row, capability):
    driver, [gpu] = read(row)
    assert (driver.cuda, gpu.capability) == ("11.4", capability)


def test_an_error_message_is_no_gpu():
    assert read("Failed to initialize NVML: Driver/library version mismatch") == (None, [])


@pytest.mark.parametrize(
    ("typed", "capability"),
    [
        ("rtx3080", "8.6"),
        ("RTX 4070Ti", "8.9"),
        ("sm_120", "12.0"),
        ("8.6", "8.6"),
        ("h100", "9.0"),
        ("geforce930m", "5.0"),
        ("NvidiaGeForceGTX1080Ti", "6.1"),
        ("3090 ti", "8.6"),
        ("a6000", "8.6"),
        ("rtx6000ada", "8.9"),
        ("rtx-pro-6000", "12.0"),
        ("4070tisuper", "8.9"),
        ("compute_75", "7.5"),
        ("sm_90a", "9.0"),
        ("GTX 750 Ti", "5.0"),
        ("RTX 6000", None),
    ],
)
def test_names_as_typed(typed, capability):
    assert gpus.find_by_name(typed) == capability


def test_real_captures(shared):
    captures = sorted((shared / "real/nvidia-smi").glob("*.gz"))
    assert captures
    for capture in captures:
        text = gzip.decompress(capture.read_bytes()).decode()
        fields, table = re.search(
            r"(?s)# \$ nvidia-smi --query-gpu=(\S+) .*?#\n(.*?)\n\n", text
        ).groups()
        row = dict(zip(fields.split(","), table.splitlines()[1].split(", "), strict=False))
        banner = re.search(r"\| NVIDIA-SMI.*", text).group()
        driver, [gpu] = read(
            ", ".join(row[name] for name in ("driver_version", "pci.device_id", "name")), banner
        )
        assert capture.name.endswith(f"__{driver.version}.txt.gz")
        assert f"Version: {driver.cuda} " in banner
        assert gpu.capability == row["compute_cap"]
    for name, capability in json.loads((shared / "facts/gpus.json").read_text())[
        "examples"
    ].items():
        assert gpus.find_by_name(name) == capability
