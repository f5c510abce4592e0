import json
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import wslcuda
from tests.pick.commands import list_suggestions, run_pick
from wslcuda.settings import sources


def run(words, program=("-m", "wslcuda")):
    argv = [sys.executable, *program, "pick", "--offline", *words.split()]
    return subprocess.run(argv, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("words", "version"),
    [
        ("--os linux --gpu 'GeForce 930M' --driver 580", "2.14.1+cu126"),
        ("--os linux --gpu 'GTX 1060' --driver 580", "2.14.1+cu126"),
        ("--os linux --gpu K80 --driver 470", "2.7.1+cu118"),
        ("--os linux --gpu 'RTX 4090' --cuda 11.7", "2.0.1+cu117"),
        ("--os linux --gpu rtx3080 --torch 1.11.0", "1.11.0+cu113"),
        ("--os linux --gpu rtx3080 --torch 1.11.0 --driver 580", "1.11.0+cu115"),
        ("--os linux --torch 1.8.0 --cuda 10.2", "1.8.0"),
        ("--os linux --gpu rtx3080 --driver 525", "2.14.1+cu126"),
        ("--os wsl2 --gpu rtx3080 --driver 527.00", "2.7.1+cu118"),
        ("--os linux --gpu H100 --driver 620 --python 3.12.4", "2.16.0+cu132"),
        ("--os linux --arch arm64 --gpu GB10 --driver 580 --python 3.10", "2.14.1+cu130"),
        ("--distro ubuntu:18.04 --gpu V100 --no-system", "2.6.0+cu118"),
        ("--distro ubuntu:22.04 --gpu A100 --driver 580", "2.14.1+cu130"),
        ("--os windows --gpu 1060 --gpu 5090 --driver 576.02", "2.7.1+cu128"),
        ("--os windows --gpu 5090 --cpu --python 3.9", "2.8.0+cpu"),
        ("--os windows --torch 2.0.1+cpu", "2.0.1+cpu"),
        ("--distro macos:13", "2.11.0"),
    ],
)
def test_picks(words, version):
    assert run_pick(words).stack.packages["torch"] == version


@pytest.mark.parametrize(
    ("words", "code", "replacements"),
    [
        ("--gpu rtx5090 --cuda 11.7", "gpu-too-new-for-wheel", ["2.11.0+cu128"]),
        ("--gpu gtx1060 --gpu rtx5090", "mixed-gpus", ["2.14.1+cu126", "2.16.0+cu132"]),
        ("--gpu rtx3080 --torch 1.11.0+cu102", "gpu-too-new-for-wheel", ["1.11.0+cu113"]),
        ("--gpu rtx3080 --torch 1.4.0", "gpu-too-new-for-wheel", ["1.7.1+cu110"]),
        ("--gpu rtx5090 --driver 470", "driver-too-old", ["2.13.0+cu129"]),
        ("--gpu 'GTX 680'", "gpu-too-old-for-wheel", ["2.16.0+cpu"]),
        ("--gpu 5090 --distro ubuntu:18.04", "glibc-too-old", ["2.6.0+cpu"]),
        ("--gpu K80 --torch 9.9+cpu --python 3.5", "no-such-cuda-build", ["1.5.1+cpu"]),
        ("--gpu K80 --torch 2.0.1+cpu --nightly", "no-such-cuda-build", ["2.16.0+cpu"]),
        ("--gpu sm_87", "unsupported-system", []),
    ],
)
def test_refusals(words, code, replacements):
    result = run_pick("--os linux " + words)
    assert (result.error.code, result.exit_status, result.stack) == (code, 3, None)
    assert [
        run_pick(command).stack.packages["torch"] for command in list_suggestions(result)
    ] == replacements


@pytest.mark.parametrize(
    ("words", "expected", "unexpected"),
    [
        ("--gpu 1060 --driver 580", "2.14.1 is the last torch for this GPU", "unlock"),
        ("--gpu 1060 --driver 470", "525.60.13 or later would unlock torch 2.14.1+cu126", "last"),
        ("--gpu 3080 --driver 550", "580 or later would unlock torch 2.16.0+cu132", "last"),
        ("--gpu 3080 --driver 550 --python 3.9", "", "unlock"),
        ("--gpu K80 --driver 470", "has kernels for is unconfirmed", "unlock"),
        ("--gpu 3080 --cuda 13.5", "That the index has torch 2.16.0+cu135 is unconfirmed", "last"),
        ("--gpu 3080 --cuda 11.7", "", "unconfirmed"),
        ("--gpu 1060 --driver 595", "no driver after branch 580", "unlock"),
        ("--gpu 1060 --distro debian:13", "is the last torch", "unlikely"),
        ("--gpu 1060 --distro debian:13 --cuda 10.2", "is unlikely here", "unlock"),
        ("--gpu 3080 --distro ubuntu:24.04 --torch 2.0.1", "not the machine's own 3.12", "last"),
        ("--cuda 9.0 --torch 1.0.0", "torchvision is left out", "last"),
    ],
)
def test_warnings(words, expected, unexpected):
    warnings = " ".join(run_pick("--os linux " + words).warnings)
    assert (expected in warnings, unexpected in warnings) == (True, False)


