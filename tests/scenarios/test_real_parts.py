"""PyPI's real cu117 torch, a real nvcc, and Debian's real nvidia-cuda-toolkit to purge."""

import pytest

from tests.lab import real_nvcc, states
from tests.lab.host import HOME
from tests.lab.states import state
from tests.scenarios import builds, cli
from tests.scenarios.cli import QUICKLY, items, python, results, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.slow]

VENV = f"{HOME}/.venvs/cuda-11.8"
LOAD_CHECKS = (
    "import sys; sys.path.insert(0, '/src/plugins/module_utils/checks'); import torch_checks; del "
    "sys.path[0]; import torch\n"
)


@state(states.Image("nvidia-cuda-toolkit"), wsl=True, cuda=real_nvcc.repository)
def installed(host):
    host.prepare_system()
    host.add_driver(wsl=True)
    return wslcuda(
        host, "up --yes --cuda 11.8 --torch 2.0.1+cu117 --torch-mirror pypi --no-gpu-check"
    )


@pytest.fixture
def host(start):
    return start(installed)


def test_real_torch_and_real_nvcc_pass_the_checks(host):
    report = installed.result
    assert {"nvidia-cuda-toolkit", "libcuda1"} <= set(items(report, "remove"))
    assert report["stack"]["packages"] == {
        "torch": "2.0.1",
        "torchvision": "0.15.2",
        "torchaudio": "2.0.2",
    }
    assert {name for name, result in results(report).items() if result != "passed"} == {
        "nvcc program on GPU",
        "torch on GPU 0",
    }
    details = {check["name"]: check["detail"] for check in report["checks"]}
    assert details["nvcc version"] == "11.8.89"
    assert details["cuDNN loads"] == "8.5.0 makes a convolution descriptor"
    assert details["wheel kernels"] == "sm_86 serves sm_89"
    assert wslcuda(host, "up --no-gpu-check")["steps"] == []


def test_up_cuda_11_7_ends_in_a_stack_that_convolves_and_builds():
    with states.wsl.start() as bare:
        report = wslcuda(bare, f"up --yes --cuda 11.7 --torch-mirror pypi {QUICKLY}")
        assert results(report)["cuDNN loads"] == "passed"
        builds.assert_builds_work(bare, cli.VENV)

        # Each of the two links is enough, and with neither the real cuDNN aborts.
        words = f"verify --venv {cli.VENV} --no-gpu-check"
        bare.root("rm /usr/local/lib/libcuda.so; ldconfig")
        assert results(wslcuda(bare, words))["cuDNN loads"] == "passed"
        bare.run(f"rm {cli.VENV}/lib/*/site-packages/nvidia/cudnn/lib/libcuda.so")
        report = wslcuda(bare, words, 1)
        assert report["error"]["evidence"][0].startswith("cuDNN loads: Python ended with SIGABRT")
        assert report["findings"][0]["code"] == "wsl-libcuda-so-not-found"
        bare.root("ln -s /usr/lib/wsl/lib/libcuda.so.1 /usr/local/lib/libcuda.so; ldconfig")
        assert results(wslcuda(bare, words))["cuDNN loads"] == "passed"

        # cuDNN 8.7 wants libnvrtc.so, which only a real toolkit has.
        bare.run(f"{cli.VENV}/bin/pip install -q --no-deps nvidia-cudnn-cu11==8.7.0.84")
        assert wslcuda(bare, words, 1)["findings"][0]["code"] == "libnvrtc-so-not-found"
        report = wslcuda(bare, f"up --yes --torch-mirror pypi {QUICKLY}")
        assert "8.7.0 makes a convolution descriptor" in [
            check["detail"] for check in report["checks"]
        ]


def test_bare_nvcc_finds_the_older_gcc_in_a_login_shell(host):
    host.write("/tmp/empty.cu", "int main() { return __GNUC__; }\n")
    assert host.run("gcc -dumpversion") == "12\n"
    assert (
        host.attempt("bash -lc 'nvcc -o /tmp/empty /tmp/empty.cu' && /tmp/empty").returncode == 11
    )


def test_an_extension_builds_without_activation(host):
    report = wslcuda(host, f"verify --venv {VENV} --extension --no-gpu-check")
    details = {check["name"]: check["detail"] for check in report["checks"]}
    assert details["extension builds"] == "built with CUDA 11.8 and gcc 11, and imported"
    assert results(report)["extension on GPU"] == "not-run"
    findings = wslcuda(host, f"doctor --venv {VENV} --no-gpu-check")["findings"]
    assert [finding for finding in findings if finding["severity"] != "info"] == []


