"""One user on one bare WSL host, from the first refusal to daily use."""

import base64
import io
import shlex
import zipfile

import pexpect
import pytest
from wslcuda.target.installers import uv_download

from tests.lab import states, torch_index
from tests.lab.host import H100, HOME, PASSWORD, RTX_4070, WSL1_KERNEL, WSL2_KERNEL
from tests.lab.states import state
from tests.scenarios import builds
from tests.scenarios.cli import (
    QUICKLY,
    VENV,
    fingerprint,
    in_terminal,
    items,
    python,
    refused,
    results,
    roles,
    wslcuda,
)

pytestmark = pytest.mark.lab


@state(states.bare_wsl)
def set_up(host):
    host.require_password()
    return wslcuda(host, "status")


@pytest.fixture
def new_host(start):
    return start(set_up)


@pytest.fixture
def host(start):
    return start(after_first_up)


def test_run_sets_itself_up_with_neither_pip_nor_sudo(new_host):
    assert new_host.attempt("python3 -m pip --version || python3 -m ensurepip --version").returncode
    report = set_up.result
    assert report["driver"] == {"version": "596.21", "cuda": "13.2"}
    assert report["gpus"] == [{"name": "NVIDIA GeForce RTX 4070", "capability": "8.9"}]
    assert report["toolkits"] == report["environments"] == []


@pytest.mark.parametrize(
    ("kernel", "gpu", "words", "code"),
    [
        (WSL1_KERNEL, RTX_4070, "--cuda 11.7", "wsl1"),
        (WSL2_KERNEL, "", "--cuda 11.7", "no-gpu"),
        (WSL2_KERNEL, H100, "--cuda 11.7", "gpu-too-new-for-wheel"),
        (WSL2_KERNEL, RTX_4070, "--cuda 11.9", "no-such-cuda"),
        (WSL2_KERNEL, RTX_4070, "--cuda 11.7 --nightly", "expired-nightly"),
        (WSL2_KERNEL, RTX_4070, "--cuda 11.7 --cuda-key " + "AB" * 20, "wrong-key"),
        (WSL2_KERNEL, RTX_4070, "--cuda 11.7 --cuda-mirror file:///nowhere", "mirror-unreachable"),
        (
            WSL2_KERNEL,
            RTX_4070,
            "--cuda 11.7 --no-system --pypi-mirror file:///nowhere",
            "mirror-unreachable",
        ),
        (WSL2_KERNEL, RTX_4070, "--cuda 11.7 --venv /etc", "bad-environment"),
    ],
)
def test_what_cannot_work_is_refused_before_any_change(new_host, kernel, gpu, words, code):
    new_host.set_gpu(gpu).root(f"echo {kernel} > /etc/lab-kernel")
    assert refused(new_host, f"up --yes {words}", code)["hint"]


def test_without_a_terminal_it_needs_consent_and_the_password(start):
    host = start(set_up)
    refused(host, "up --cuda 11.7 --no-system", "not-confirmed")
    refused(host, f"up --cuda 11.7 {QUICKLY} --yes -K", "no-sudo", stdin="wrong\n")


@state(set_up)
def after_first_up(host):
    """Return what the terminal showed while the toolkit and torch were installed."""
    terminal = in_terminal(host, f"TERM=xterm /src/run up --cuda 11.7 {QUICKLY}")
    terminal.expect_exact("Go ahead?")
    assert "cuda-11-7, g++-11" in terminal.before
    assert wslcuda(host, "up --yes", 3)["error"]["code"] == "already-running"
    terminal.sendline("y")
    terminal.expect_exact("Password for sudo:")
    terminal.sendline(PASSWORD)
    terminal.expect_exact("Installing the toolkit")
    search = (
        f"grep -rlF -D skip -f /dev/stdin /dev/shm /tmp /var/tmp {HOME}/.local {HOME}/.ansible "
        "/proc/[0-9]*/cmdline /proc/[0-9]*/environ"
    )
    assert host.attempt(search, "root", PASSWORD.split(" $")[0]).stdout == ""
    terminal.expect(pexpect.EOF)
    terminal.close()
    assert terminal.exitstatus == 0, terminal.before
    assert host.run("ls /dev/shm; ls /var/tmp") == ""
    return terminal.before


def test_up_in_a_terminal_asks_once_and_keeps_other_runs_out():
    shown = after_first_up.result
    assert "assword" not in shown
    assert "downloading" in shown
    ending = shown.rstrip().removesuffix("\x1b[?25h").rstrip()
    assert ending.endswith("source ~/.venvs/cuda-11.7/bin/activate")


