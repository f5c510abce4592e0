"""A notebook's kernel, `doctor --fix`, and giving the disk back."""

import json

import pytest

from tests.lab import states
from tests.lab.host import HOME, USER
from tests.scenarios import common
from tests.scenarios.cli import (
    QUICKLY,
    VENV,
    fingerprint,
    items,
    python,
    refused,
    settled,
    system_state,
    wslcuda,
)
from tests.scenarios.test_doctor import FAULTS, healthy, problems

pytestmark = [pytest.mark.lab, pytest.mark.full]

KERNELS = f"{HOME}/.local/share/jupyter/kernels"
SITE = f"{VENV}/lib/python3.11/site-packages"
NOTEBOOK = """
import sys
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel(kernel_name=sys.argv[1], cwd="/")
for cell in ("!nvcc --version", "!echo $VIRTUAL_ENV", "!pip install torch==2.2.2"):
    client.execute_interactive(cell, timeout=300)
manager.shutdown_kernel(now=True)
"""
OURS = (
    "linux-driver-inside-wsl",
    "apt-signed-by-conflict",
    "apt-source-stale",
    "apt-no-pubkey",
    "dependency-replaced-torch",
    "torchaudio-mismatch",
    "gcc-too-new",
)


def list_codes(report):
    return [finding["code"] for finding in problems(report)]


def test_a_notebook_has_nvcc_and_the_guard_without_activation(start):
    host, venv = start(common.installed), f"{HOME}/my $paper/.venv"
    settled(host, f"up --cuda 11.7 --venv '{venv}' --kernel {QUICKLY}")
    [name] = host.run(f"ls {KERNELS}").split()
    host.write("/tmp/notebook.py", NOTEBOOK)
    host.run(f"{VENV}/bin/pip install -q jupyter-client")
    said = host.run(f"env -i HOME=~ PATH=/usr/bin:/bin {VENV}/bin/python /tmp/notebook.py {name}")
    for expected in ("release 11.7", venv, "torch==2.0.1"):
        assert expected in said
    wslcuda(host, "undo --yes")
    assert host.run(f"ls {KERNELS}") == ""


@pytest.mark.parametrize(("code", "script"), [f[:2] for f in FAULTS if f[0] in OURS], ids=OURS)
def test_fix_cures_a_planted_fault_and_undo_takes_that_back(start, code, script):
    host = start(healthy)
    host.run(script.replace("@URL@", host.url))
    before, doctor = fingerprint(host), f"doctor --venv {VENV}"
    assert wslcuda(host, doctor + " --fix", 3)["error"]["code"] == "not-confirmed"
    assert fingerprint(host) == before
    report = wslcuda(host, doctor + " --fix --yes")
    assert (report["fixed"], problems(report)) == ([code], [])
    assert wslcuda(host, doctor + " --fix")["runs"] == []
    if code != "apt-no-pubkey":  # undo keeps a key that a source relies on.
        wslcuda(host, "undo --yes")
        found = json.loads(host.attempt(f"wslcuda {doctor} --json").stdout)["hosts"][0]
        assert list_codes(found) == [code]


def test_fix_leaves_the_users_own_and_never_acts_on_a_log(start):
    host = start(healthy)
    before, program = fingerprint(host), "CUDA_VISIBLE_DEVICES=1 wslcuda"
    report = wslcuda(host, "doctor --fix --yes", 1, program=program)
    assert (report["runs"], list_codes(report)) == ([], ["cuda-visible-devices"])
    assert host.attempt("wslcuda doctor --fix --yes --explain 'NO_PUBKEY'").returncode == 2
    assert fingerprint(host) == before


