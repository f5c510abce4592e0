"""`up --rootless`, for a user who has no sudo, no compiler and no Python headers."""

import json

import pytest

from tests.lab import faults, redist, states
from tests.lab.controller import flags
from tests.lab.host import HOME, USER
from tests.lab.states import state
from tests.scenarios import extension
from tests.scenarios.cli import VENV, items, python, refused, results, roles, settled, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

STORE = f"{HOME}/.local/share/wslcuda"
UP = "up --no-gpu-check"
# The distro's g++ serves this one, so it needs nothing of conda-forge.
ARCHIVES = f"{UP} --rootless --cuda 12.4 --torch none --toolkit-from nvidia"
TOOLKIT = f"{STORE}/cuda-12.4"


@state(states.without_sudo)
def installed(host):
    return settled(host, f"{UP} --rootless --cuda 11.7")


@state(states.wsl, cuda=redist.folder)
def with_gcc(host):
    host.forbid_sudo()


def list_store(host):
    return host.run(f"ls -A {STORE} 2>/dev/null || true").split()


@pytest.mark.parametrize(
    ("words", "source", "runtime", "cublas"),
    [
        ("--cuda 13.0", "PyPI", 13000, 13),
        ("--cuda 12.6 --torch 2.7.1", "conda-forge", 12060, 12),
    ],
    ids=["13.0", "12.6"],
)
def test_real_nvcc_and_real_torch_build_an_extension(start, words, source, runtime, cublas):
    host = start(states.without_sudo)
    report = settled(host, f"{UP} --rootless {words} --torch-mirror pypi --packages torch")
    assert report["steps"][0]["note"].startswith(f"from {source}, into {STORE}/cuda-1")
    assert results(report)["nvcc compiles"] == "passed"
    venv = report["stack"]["venv"]
    assert extension.build_and_import(host, venv) == (runtime, 11)
    assert extension.build_with_cmake(host, venv) == cublas
    assert wslcuda(host, f"{UP} --torch-mirror pypi")["steps"] == []
    findings = wslcuda(host, "doctor --no-gpu-check")["findings"]
    assert [finding["code"] for finding in findings if finding["severity"] != "info"] == []
    assert host.attempt("test -e /tmp/sudo-calls").returncode == 1


def test_it_brings_the_toolkit_a_compiler_and_the_headers_and_never_calls_sudo(start):
    host, report = start(installed), installed.result
    assert roles(report) == ["home_toolkit", "host_compiler", "python_headers", "torch", "verify"]
    assert report["stack"]["cuda_home"] == f"{STORE}/cuda-11.7"
    assert list_store(host) == [".lock", "cuda-11.7", "gcc-11", "python-3.11"]
    assert host.run(f"cd {STORE}/cuda-11.7; ls bin lib64/*.a").split() == [
        "lib64/libcudart_static.a",
        "bin:",
        "nvcc",
        "ptxas",
    ]
    assert host.attempt("test -e /tmp/sudo-calls -o -e ~/.conda -o -e ~/.mamba").returncode == 1
    [toolkit] = wslcuda(host, "status")["toolkits"]
    assert (toolkit["path"], toolkit["damaged"]) == (f"{STORE}/cuda-11.7", False)
    assert results(wslcuda(host, "verify --no-gpu-check"))["nvcc compiles"] == "passed"


def test_the_users_own_include_path_stands(start):
    host, both = start(installed), f"/modules/include:{STORE}/python-3.11"
    show = f"{VENV}/bin/python -c 'import os; print(os.environ[\"CPATH\"])'"
    for script in (show, f". {VENV}/bin/activate; {show}", 'eval "$(/src/run env)"; echo $CPATH'):
        assert host.run(f"export CPATH=/modules/include; {script}").strip() == both


def test_a_bare_up_stays_rootless_and_a_second_environment_shares_the_toolkit(start):
    host = start(installed)
    assert wslcuda(host, UP)["steps"] == wslcuda(host, f"{UP} --no-system")["steps"] == []
    assert roles(wslcuda(host, f"{UP} --yes --venv ~/second")) == ["torch", "verify"]
    code = "import os; print(os.environ['CUDA_HOME'])"
    assert python(host, code, f"{HOME}/second") == f"{STORE}/cuda-11.7"


def test_a_damaged_toolkit_is_reported_and_replaced(start):
    host = start(installed)
    host.run(f"rm {STORE}/cuda-11.7/include/cuda_runtime.h")
    assert wslcuda(host, "status")["toolkits"][0]["damaged"]
    assert roles(settled(host, UP)) == ["home_toolkit", "host_compiler", "verify"]


def test_undo_takes_the_folders_away_unless_another_environment_uses_them(start):
    host = start(installed)
    assert len(items(wslcuda(host, "undo --dry-run"), "remove folder")) == 3
    host.run(f"cp -a {VENV} ~/.venvs/other-cuda-11.7")
    assert items(wslcuda(host, "undo --dry-run"), "remove folder") == []
    host.run("rm -r ~/.venvs/other-cuda-11.7")
    wslcuda(host, "undo --yes")
    assert host.attempt(f"test -e {STORE} -o -e {VENV}").returncode == 1