def test_a_second_up_changes_nothing_and_needs_no_ansible_sudo_or_network(host):
    before = fingerprint(host), host.root("cat /var/log/lab-requests")
    # A network namespace of its own has no network at all; and there is no password for sudo.
    cut_off = (
        "unshare --net setpriv --reuid dev --regid dev --init-groups env HOME=/home/dev /src/run"
    )
    report = wslcuda(host, f"up {QUICKLY}", program=cut_off, user="root")
    assert (report["changed"], report["steps"], report["log"]) == (False, [], None)
    assert report["stack"]["packages"]["torch"] == "2.0.1+cu117"
    assert (fingerprint(host), host.root("cat /var/log/lab-requests")) == before
    library = (
        "import sys, wslcuda; report = wslcuda.up(no_gpu_check=True, no_build_deps=True);"
        "print(report.ok, report.hosts[0].stack.cuda, 'ansible_runner' in sys.modules)"
    )
    assert host.run(f'~/.cache/wslcuda/run-*/bin/python -c "{library}"').split() == [
        "True",
        "11.7",
        "False",
    ]


def test_plan_check_tells_drift_by_its_exit_status(host):
    assert wslcuda(host, f"plan --check {QUICKLY}")["steps"] == []
    assert roles(wslcuda(host, "plan --check --no-gpu-check", 4)) == ["build_deps", "verify"]


def test_status_shows_the_toolkit_and_the_environment(host):
    report = wslcuda(host, "status")
    assert [(toolkit["version"], toolkit["default"]) for toolkit in report["toolkits"]] == [
        ("11.7", True)
    ]
    [environment] = report["environments"]
    assert (environment["path"], environment["python"], environment["cuda"]) == (
        VENV,
        "3.11",
        "11.7",
    )


def test_activate_sets_the_variables_and_deactivate_puts_them_back(host):
    show = 'echo "${CUDA_HOME-unset} ${CC-unset} ${UV_CONSTRAINT-unset} $(gcc -dumpversion)"'
    script = (
        f"set -u; export CC=mine; . {VENV}/bin/activate; . {VENV}/bin/activate; {show}; "
        f"deactivate; {show}"
    )
    assert host.run(script).splitlines() == [
        "/usr/local/cuda-11.7 /usr/bin/gcc-11 unset 11",
        "unset mine unset 12",
    ]


def test_neither_pip_nor_uv_swaps_torch(host):
    index = f"--index-url {host.url}/torch/whl/cu124"
    with_uv = f"PATH=$PATH:$(echo ~/.cache/wslcuda/run-*/bin); . {VENV}/bin/activate"
    for command in (f"{VENV}/bin/pip", f"{with_uv}; uv pip"):
        host.attempt(f"{command} install --upgrade --no-deps {index} torch")
        done = host.attempt(f"{command} install --no-deps {index} torch==2.6.0")
        assert done.returncode != 0
        assert "2.0.1+cu117" in done.stdout + done.stderr
    assert python(host, "import torch; print(torch.__version__)") == "2.0.1+cu117"


def test_the_guard_breaks_no_build_and_binds_no_other_environment(host):
    builds.assert_builds_work(host, VENV)


def test_only_torch_and_triton_come_from_its_index(host):
    frozen = dict(line.split("==") for line in host.run(f"{VENV}/bin/pip freeze").split())
    assert all(frozen[name] != version for name, version in torch_index.STALE.items())
    assert frozen["lit"] != "15.0.7"
    requests = host.root("cat /var/log/lab-requests")
    assert ("triton-2.0.0" in requests, "certifi-2022" in requests) == (True, False)


def test_cudnn_and_every_other_program_find_wsls_libcuda_so(host):
    host.run("python3 -c 'import ctypes; ctypes.CDLL(\"libcuda.so\")'")
    checks = wslcuda(host, f"verify --venv {VENV} --no-gpu-check")["checks"]
    assert "8.5.0 makes a convolution descriptor" in [check["detail"] for check in checks]


def test_a_failed_check_fails_each_up_until_it_passes(host):
    # The stand-in nvidia-smi lists a GPU, but CUDA finds none.
    for _ in range(2):
        report = wslcuda(host, "up --yes --no-build-deps", 1)
        assert (roles(report), report["changed"]) == (["verify"], False)
        assert report["error"]["code"] == "verify-failed"
        assert (
            results(report)["torch on GPU 0"] == results(report)["nvcc program on GPU"] == "failed"
        )
    assert results(wslcuda(host, f"up --yes {QUICKLY}"))["torch on GPU 0"] == "not-run"
    assert wslcuda(host, f"up {QUICKLY}")["steps"] == []


def test_a_failed_install_shows_its_cause_and_the_log_and_v_shows_ansible(host):
    host.run("cp -r /lab/torch/whl /tmp/cut; truncate -s 1000 /tmp/cut/cu117/torch-*.whl")
    words = "up --yes --no-system --no-gpu-check --venv ~/cut --torch-mirror file:///tmp/cut"
    done = host.attempt(f"/src/run {words}")
    assert done.returncode == 1
    first, *evidence, log = done.stderr.splitlines()
    assert first.endswith("[install-failed]")
    assert 0 < len(evidence) <= 6
    assert "torch" in " ".join(evidence)
    assert "TASK [wslcuda.gpu.torch" in host.run("cat " + log.removeprefix("  Full log: "))
    assert "TASK [" not in done.stdout + done.stderr
    assert "TASK [wslcuda.gpu.torch" in host.attempt(f"/src/run {words} -v").stderr
    assert wslcuda(host, f"up --venv {VENV} {QUICKLY}")["steps"] == []


