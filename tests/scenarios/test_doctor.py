"""Faults are planted; doctor names each, its fix is run as printed, and doctor is then clean."""

import json

import pexpect
import pytest

from tests.lab import cache, conda, debris, states
from tests.lab.host import HOME, RTX_5090, USER
from tests.lab.states import state
from tests.scenarios import common
from tests.scenarios.cli import VENV, fingerprint, in_terminal, results, roles, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

SOURCE = f"{debris.SOURCES}/cuda-wsl-ubuntu-x86_64.list"
PIP = f"PIP_CONFIG_FILE=/dev/null {VENV}/bin/pip -q install --no-deps --index-url @URL@/torch/whl"
APT = "sudo DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends"
PINS = "/etc/apt/preferences.d/wslcuda-driver"
STUBS = "/usr/local/cuda/lib64/stubs"
# Each code, the script that plants it, and the variables of the user's shell.
FAULTS = [
    ("linux-driver-inside-wsl", f"sudo mv {PINS} /tmp; {APT} install libcuda1", ""),
    (
        "apt-signed-by-conflict",
        f"sed 's/\\[.*\\]//' {SOURCE} | sudo tee {debris.SOURCES}/z.list",
        "",
    ),
    ("apt-source-stale", f"sudo cp {SOURCE} {debris.SOURCES}/z.list", ""),
    ("apt-no-pubkey", "sudo rm /usr/share/keyrings/cuda-archive-keyring.gpg", ""),
    ("dpkg-interrupted", "apt-get -qq download hello; sudo dpkg --unpack hello_*.deb", ""),
    ("dependency-replaced-torch", f"{PIP}/cu124 torch==2.6.0", ""),
    ("torchaudio-mismatch", f"{PIP}/cu124 torchaudio==2.6.0", ""),
    (
        "torch-import-fails",
        f"cd {VENV}/lib/*/*/torch; rm __init__.py; echo 'import os; os.abort()' > __init__.py",
        "",
    ),
    ("gcc-too-new", f"{APT} remove gcc-11", ""),
    (
        "stub-libcuda",
        f"sudo mkdir -p {STUBS}; sudo touch {STUBS}/libcuda.so.1",
        f"LD_LIBRARY_PATH=/opt:{STUBS}",
    ),
    (
        "ld-library-path-hides-wsl-driver",
        "mkdir old; touch old/libnvidia-ml.so.1",
        "LD_LIBRARY_PATH=~/old",
    ),
    ("cuda-visible-devices", "true", "CUDA_VISIBLE_DEVICES=1"),
]


def as_its_user_has_it(host):
    host.write("/usr/local/bin/wslcuda", '#!/bin/sh\nexec /src/run "$@"\n')
    host.root("chmod 755 /usr/local/bin/wslcuda")
    host.write(
        f"{HOME}/.config/wslcuda/wslcuda.yml",
        json.dumps(host.settings() | {"no_gpu_check": True}),
        USER,
    )
    return host


@state(common.installed)
def healthy(host):
    host.apt_install("python3-dev")  # Or doctor would warn that triton lacks it.
    as_its_user_has_it(host)


@pytest.fixture
def host(start):
    return start(healthy)


def problems(report):
    return [finding for finding in report["findings"] if finding["severity"] != "info"]


def mend(host, code, words=f"--venv {VENV}", variables=""):
    shell = f"export LAB=1 {variables}\n"
    before = fingerprint(host)
    done = host.attempt(f"{shell}wslcuda doctor {words} --json")
    [finding] = problems(json.loads(done.stdout)["hosts"][0])
    assert (finding["code"], done.returncode) == (code, finding["severity"] == "error"), finding
    assert fingerprint(host) == before
    printed = done.stderr.partition("  Fix:\n")[2].partition("\n\n")[0]
    terminal = in_terminal(host, f"{shell}{printed}\nwslcuda doctor {words} --json >/tmp/after")
    while terminal.expect_exact([pexpect.EOF, "Go ahead?", "[Y/n]"]):
        terminal.sendline("y")
    terminal.close()
    assert terminal.exitstatus == 0, printed + terminal.before
    assert problems(json.loads(host.run("cat /tmp/after"))["hosts"][0]) == []
    return finding