def test_the_comparison_passes_on_the_cpu_device_and_fails_on_a_wrong_result(host):
    assert python(
        host, LOAD_CHECKS + "print(torch_checks.compare_with_cpu(torch, 'cpu'))", VENV
    ).startswith("agrees")
    for fault in ("self * 1.01", "self * float('nan')"):
        code = (
            f"torch.Tensor.to = lambda self, device: {fault}\nprint(torch_checks.run_check('', "
            "lambda: torch_checks.compare_with_cpu(torch, 'cpu'))['result'])"
        )
        assert python(host, LOAD_CHECKS + code, VENV) == "failed"


def test_the_real_wheel_has_no_kernels_for_an_h100(host):
    code = (
        "print(torch_checks.run_check('', lambda: torch_checks.check_kernels(torch, "
        "['9.0']))['detail'])"
    )
    assert python(host, LOAD_CHECKS + code, VENV).startswith("no kernels for sm_90")


def test_with_no_gpu_to_run_on_the_gpu_checks_fail(host):
    report = wslcuda(host, "up --yes", 1)
    assert results(report)["torch on GPU 0"] == results(report)["nvcc program on GPU"] == "failed"


def test_another_release_replaces_the_set_in_place(host):
    words = f"up --yes --cuda 11.8 --torch 1.13.1 --torch-mirror pypi --venv ~/older {QUICKLY}"
    report = wslcuda(host, words)
    assert report["stack"]["python"] == "3.10"  # 3.11 has no torchvision for this torch.
    assert results(report)["torchvision operator"] == "passed"
    report = wslcuda(host, words.replace("1.13.1", "2.0.1+cu117"))
    assert "torch 1.13.1 -> 2.0.1" in items(report, "install")


def test_a_program_builds_and_runs_against_a_libtorch_made_of_the_real_wheel(host):
    host.run(f"""
        mkdir -p zip/libtorch mirror/libtorch/cu117; cd zip; site=$(echo {VENV}/lib/*/site-packages)
        cp -rl $site/torch/{{include,lib,share}} libtorch
        find $site/nvidia/*/lib -type f -name '*.so*' -exec ln -ft libtorch/lib {{}} +
        echo 2.0.1+cu117 > libtorch/build-version
        python3 -c 'import sys, pathlib, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as archive:
    for path in pathlib.Path("libtorch").rglob("*"): archive.write(path)
' ../mirror/libtorch/cu117/libtorch-cxx11-abi-shared-with-deps-2.0.1+cu117.zip
    """)
    words = f"--cuda 11.7 --no-system --libtorch ~/libtorch --torch-mirror file://{HOME}/mirror/whl"
    checks = results(wslcuda(host, f"up --yes {words} --no-gpu-check"))
    assert (checks["libtorch compiles"], checks["libtorch on CPU"]) == ("passed", "passed")
    host.run("test -L libtorch/lib/libcuda.so -a -e libtorch/lib/libnvrtc.so")
    assert results(wslcuda(host, f"up --yes {words}", 1))["libtorch on GPU"] == "failed"


def test_the_cudnn_check_knows_that_a_real_cudnn_needs_a_driver(host):
    def detail(gpu):
        wanted = {"cudnn": 8, "cuda": "11.8", "cuda_home": None, "gpu": gpu}
        code = (
            "import os, sys; sys.path.insert(0, '/src');"
            "from plugins.module_utils.checks import library_checks;"
            f"print(*library_checks.run({wanted}, dict(os.environ), '/')[0].values())"
        )
        folder = f"$(echo {VENV}/lib/*/site-packages/nvidia/cudnn/lib)"
        return host.run(f'LD_LIBRARY_PATH={folder} python3 -Bc "{code}"').strip()

    host.root("mount -t tmpfs lab /usr/lib/wsl/lib")
    try:
        assert detail(gpu=False) == "cuDNN not-run it loads only beside a driver"
        assert detail(gpu=True).startswith("cuDNN failed")
    finally:
        host.root("umount /usr/lib/wsl/lib")


def test_doctor_imports_a_real_torch_only_if_something_has_touched_it(host):
    site, words = f"{VENV}/lib/python3.11/site-packages", f"doctor --venv {VENV} --no-gpu-check"
    hook = (
        "import sys; sys.addaudithook(lambda e, a: e == 'import' and a[0] == 'torch._C' "
        "and open('/tmp/imported', 'w'))"
    )
    host.write(f"{site}/spy.pth", hook + "\n", "dev")
    for flag, status in (("", 1), (" --deep", 0)):
        wslcuda(host, words + flag)
        assert host.attempt("rm /tmp/imported").returncode == status
    for path in (
        "torch/nn/functional.py",
        "torch/lib/libshm.so",
        "typing_extensions.py",
        "PIL/Image.py",
    ):
        host.run(f"cd {site}; mv {path} ~/kept; echo 'broken(' > {path}")
        assert wslcuda(host, words, 1)["findings"], path
        host.run(f"mv ~/kept {site}/{path}")