def test_a_uv_with_another_hash_is_never_run(host):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as wheel:
        info = f"uv-{uv_download.VERSION}.dist-info"
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: uv\nVersion: {uv_download.VERSION}\n"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\n")
    name = f"uv-{uv_download.VERSION}-py3-none-any.whl"
    host.write("/tmp/pypi/uv/index.html", f'<a href="{name}">{name}</a>')
    host.run(
        f"base64 -d > /tmp/pypi/uv/{name}", "root", base64.b64encode(buffer.getvalue()).decode()
    )
    done = host.attempt("HOME=$(mktemp -d) /src/run plan --pypi-mirror file:///tmp/pypi")
    assert (done.returncode, "[wrong-hash]" in done.stderr) == (1, True), done.stderr


def test_a_crash_on_import_is_a_failed_check(host):
    module = f"{VENV}/lib/python3.11/site-packages/torchvision/__init__.py"
    host.run(f"cp -p {module} /tmp/kept; sed -i '1i import os; os.abort()' {module}")
    host.root("sed -i s/596.21/597.10/ /etc/lab-gpus")  # A new driver calls for the checks again.
    checks = results(wslcuda(host, f"up --yes {QUICKLY}", 1))
    assert [name for name in checks if checks[name] == "failed"] == ["import torchvision"]
    assert (checks["torchvision operator"], checks["wheel kernels"]) == ("not-run", "passed")
    host.run(f"mv /tmp/kept {module}")
    wslcuda(host, f"up --yes {QUICKLY}")


def test_odd_paths_and_surroundings_stay_text(host):
    venv = f'{HOME}/my é "env" {{{{ 6*7 }}}} $(touch x) \'q'
    surroundings = (
        'cd /tmp; LC_ALL=C ANSIBLE_RUN_TAGS=none PATH="$PATH:/mnt/c/Program Files (x86)" /src/run'
    )
    words = f"up --yes --no-system --no-gpu-check --venv {shlex.quote(venv)}"
    assert wslcuda(host, words, program=surroundings)["stack"]["venv"] == venv
    assert python(host, "import os; print(os.environ['CUDA_HOME'])", venv) == "/usr/local/cuda-11.7"
    assert "constraints.txt" in host.run(
        f"{shlex.quote(venv)}/bin/pip config get install.constraint"
    )
    assert (
        host.run(f". {shlex.quote(venv)}/bin/activate; command -v gcc").strip()
        == venv + "/wslcuda/bin/gcc"
    )
    assert wslcuda(host, words)["steps"] == []


def test_ctrl_c_stops_a_download_and_the_next_up_carries_on(host):
    words = (
        "up --yes --no-system --no-gpu-check --venv ~/slow --torch-mirror "
        f"{host.url}/slow/torch/whl"
    )
    terminal = in_terminal(host, f"TERM=xterm UV_NO_CACHE=1 exec /src/run {words}")
    terminal.expect(r"downloading [\d.]+ [kM]B of 3\.0 MB")
    terminal.sendintr()
    terminal.expect(pexpect.EOF)
    terminal.close()
    assert terminal.exitstatus == 130, terminal.before
    assert host.attempt("pgrep -a '^(uv|ansible)'").stdout == ""
    report = wslcuda(host, "up --yes --no-system --no-gpu-check")
    assert report["stack"]["venv"] == HOME + "/slow"
    assert "torch 2.0.1+cu117" in items(report, "install")


def test_under_sudo_the_environment_is_still_the_users(host):
    sudo = "sudo -S -p '' /src/run"
    words = f"up --yes --cuda 11.6 --nightly {QUICKLY}"
    report = wslcuda(host, words, program=sudo, stdin=PASSWORD + "\n")
    assert report["stack"]["packages"] == {
        "torch": "1.13.0.dev20220524+cu116",
        "torchvision": "0.13.0.dev20220524+cu116",
    }
    assert any("libcufile-11-6" in text and "liburcu6" in text for text in report["warnings"])
    assert host.root(f"find {HOME} ! -user dev") == ""
    # Root's uv is out of the user's reach, so this was the pinned one.
    assert host.run("ls ~/.cache/wslcuda/uv-*/uv; readlink -f /usr/local/cuda").endswith(
        "cuda-11.6\n"
    )
    again = wslcuda(host, f"up {QUICKLY}")
    assert (again["stack"], again["steps"]) == (report["stack"], [])