@pytest.mark.slow
def test_real_neighbours_of_another_cuda_are_named_and_mended_and_torch_stays(start):
    host, venv = start(states.without_sudo), f"{HOME}/.venvs/cuda-13.0"
    pypi = "--no-gpu-check --torch-mirror pypi"
    wslcuda(host, f"up --yes --rootless --cuda 13.0 --torch 2.14.1 --packages torch {pypi}")
    host.run(f"{venv}/bin/pip install -q onnxruntime-gpu==1.26.0 ctranslate2")
    doctor = f"doctor --venv {venv} {pypi}"
    [finding] = problems(wslcuda(host, doctor, 1))
    assert finding["code"] == "neighbour-needs-other-cuda"
    assert ["onnxruntime-gpu" in finding["evidence"], "ctranslate2" in finding["evidence"]] == [
        True,
        True,
    ]
    assert wslcuda(host, doctor + " --fix --yes")["fixed"] == ["neighbour-needs-other-cuda"]
    assert python(host, "import torch; print(torch.__version__)", venv) == "2.14.1+cu130"
    site = f"{venv}/lib/python3.11/site-packages"
    assert "not found" not in host.run(f"ldd {site}/ctranslate2.libs/libcublas.so.12")
    provider = f"{site}/onnxruntime/capi/libonnxruntime_providers_cuda.so"
    assert "libcublas.so.13" in host.run(f"ldd {provider}")
    wslcuda(host, "undo --yes")
    assert list_codes(wslcuda(host, doctor, 1)) == ["neighbour-needs-other-cuda"]


def test_remove_keeps_the_users_files_and_refuses_what_is_in_use(start):
    host = start(common.installed)
    sizes = {use["path"]: use["bytes"] for use in wslcuda(host, "status")["disk"]}
    du = int(host.run(f"find {VENV} ! -type d -printf '%s\\n' | awk '{{n += $1}} END {{print n}}'"))
    assert (sizes[VENV], sizes["/usr/local/cuda-11.7"] > 0) == (pytest.approx(du, rel=0.01), True)
    assert VENV in refused(host, "remove 11.7 --yes", "in-use")["message"]
    refused(host, "remove /src --yes", "bad-environment")
    refused(host, f"remove {VENV}", "not-confirmed")
    busy = f"{VENV}/bin/python -c 'import time; time.sleep(99)' >/dev/null 2>&1 & echo $!"
    pid = host.run(busy).strip()
    assert f"pid {pid}" in refused(host, f"remove {VENV} --yes", "in-use")["message"]
    host.run(f"kill {pid}; echo mine > {VENV}/notes.txt; echo '# mine' >> {SITE}/torch/__init__.py")

    kept = items(wslcuda(host, f"remove {VENV} --yes"), "keep")
    assert kept == ["lib/python3.11/site-packages/torch/__init__.py", "notes.txt"]
    assert sorted(host.run(f"cd {VENV}; find * ! -type d").split()) == kept
    assert wslcuda(host, "status")["environments"] == []

    host.write("/usr/local/cuda-11.7/mine.txt", "mine")
    before = system_state(host)
    wslcuda(host, "remove 11.7 --yes")
    assert host.root("find /usr/local/cuda* ! -type d") == "/usr/local/cuda-11.7/mine.txt\n"
    wslcuda(host, "undo --yes")
    assert system_state(host) == before


def test_a_toolkit_in_the_home_goes_once_its_environment_has(start):
    host, toolkit = start(states.without_sudo), f"{HOME}/.local/share/wslcuda/cuda-11.7"
    wslcuda(host, "up --yes --no-gpu-check --rootless --cuda 11.7")
    refused(host, "remove 11.7 --yes", "in-use")
    host.write(f"{toolkit}/include/mine.h", "", USER)
    wslcuda(host, f"remove {VENV} --yes")
    assert items(wslcuda(host, "remove 11.7 --yes"), "keep") == ["include/mine.h"]
    wslcuda(host, "clean --yes --last-too")
    assert host.attempt(f"test -e {VENV} -o -e /tmp/sudo-calls").returncode == 1


def test_clean_names_each_undo_that_it_gives_up_and_keeps_the_last(start):
    host = start(common.installed)
    for six in ("1.15.0", "1.16.0"):
        wslcuda(host, f"up --yes --with six=={six} {QUICKLY}")
    assert len(items(wslcuda(host, "clean --yes"), "give up")) == 2
    assert wslcuda(host, "clean")["steps"] == []
    assert host.root("find /var/cache/apt -name 'cuda*.deb'; ls /var/lib/wslcuda/journal") == ""
    wslcuda(host, "undo --yes")
    assert python(host, "import six; print(six.__version__)") == "1.15.0"
    assert wslcuda(host, "undo --yes")["steps"] == []