def test_a_healthy_host_is_clean_and_its_snapshot_replays_elsewhere(host):
    assert problems(wslcuda(host, "doctor --save saved.json")) == []
    assert "/home/dev" not in host.run("cat saved.json")
    offline = "--from saved.json --offline --no-build-deps"
    assert wslcuda(host, "status --from saved.json")["toolkits"][0]["version"] == "11.7"
    assert wslcuda(host, f"plan {offline}")["steps"] == []
    assert "cuda_toolkit" in roles(wslcuda(host, f"plan {offline} --cuda 12.4"))
    assert "cu117" in host.run("wslcuda pick --from saved.json --offline --format pip")


def test_the_report_of_verify_has_the_checks_and_no_names_and_replays(host):
    report = wslcuda(host, "verify --no-gpu-check --save report.json")
    text = host.run("cat report.json")
    assert results(json.loads(text)) == results(report)
    assert results(report)["import torch"] == results(report)["nvcc compiles"] == "passed"
    assert "/home/dev" not in text
    assert host.run("hostname").strip() not in text
    assert problems(wslcuda(host, "doctor --from report.json")) == []


def test_doctor_and_verify_over_ssh(host):
    with states.wsl_controller.start() as here:
        here.add("box", host)
        report = wslcuda(here, "doctor -H box --no-gpu-check")
        assert (report["environment"]["path"], problems(report)) == (VENV, [])
        assert results(wslcuda(here, "verify -H box --no-gpu-check"))["nvcc compiles"] == "passed"
        assert results(wslcuda(here, "verify -H box", 1))["torch on GPU 0"] == "failed"


def test_a_failed_up_explains_its_log(host):
    host.root("sed -i s/596.21/597.10/ /etc/lab-gpus")
    report = wslcuda(host, "up --yes --no-build-deps", 1, program="WSLCUDA_NO_GPU_CHECK=0 wslcuda")
    assert "no-gpu" in [finding["code"] for finding in report["findings"]]


@pytest.mark.parametrize(
    ("code", "script", "variables"), FAULTS, ids=[fault[0] for fault in FAULTS]
)
def test_a_planted_fault(host, code, script, variables):
    host.run(script.replace("@URL@", host.url))
    mend(host, code, variables=variables)


@state(healthy)
def mended_for_a_newer_gpu(host):
    return mend(host.set_gpu(RTX_5090), "gpu-too-new-for-wheel")


def test_a_gpu_that_is_too_new_for_the_wheel():
    assert mended_for_a_newer_gpu.result["code"] == "gpu-too-new-for-wheel"


def test_a_shell_that_still_has_the_earlier_toolkit(start):
    variables = f"VIRTUAL_ENV={VENV} _WSLCUDA_ENVIRONMENT={VENV} CUDA_HOME=/usr/local/cuda-11.7"
    mend(start(mended_for_a_newer_gpu), "wrong-nvcc-on-path", variables=variables)


def test_a_real_cpu_torch_in_a_conda_environment(start):
    def build(folder):
        conda.install("pytorch-cpu=2.6.0", folder / "env", folder / "cache", "python=3.11", "pip")
        cache.run("rm", "-r", folder / "cache")

    host = start(mended_for_a_newer_gpu)
    host.root("echo '596.21, 0x220610DE, NVIDIA GeForce RTX 3080, 8.6' > /etc/lab-gpus")
    folder = cache.cached("conda-cpu-torch", build, conda.__file__)
    cache.run("podman", "cp", folder / "env", f"{host.name}:{HOME}/conda")
    host.root(f"chown -R dev {HOME}/conda; apt-get -qq -y install cuda-nvcc-12-4")
    variables = "CONDA_PREFIX=~/conda CUDA_HOME=/usr/local/cuda-12.4"
    assert "conda/bin/python -m pip install" in mend(host, "cpu-only-wheel", "", variables)["fix"]


