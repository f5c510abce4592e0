"""WSL's driver library, and the Windows drive that holds the distro."""

import json
import os
from pathlib import Path

import pytest
from wslcuda.target.base import distributions, failure_hints, shell, windows
from wslcuda.target.nvidia import compiler, cudnn_links

from tests import evidence
from wslcuda.engine import disk_space
from wslcuda.target import Problem

SITE = "lib/python3.11/site-packages"
CUDNN = "nvidia/cudnn/lib"


def touch(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def test_cudnn_gets_both_names_and_an_uninstall_takes_them_along(monkeypatch, tmp_path):
    monkeypatch.setattr(cudnn_links, "WSL_DRIVER", f"{tmp_path}/libcuda.so.1")
    record = Path(SITE, "nvidia_cudnn_cu11-8.7.0.84.dist-info/RECORD")
    nvrtc = f"{SITE}/nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2"
    touch(f"{SITE}/{CUDNN}/libcudnn_cnn_infer.so.8", nvrtc, record, "libcuda.so.1")
    record.write_text(f"{CUDNN}/libcudnn_cnn_infer.so.8,,")
    cudnn_links.create(str(tmp_path))
    for name, target in (("libcuda.so", "libcuda.so.1"), ("libnvrtc.so", nvrtc)):
        assert os.path.samefile(f"{SITE}/{CUDNN}/{name}", target)
    [package] = distributions.list_installed(str(tmp_path)).values()
    assert (len(package.list_paths()), cudnn_links.find_missing(str(tmp_path))) == (3, {})


def test_cudnn_9_needs_none(tmp_path):
    touch(f"{SITE}/{CUDNN}/libcudnn_cnn.so.9", f"{SITE}/nvidia/cuda_nvrtc/lib/libnvrtc.so.12")
    assert cudnn_links.find_missing(str(tmp_path)) == {}


@pytest.mark.parametrize(
    ("said", "letter"),
    [
        ([{"DistributionName": "Lab", "BasePath": "\\\\?\\d:\\wsl"}], "D:"),
        ([{"DistributionName": "Lab", "BasePath": "C:\\Users\\a"}], "C:"),
        ([{"DistributionName": "Other", "BasePath": "D:\\wsl"}], None),
        ([{"DistributionName": "Lab", "BasePath": None}], None),
        ("Access is denied.", None),
    ],
)
def test_which_drive_holds_the_distro(said, letter, monkeypatch):
    monkeypatch.setenv("WSL_DISTRO_NAME", "Lab")
    answer = shell.Result(0, "\ufeff" + json.dumps({"Distros": said}) + "\n", "")
    monkeypatch.setattr(windows, "run", lambda _: answer)
    assert windows.ask().letter == letter


def test_a_full_drive_is_refused_if_it_is_known_and_a_warning_if_it_is_guessed():
    drive = {"letter": "C:", "free_bytes": 10**9, "is_guess": True}
    assert disk_space.judge_windows_drive(drive, 10**9) == []
    assert "C: has 1.0 GB free" in disk_space.judge_windows_drive(drive, 10**10)[0]
    with pytest.raises(Problem, match="Windows drive") as caught:
        disk_space.judge_windows_drive(drive | {"is_guess": False}, 10**10)
    assert caught.value.code == "no-space"


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("dpkg: error: failed to write: Input/output error", "full Windows drive"),
        ("dpkg: unable to create '/usr/x': Read-only file system", "full Windows drive"),
        (
            "E: Failed to fetch http://m.invalid/Packages.gz  File has unexpected size (1 != 2)",
            "run it again",
        ),
        ("E: Failed to fetch http://m.invalid/a.deb  Hash Sum mismatch", "do not trust it"),
    ],
)
def test_the_advice_fits_the_failure(said, advice):
    assert advice in failure_hints.explain(Problem("apt-failed", "apt failed", [said])).hint


def test_the_toolkits_role_alone_refuses_too_new_a_glibc_and_names_the_role_that_helps():
    with pytest.raises(Problem) as caught:
        compiler.require_usable_glibc(evidence.host("ubuntu:26.04")["system"], "11.7")
    assert (caught.value.code, "host_compiler" in caught.value.hint) == ("glibc-too-new", True)
