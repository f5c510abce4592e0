import json

import pytest
from wslcuda.target.base import system
from wslcuda.target.envs import venv_files
from wslcuda.target.installers import uv
from wslcuda.target.nvidia import compiler
from wslcuda.target.state import record

from wslcuda.target import Problem


@pytest.mark.parametrize(
    ("kernel", "run_wsl", "dxg", "container", "expected"),
    [
        ("4.4.0-19041-Microsoft", False, False, False, 1),
        ("4.19.128-microsoft-standard", False, False, False, 2),
        ("6.6.0-custom", True, False, False, 2),
        ("5.15.167.4-microsoft-standard-WSL2", False, True, True, None),
        ("6.8.0-generic", False, False, False, None),
    ],
)
def test_wsl_detection(kernel, run_wsl, dxg, container, expected):
    assert system.detect_wsl_version(kernel, run_wsl, dxg, container) == expected


@pytest.mark.parametrize(
    ("series", "default", "majors", "expected"),
    [
        ("11.7", 13, (9, 11, 13), 11),
        ("12.4", 12, (12, 13), 12),
        ("11.5", 11, (9, 10, 11), 10),
        ("11.5", 12, (11, 12), 11),
        ("11.7", 14, (12, 14), None),
    ],
)
def test_gcc(series, default, majors, expected):
    packages = {"g++": f"4:{default}.2.0-3"} | {f"g++-{major}": "1" for major in majors}
    assert compiler.choose(series, packages) == expected


@pytest.fixture
def owner(tmp_path):
    (tmp_path / ".local/state/wslcuda").mkdir(parents=True)
    return system.find_owner()


FORMAT_1 = {
    "format": 1,
    "cuda": "11.7",
    "venv": "/env",
    "environments": {
        "/env": {"cuda": "11.7", "torch": "1.13.1", "nightly": False, "python": "3.10"}
    },
    "proofs": {"/env": "0ce6255edcdca6e3"},
}


def store(owner, text):
    with open(record.get_path(owner), "w") as file:
        file.write(text)


def test_a_record_of_format_1_opens_whole(owner):
    store(owner, json.dumps(FORMAT_1))
    assert record.read(owner) == FORMAT_1


def test_a_newer_record_is_refused(owner):
    store(owner, '{"format": 2}')
    with pytest.raises(Problem, match="newer wslcuda"):
        record.read(owner)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"cuda": 11.7}',
        '{"cuda": "x"}',
        '{"environments": []}',
        '{"proofs": {"a": null}}',
        '{"format": "1"}',
    ],
)
def test_a_damaged_record_is_kept_aside(owner, text):
    store(owner, text)
    assert record.read(owner)["damaged"]
    record.write(None, FORMAT_1)
    with open(record.get_path(owner) + ".damaged") as kept:
        assert (kept.read(), record.read(owner)) == (text, FORMAT_1)


def test_the_guard_joins_the_users_own_constraints():
    guarded = venv_files.guard_pip_conf(
        "[global]\ntimeout = 9\nconstraint = /mine.txt\n", "/my env"
    )
    assert "timeout = 9" in guarded
    assert (
        "[install]\nconstraint = /mine.txt\n\tfile:///my%20env/wslcuda/constraints.txt" in guarded
    )
    assert venv_files.guard_pip_conf(guarded, "/my env") == guarded


def test_uvs_bars_add_up_and_a_finished_one_still_counts():
    downloads = uv.DownloadProgress()
    frame = (
        "\u2839 Preparing packages... (0/2)  numpy  ---- 0 B/512.00 MiB  torch  ---- 512.00 "
        "MiB/1.50 GiB  "
    )
    assert downloads.read(frame) == (0.25, 2 * 2**30)
    assert downloads.read("\u2839 Preparing packages... (1/2)  torch  ---- 1.00 GiB/1.50 GiB") == (
        0.75,
        2 * 2**30,
    )
    assert downloads.read("Installed 6 packages in 56ms") is None