@state(states.wsl_without_gcc)
def from_pypi(host):
    """A venv that its user filled from PyPI, whose torch 1.13.1 is the cu117 build."""
    as_its_user_has_it(host).run("""
        sed -i 's|"torch_mirror": "[^"]*"|"torch_mirror": "pypi"|' ~/.config/wslcuda/wslcuda.yml
        tar -xf /lab/python/python.tar.gz; python/bin/python -m venv paper
        ~/.cache/wslcuda/run-*/bin/uv --system-certs -q pip install --python paper \\
            torch==1.13.1 torchvision==0.14.1 'numpy>=2'
    """)


@state(from_pypi)
def with_libcuda_so(host):
    """Return the checks before and after doctor's fix."""
    words = "--venv ~/paper"
    findings = wslcuda(host, f"doctor {words}", 1)["findings"]
    before = results(wslcuda(host, f"verify {words}", 1))
    host.run({finding["code"]: finding["fix"] for finding in findings}["wsl-libcuda-so-not-found"])
    [report] = json.loads(host.attempt(f"wslcuda verify {words} --json").stdout)["hosts"]
    return before, results(report)


def test_real_cudnn_lacks_libcuda_so_until_the_fix_is_run():
    before, after = with_libcuda_so.result
    assert (before["cuDNN loads"], after["cuDNN loads"]) == ("failed", "passed")


@state(with_libcuda_so)
def with_numpy_1(host):
    return mend(host, "numpy2-with-old-torch", "--venv ~/paper")


def test_real_numpy_2_beside_real_torch_1_13(start):
    works = "paper/bin/python -c 'import torch; torch.zeros(1).numpy()'"
    assert start(with_libcuda_so).attempt(works).returncode == 1
    assert with_numpy_1.result["fix"].startswith("wslcuda up")
    assert start(with_numpy_1).attempt(works).returncode == 0


def test_a_real_torchvision_of_another_release(start):
    real = start(with_numpy_1)
    real.run(
        "PIP_CONFIG_FILE=/dev/null paper/bin/pip -q install --cert "
        "/etc/ssl/certs/ca-certificates.crt --no-deps torchvision==0.15.2"
    )
    mend(real, "torchvision-mismatch", "--venv ~/paper")


def test_a_real_model_runs_and_a_wrong_device_would_be_caught(start):
    real = start(with_numpy_1)
    assert results(wslcuda(real, "verify --venv ~/paper --model tiny"))["model on CPU"] == "not-run"
    real.run("paper/bin/pip -q install transformers==4.30.2")
    make = (
        "import transformers as t; config = t.BertConfig(99, 32, 2, 2, 37)\n"
        "model = t.BertModel(config).eval(); model.save_pretrained('/home/dev/tiny')\n"
        "import sys; sys.path.append('/src/plugins/module_utils/checks')\n"
        "import torch, torch_checks\n"
        "def result(): print(torch_checks.run_check('', lambda: torch_checks.compare_model(torch, "
        "model, 'cpu'))['result'])\n"
        "result(); model.train(); result()"  # Dropout makes the second run differ.
    )
    assert real.run("paper/bin/python -", stdin=make).split() == ["passed", "failed"]
    offline = "HF_HUB_OFFLINE=1 wslcuda"
    checks = results(wslcuda(real, "verify --venv ~/paper --model ~/tiny", program=offline))
    assert (checks["model on CPU"], checks["model on GPU"]) == ("passed", "not-run")
    checks = results(
        wslcuda(real, "verify --venv ~/paper --model ~/none --extension", 1, program=offline)
    )
    assert checks["model on CPU"] == checks["extension builds"] == "failed"