def test_a_lock_brings_the_same_files_to_another_host_over_ssh(start):
    first, second = start(installed), start(states.without_sudo)
    here = start(states.wsl_controller)
    wslcuda(first, "lock --no-gpu-check")
    assert wslcuda(first, "plan --locked --no-gpu-check")["steps"] == []
    lock = json.loads(first.run("cat wslcuda.lock"))
    assert (lock["format"], lock["toolkit"], lock["home_toolkit"]["source"]) == (2, None, "nvidia")
    assert lock["compiler"]["gxx"]["version"].startswith("11.")

    here.add("gpu1", second)
    words = f"{UP} --locked -H gpu1 {flags(second).replace(second.url, second.outside_url)}"
    changed = json.loads(json.dumps(lock))
    changed["compiler"]["gxx"]["sha256"] = ["0" * 64]
    here.write(f"{HOME}/wslcuda.lock", json.dumps(changed), USER)
    assert wslcuda(here, f"{words} --yes", 3)["error"]["code"] == "lock-expired"
    here.write(f"{HOME}/wslcuda.lock", json.dumps(lock), USER)
    settled(here, words)
    note = json.loads(second.run(f"cat {STORE}/gcc-11/wslcuda.json"))
    assert note["folder"]["packages"] == lock["compiler"]
    assert second.attempt("test -e /tmp/sudo-calls").returncode == 1


@pytest.mark.parametrize("fault", ["kill", "wrong-hash", "no-space"])
def test_a_fault_leaves_no_toolkit_and_the_next_up_converges(start, fault):
    host = start(with_gcc)
    if fault == "kill":
        with faults.serving(host, "hang", "libcublas"):
            has_begun = f"test -s {STORE}/.cuda-12.4.downloads/libcublas*.part"
            faults.kill_when(host, f"/src/run {ARCHIVES} --yes", has_begun)
    elif fault == "wrong-hash":
        with faults.serving(host, "tamper", "libcublas"):
            assert wslcuda(host, f"{ARCHIVES} --yes", 1)["error"]["code"] == fault
    else:
        host.run(f"mkdir -p {STORE}")
        with faults.small_disk(host, STORE, "4m"):  # The download fits, and not its content too.
            assert wslcuda(host, f"{ARCHIVES} --yes", 1)["error"]["code"] == fault
            assert list_store(host) == [".cuda-12.4.downloads", ".lock"]
    assert wslcuda(host, "status")["toolkits"] == []
    assert results(settled(host, ARCHIVES))["nvcc compiles"] == "passed"
    assert list_store(host) == [".lock", "cuda-12.4"]
    exported = wslcuda(host, "env")["variables"]
    assert exported == {"CUDA_HOME": TOOLKIT, "CC": "/usr/bin/gcc-12", "CXX": "/usr/bin/g++-12"}


def test_without_sudo_the_refusal_offers_rootless(start):
    host = start(states.wsl)
    host.forbid_sudo()
    hint = refused(host, f"{UP} --yes --cuda 11.7 --no-build-deps", "no-sudo")["hint"]
    assert "wslcuda up --cuda 11.7 --no-build-deps --rootless --no-gpu-check" in hint


def test_a_distro_without_apt_is_offered_a_command_that_works(start):
    host = start(states.without_sudo)
    host.pretend_to_be("fedora", "43")
    host.root("mkdir /gone; mv /usr/bin/apt* /usr/bin/dpkg* /gone")
    hint = refused(host, f"{UP} --yes --cuda 11.7", "unsupported-system")["hint"]
    report = wslcuda(host, hint.removeprefix("Try: wslcuda ") + " --yes")
    assert {results(report)[name] for name in ("nvcc compiles", "import torch")} == {"passed"}


def test_what_only_root_can_mend_comes_with_a_line_for_the_admin(start):
    host = start(with_gcc)
    host.apt_install("libcuda1")
    warnings = wslcuda(host, f"{ARCHIVES} --dry-run --build-deps jpeg")["warnings"]
    lines = [text.partition("this line: sudo ")[2] for text in warnings if "admin" in text]
    assert len(lines) == 2
    for line in lines:
        host.root(f"DEBIAN_FRONTEND=noninteractive {line} --yes --no-install-recommends")
    assert wslcuda(host, f"{ARCHIVES} --dry-run --build-deps jpeg")["warnings"] == []


def test_the_mirror_in_the_users_condarc_is_used_and_its_micromamba_is_checked(start):
    host = start(states.without_sudo)
    host.root("mkdir -p /lab/conda/conda-forge/linux-64")
    host.write("/lab/conda/conda-forge/linux-64/micromamba-2.9.0-0.tar.bz2", "another\n")
    host.write(f"{HOME}/.condarc", f"\ufeffchannel_alias: {host.url}/conda\r\n", USER)
    error = refused(host, f"{UP} --yes --rootless --cuda 11.7", "wrong-hash")
    assert error["message"].startswith(f"{host.url}/conda/conda-forge/linux-64/micromamba")