def test_why_gives_each_newer_build_its_reason():
    result = run_pick("--distro ubuntu:22.04 --gpu 3080 --driver 580")
    assert {rival.torch: rival.reason for rival in result.passed_over}.items() >= {
        "2.16.0+cu132": "no wheel for the machine's own Python, 3.10",
        "2.14.1+cu132": "newer than the driver's own CUDA",
        "2.14.1+cu126": "fits too",
    }.items()
    lines = run("--os linux --gpu 930M --driver 580 --why").stdout.splitlines()
    assert "  cu132  2.14.1 to 2.16.0  no kernels for sm_50" in lines


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--gpu 'rtx 3085'", "did you mean RTX 3080"),
        ("--gpu 'RTX 5000'", "QUADRO RTX 5000 or RTX 5000 ADA"),
        ("--gpu 'GT 730'", "sm_21 or sm_30 or sm_35"),
        ("--cpu --cuda 11.7", "both asked for"),
        ("--os windows --distro debian:12", "cannot go with"),
        ("--distro fedora:41", "--os linux alone"),
        ("--libtorch-debug", "needs --format libtorch"),
        ("--os linux --python /usr/bin/python3", "not as a path"),
        ("--os linux --format dockerfile --python 3.13t --cuda 11.7", "free-threaded"),
        ("--format poetry", "is not pip, uv"),
    ],
)
def test_bad_usage(words, message):
    with pytest.raises(wslcuda.UsageError) as caught:
        run_pick(words)
    assert message in str(caught.value.error)


def test_a_typed_cpu_outranks_a_stored_cuda_and_up_passes_over_picks_settings(monkeypatch):
    Path("wslcuda.yml").write_text("cuda: 11.7\nvenv: .venv\n")
    assert run_pick("--os linux").stack.variant == "cu117"
    assert (
        run_pick("--os linux --cpu").stack.variant == run_pick("--os macos").stack.variant == "cpu"
    )
    monkeypatch.setenv("WSLCUDA_CPU", "1")
    assert run_pick("--os linux --cuda 11.8").stack.variant == "cu118"
    assert not sources.gather({}).cpu
    with pytest.raises(wslcuda.UsageError, match="only for pick"):
        wslcuda.plan(os="windows")


def test_json_is_one_document_and_a_format_is_alone_on_standard_output():
    done = run("--os linux --gpu K80 --json")
    assert json.loads(done.stdout).keys() >= {"schema", "stack", "reasons", "warnings"}
    done = run("--os linux --gpu rtx5090 --cuda 11.7 --json")
    document = json.loads(done.stdout)
    assert (done.returncode, document["stack"]) == (3, None)
    assert document["error"]["code"] == "gpu-too-new-for-wheel"
    done = run("--gpu voodoo --json")
    assert (done.returncode, json.loads(done.stdout)["stack"]) == (2, None)
    done = run("--os linux --gpu K80 --format pip --why")
    assert [line.split()[:2] for line in done.stdout.splitlines()] == [["pip", "install"]]
    assert "last torch" in done.stderr


def test_on_this_machine_the_activated_environment_sets_the_python(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").write_text("#!/bin/sh\necho 3.9\n")
    (tmp_path / "bin/python").chmod(0o755)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path))
    assert run_pick("--cpu").stack.python == "3.9"
    venv.create(tmp_path / "real")
    own = "{}.{}".format(*sys.version_info)
    assert run_pick(f"--cpu --python {tmp_path}/real/bin/python").stack.python == own


def test_pick_imports_nothing_that_windows_lacks():
    hidden = "sys.modules.update(dict.fromkeys(['pwd', 'grp', 'fcntl', 'termios', 'pty']))"
    done = run("--os windows --gpu 3080", ["-c", f"import sys; {hidden}; import wslcuda.__main__"])
    assert (done.returncode, done.stderr) == (0, "")
