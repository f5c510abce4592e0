"""Each pick fits, none newer does, and each refusal is true.

The judge here reads the tables by itself and shares no code with the solver.
"""

import csv
import json
import re
import shlex
from functools import cache

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.pick.commands import list_suggestions, parse_settings, run_pick
from wslcuda.catalog import DATA

CUDA = {
    "cu" + release["series"].replace(".", ""): release
    for release in json.loads((DATA / "cuda.json").read_text())["releases"]
}
SYSTEMS = {
    "--os linux": "linux-x86_64",
    "--os wsl2": "linux-x86_64",
    "--os linux --arch aarch64": "linux-aarch64",
    "--os windows": "windows-x86_64",
    "--os linux --distro ubuntu:18.04 --no-system": "linux-x86_64",
    "--os macos": "macos-arm64",
    "--os macos --arch x86_64": "macos-x86_64",
}
TABLES = {
    platform: list(csv.DictReader((DATA / "torch" / f"{platform}.csv").read_text().splitlines()))
    for platform in SYSTEMS.values()
}
GPUS = [21, 30, 35, 37, 50, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 110, 120, 121, 130]
PYTHONS = [*(f"3.{minor}" for minor in range(6, 17)), "3.13t"]
DRIVERS = "390.46 418.87 441.22 450.80.01 452.39 470.42 525.60.13 527.41 550.54 576.02 580.65 621.1"


@cache
def parse_numbers(text):
    return tuple(map(int, re.findall(r"\d+", text.partition("+")[0])))


def list_faults(row, asked):
    """The codes of whatever keeps this row from the machine."""
    codes = set()
    if row["variant"] != "cpu":
        kernels = [parse_numbers(kernel) for kernel in row["kernels"].split()]
        for gpu in (divmod(int(name[3:]), 10) for name in asked["gpu"]):
            if not any(major == gpu[0] and minor <= gpu[1] for major, minor in kernels):
                codes.add("gpu")
        column = "linux_driver" if asked["os"] == "linux" else "windows_driver"
        have, least = parse_numbers(asked["driver"]), parse_numbers(CUDA[row["variant"]][column])
        if (*have, 999) < least and have != least:
            codes.add("driver-too-old")
    if "distro" in asked and parse_numbers(row["min_platform"]) > (2, 27):
        codes.add("glibc-too-old")
    if asked["python"] not in row["pythons"].split():
        codes.add("no-wheel-for-python")
    return codes


def list_rows(platform, asked):
    is_cpu = asked["os"] == "macos" or asked.get("cpu")
    variants = (
        ["cpu"] if is_cpu else ["cu" + asked["cuda"].replace(".", "")] if "cuda" in asked else CUDA
    )
    return [row for row in TABLES[platform] if row["variant"] in variants and row["torchvision"]]


def check_pick(result, platform, asked):
    stack = result.stack
    fitting = [row for row in list_rows(platform, asked) if not list_faults(row, asked)]
    [row] = [
        row
        for row in fitting
        if (row["torch"], row["variant"]) == (stack.packages["torch"], stack.variant)
    ]
    assert parse_numbers(row["torch"]) == max(parse_numbers(other["torch"]) for other in fitting)
    assert (stack.python, stack.packages["torchvision"]) == (asked["python"], row["torchvision"])
    has_audio = row["torchaudio"] and asked["python"] not in row["no_audio"].split()
    assert stack.packages.get("torchaudio") == (row["torchaudio"] if has_audio else None)
    if "kernels" in row["unconfirmed"]:
        assert any("unconfirmed" in warning for warning in result.warnings)
    if stack.cuda:
        branch = parse_numbers(asked["driver"])[0]
        same = [
            other
            for other in fitting
            if parse_numbers(other["torch"]) == parse_numbers(row["torch"])
        ]
        within = [other for other in same if CUDA[other["variant"]]["branch"] <= branch]
        assert row in within or not within


def check_refusal(result, platform, asked):
    all_faults = [list_faults(row, asked) for row in list_rows(platform, asked)]
    assert all(all_faults)
    order = ["gpu", "driver-too-old", "glibc-too-old", "no-wheel-for-python"]
    # What binds is the last thing to stop a build that got that far.
    binding = max((min(codes, key=order.index) for codes in all_faults), key=order.index)
    assert binding == ("gpu" if "gpu" in result.error.code else result.error.code)


@settings(max_examples=400)
@given(
    system=st.sampled_from(sorted(SYSTEMS)),
    gpus=st.lists(st.sampled_from(GPUS), min_size=1, max_size=2, unique=True),
    driver=st.sampled_from(DRIVERS.split()),
    python=st.sampled_from(PYTHONS),
)
def test_over_gpu_driver_python_and_os(system, gpus, driver, python):
    flags = [word for gpu in gpus for word in ("--gpu", f"sm_{gpu}")]
    words = f"{system} {shlex.join(flags)} --driver {driver} --python {python}"
    result, platform = run_pick(words), SYSTEMS[system]
    if result.ok:
        check_pick(result, platform, parse_settings(words))
        return
    check_refusal(result, platform, parse_settings(words))
    assert list_suggestions(result)
    for suggestion in list_suggestions(result):
        check_pick(run_pick(suggestion), platform, parse_settings(suggestion))


@given(
    system=st.sampled_from(sorted(SYSTEMS)),
    gpu=st.sampled_from(GPUS),
    driver=st.sampled_from(DRIVERS.split()),
    narrowing=st.lists(
        st.sampled_from(
            [
                [f"--cuda {release['series']}" for release in CUDA.values()],
                [
                    f"--torch {version}"
                    for version in ("0.4.1", "1.8", "1.11.0", "2.5.1", "2.12", "3.0")
                ],
                ["--torch-mirror pypi --offline"],
                ["--python 3.7", "--python 3.13", "--nightly"],
                ["--format libtorch", "--format libtorch --libtorch-debug", "--format conda"],
            ]
        ).flatmap(st.sampled_from),
        unique_by=lambda flag: flag.split()[0],
    ),
)
def test_whatever_narrows_it_is_kept_or_each_suggestion_resolves(system, gpu, driver, narrowing):
    words = f"{system} --gpu sm_{gpu} --driver {driver} {' '.join(narrowing)}"
    result, asked = run_pick(words), parse_settings(words)
    if result.ok:
        assert asked.get("cuda") in (None, result.stack.cuda)
        assert result.stack.packages["torch"].startswith(asked.get("torch", ""))
        assert (result.stack.variant == "cpu") == (asked["os"] == "macos")
        assert result.text
        return
    assert list_suggestions(result)
    for suggestion in list_suggestions(result):
        assert run_pick(suggestion).ok, suggestion
