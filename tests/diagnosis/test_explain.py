"""Explain each kind of message, in other versions, paths and words than its reports had."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wslcuda
from tests.diagnosis import test_forms, test_structure
from wslcuda.diagnosis import explaining
from wslcuda.diagnosis.causes import CAUSES

NO_TORCH = "ERROR: Could not find a version that satisfies the requirement torch"
NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
NO_NVRTC = (
    "Could not load library libcudnn_cnn_infer.so.8. Error: libnvrtc.so: cannot open shared object "
    "file: No such file or directory"
)
SITE = "/opt/env/lib/python3.12/site-packages"
TEXTS = [
    (
        "wsl1",
        "modprobe: FATAL: Module nvidia not found in directory /lib/modules/4.4.0-22621-Microsoft",
    ),
    (
        "linux-driver-inside-wsl",
        "Under WSL2: cudaErrorNoDevice: no CUDA-capable device is detected",
    ),
    ("wsl-libcuda-so-not-found", "Error: libcuda.so: cannot open shared object file: No such file"),
    ("libnvrtc-so-not-found", NO_NVRTC),
    ("cufft-fails-on-ada", "RuntimeError: cuFFT error: CUFFT_INTERNAL_ERROR"),
    ("nccl-fails", "ncclUnhandledCudaError: Call to CUDA function failed. Cuda failure 999"),
    ("wsl-drive-full", "dpkg: error processing archive: failed to write (Input/output error)"),
    ("wsl-gpu-in-tcc-mode", "No GPU in WSL. Windows shows:  0  Tesla T4   TCC  | 00000000:3B:00.0"),
    ("wsl-windows-driver-bug", "$ nvidia-smi\nSegmentation fault (core dumped)"),
    (
        "clock-skew",
        "E: Release file for http://a/InRelease is not valid yet (invalid for another 2h)",
    ),
    ("wsl-nvidia-smi-not-on-path", "sudo: nvidia-smi: command not found"),
    (
        "wsl-ldconfig-symlink-warning",
        "/sbin/ldconfig.real: /usr/lib/wsl/lib/libnvoptix.so.1 is not a symbolic link",
    ),
    ("driver-library-mismatch", "NVRM: API mismatch: the client has the version 570.1, but"),
    ("blackwell-needs-open-driver", "RTX 5080, nvidia-smi: No devices were found"),
    ("secure-boot", "modprobe: ERROR: could not insert 'nvidia': Key was rejected by service"),
    (
        "kernel-headers-missing",
        "Error! Your kernel headers for kernel 6.8.0-45-generic cannot be found at",
    ),
    ("nouveau-holds-gpu", "ERROR: The Nouveau kernel driver is currently in use by your system."),
    ("fabric-manager-not-running", "cuInit failed: CUDA_ERROR_SYSTEM_NOT_READY"),
    ("driver-stuck-after-suspend", "failed call to cuInit: CUDA_ERROR_UNKNOWN: unknown error"),
    ("driver-too-old", "The NVIDIA driver on your\n   system is too old (found version 11040)."),
    ("cuda-visible-devices", "RuntimeError: CUDA error: invalid device ordinal"),
    ("nvidia-smi-hangs", "NVRM: Xid 79, GPU has fallen off the bus."),
    ("no-gpu", "ImportError: libcuda.so.1: cannot open shared object file"),
    ("apt-signed-by-conflict", "E: Conflicting values set for option Signed-By regarding source x"),
    ("apt-no-pubkey", "the public key is not available: NO_PUBKEY F60F4B3D7FA2AF80"),
    (
        "apt-source-stale",
        "W: Target Packages is configured multiple times in /etc/apt/sources.list.d/cuda.list:1",
    ),
    (
        "apt-libtinfo5-missing",
        " nsight-systems-2023.4.4 : Depends: libtinfo5 but it is not installable",
    ),
    ("apt-liburcu6-missing", "E: Package 'liburcu6' has no installation candidate"),
    ("dpkg-interrupted", "package is in a very bad inconsistent state; you should reinstall it"),
    (
        "cuda-metapackage-pulls-driver",
        " cuda : Depends: cuda-12-2 (>= 12.2.0) but it is not going to be installed",
    ),
    (
        "python-broken",
        "bash: /x/bin/pip: /x/bin/python3: bad interpreter: No such file or directory",
    ),
    (
        "python-32-bit",
        f"Python 3.11.4 [MSC v.1934 32 bit (Intel)]\n{NO_TORCH} (from versions: none)",
    ),
    ("x86-python-under-rosetta", f"{NO_TORCH}==2.5.1 (from versions: 2.1.2, 2.2.0, 2.2.1, 2.2.2)"),
    (
        "no-wheel-for-python",
        f"Python 3.12.3\n{NO_TORCH}==1.13.1 (from versions: 2.2.0, 2.3.0, 2.8.0)",
    ),
    ("glibc-too-old", f"{NO_TORCH}==2.8.0 (from versions: 2.5.0, 2.5.1, 2.6.0)"),
    (
        "glibc-too-old",
        f"libm.so.6: version `GLIBC_2.27' not found (required by {SITE}/torch/lib/x.so)",
    ),
    (
        "pep-668",
        "error: The interpreter at /usr is externally managed, and indicates the following",
    ),
    (
        "windows-msvc-runtime-missing",
        'OSError: [WinError 126] Das Modul fehlt. Error loading "D:\\e\\torch\\lib\\c10.dll"',
    ),
    (
        "no-such-cuda-build",
        f"Looking in indexes: https://m.example/whl/cu122\n{NO_TORCH} (from versions: none)",
    ),
    ("torch-index-not-named", f"{NO_TORCH}==2.0.1+cu118 (from versions: 2.0.0, 2.0.1, 2.1.0)"),
    (
        "expired-nightly",
        "Because there is no version of torch==2.6.0.dev20241112+cu121 and you require it",
    ),
    ("tmp-full", "Failed to extract torch-2.6.0.whl: No space left on device (os error 28)"),
    (
        "pip-out-of-memory",
        "Collecting torch\n  Downloading torch-2.1.0.whl (670.2 MB)\n 99%\nKilled",
    ),
    (
        "corporate-tls-proxy",
        "[SSL: CERTIFICATE_VERIFY_FAILED] self-signed certificate in certificate chain",
    ),
    (
        "slow-wheel-index",
        "Downloading torch-2.1.0%2Bcu121.whl (2200.6 MB)\n 0.1/2.2 GB 48.2 kB/s eta 12:10:03",
    ),
    (
        "dependency-replaced-torch",
        "Uninstalling torch-2.5.1+cu124:\n"
        "Installed torch-2.6.0\n"
        "Torch not compiled with CUDA enabled",
    ),
    ("cpu-only-wheel", "PyTorch version: 2.0.1+cpu\nIs CUDA available: False"),
    ("gpu-too-new-for-wheel", f"torch==1.13.1+cu117 on an H100\n{NO_KERNEL}"),
    ("gpu-too-old-for-wheel", f"GTX 1080 Ti, torch 2.9.0+cu128\n{NO_KERNEL}"),
    (
        "gpu-too-old-for-wheel",
        "Tesla K40c with CUDA capability sm_35 is not compatible with the current PyTorch "
        "installation. The current PyTorch install supports CUDA capabilities sm_37 sm_50 sm_60.",
    ),
    ("torch-missing", "ModuleNotFoundError: No module named 'torch'"),
    (
        "torchvision-mismatch",
        "\x1b[31mRuntimeError\x1b[0m: operator torchvision::roi_align does not exist",
    ),
    (
        "torchvision-mismatch",
        f"{SITE}/torchvision/_C.so: undefined symbol: _ZN2at4_ops5zeros4callE",
    ),
    (
        "torchaudio-mismatch",
        f"OSError: {SITE}/torchaudio/lib/libtorchaudio.so: undefined symbol: _ZN3c106detail",
    ),
    (
        "numpy2-with-old-torch",
        "A module that was compiled using NumPy 1.x cannot be run in\nNumPy 2.2.6",
    ),
    ("conda-mkl-too-new", "libtorch_cpu.so: undefined symbol: iJIT_IsProfilingActive"),
    ("mixed-nvidia-wheels", "libtorch_cuda.so: undefined symbol: ncclCommRegister"),
    ("extension-lacks-gpu-kernels", "RuntimeError: Not compiled with GPU support"),
    (
        "extension-abi-mismatch",
        f"{SITE}/mmcv/_ext.cpython-312.so: undefined symbol: _ZN2at6Tensor7is_cudaEv",
    ),
    (
        "extension-lacks-cuda-build",
        "Could not find the bitsandbytes CUDA binary at PosixPath('/x/libbitsandbytes_cuda126.so')",
    ),
    ("nvidia-wheel-missing", "OSError: libcublas.so.12: cannot open shared object file"),
    ("cpu-only-wheel", "torch.cuda.is_available() returns False"),
    ("tmp-full", "Could not install packages due to an OSError: [Errno 122] Disk quota exceeded"),
    ("stub-libcuda", "Error 34: CUDA driver is a stub library"),
    (
        "ld-library-path-shadows-bundled-libs",
        "libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1, version libnvJitLink.so.12",
    ),
    (
        "cuda-home-malformed",
        "FileNotFoundError: [Errno 2] No such file or directory: ':/usr/local/cuda-12.1/bin/nvcc'",
    ),
    (
        "distro-nvcc-shadows-toolkit",
        "ptxas fatal   : Value 'sm_20' is not defined for option 'gpu-name'",
    ),
    (
        "distro-nvcc-incompatible-with-gcc",
        "/usr/include/c++/11/bits/std_function.h:435:145: error: parameter packs not expanded",
    ),
    ("wrong-nvcc-on-path", "RuntimeError: mamba_ssm is only supported on CUDA 11.6 and above."),
    (
        "nvcc-torch-cuda-mismatch",
        "The detected CUDA version (11.8) mismatches the version that was used to compile\n"
        "PyTorch (12.4).",
    ),
    ("nvcc-too-old-for-gpu", "nvcc fatal   : Unsupported gpu architecture 'compute_120'"),
    (
        "gcc-too-new",
        "The current installed version of g++ (13.2.0) is greater than the maximum required "
        "version by CUDA 11.7",
    ),
    (
        "glibc-too-new",
        "/usr/include/x86_64-linux-gnu/bits/mathcalls.h(79): error: exception specification is "
        'incompatible with that of previous function "cospi"',
    ),
    ("nvcc-not-on-path", "OSError: CUDA_HOME environment variable is not set. Please set it"),
    ("missing-python-headers", "main.c:5:10: fatal error: 'Python.h' file not found"),
    (
        "missing-native-headers",
        "src/libImaging/Jpeg.h:10:10: fatal error: jpeglib.h: No such file or directory",
    ),
    ("build-out-of-memory", "c++: fatal error: Killed signal terminated program cc1plus"),
]
# These say nothing that another cause does not say too.
NEVER_FIRST = {"ld-library-path-hides-wsl-driver"}


def codes(text):
    return [finding.code for finding in wslcuda.explain(text, offline=True)]


@pytest.mark.parametrize(("code", "text"), TEXTS, ids=[code for code, _ in TEXTS])
def test_the_likeliest_cause_alone_and_in_a_long_log(code, text):
    assert codes(text)[0] == code
    noise = "Step 3/9: epoch 1, loss 0.31\r\n" * 200
    assert codes(noise + text + "\r\n" + noise)[0] == code


def test_every_cause_with_a_message_is_tested():
    having = {code for code, cause in CAUSES.items() if cause.patterns}
    assert {
        row[0] for row in [*TEXTS, *test_structure.TEXTS, *test_forms.TEXTS]
    } == having - NEVER_FIRST
    assert set(codes("WSL2: No CUDA GPUs are available")) >= NEVER_FIRST


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "ERROR: No matching distribution found for torch==2.7.0",
            {"no-wheel-for-python", "glibc-too-old", "no-such-cuda-build", "python-32-bit"},
        ),
        (NO_KERNEL, {"gpu-too-new-for-wheel", "gpu-too-old-for-wheel"}),
        ("Killed", {"build-out-of-memory", "pip-out-of-memory"}),
    ],
)
def test_a_message_with_several_causes_lists_them_with_the_way_to_tell(text, expected):
    found = wslcuda.explain(text)
    assert {finding.code for finding in found} == expected
    assert all("To tell: " in finding.evidence for finding in found)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I killed the process",
        "nginx: worker process 31 exited on Segmentation fault",
        "ERROR: No matching distribution found for flask==9",
        "ERROR: No matching distribution found for torchmetrics==9",
        "Distribution `onnx==1.2` doesn't have a source distribution or wheel for the current "
        "platform",
        "postgres: could not write to file: No space left on device",
        "NO_PUBKEY 7EA0A9C3F273FCD8 for https://download.docker.com",
        "RuntimeError: mat1 and mat2 shapes cannot be multiplied, in torch 2.6.0+cu124 on cuda:0",
    ],
)
def test_it_does_not_know_unrelated_text(text):
    assert codes(text) == []


def test_a_notice_on_the_way_ranks_below_the_failure():
    log = "ldconfig: /usr/lib/wsl/lib/libcuda.so.1 is not a symbolic link\n" + NO_KERNEL
    assert codes(log)[-1] == "wsl-ldconfig-symlink-warning"


def test_a_very_long_word_hides_no_message():
    # A pattern that backtracks over it would take hours.
    assert codes("/a:" * 500_000 + " No module named 'torch'") == ["torch-missing"]


def test_an_oversized_log_is_refused():
    with pytest.raises(wslcuda.UsageError, match="longer than 8 MiB"):
        wslcuda.explain("x" * (explaining.MOST_CHARACTERS + 1))


@given(
    st.lists(st.sampled_from([text for _, text in TEXTS]) | st.text(max_size=9), max_size=3),
    st.integers(0, 60),
)
def test_any_scraps_are_explained_without_repeating_a_password(scraps, start):
    text = "https://me:hunter2@host/ " + " ".join(scraps)[start:]
    assert "hunter2" not in str(wslcuda.explain(text, offline=True))


def test_each_reports_own_message_has_its_cause_among_the_first(shared):
    reports = json.loads((shared / "facts/failures.json").read_text())
    ranked = {
        report["id"]: (report["cause"], codes(report["error"]))
        for report in reports
        if report["error"]
    }
    assert {name: found for name, (cause, found) in ranked.items() if cause not in found[:3]} == {}


def test_libcuda_is_not_blamed_for_another_missing_library():
    assert codes("On WSL2: " + NO_NVRTC) == ["libnvrtc-so-not-found"]


@pytest.mark.parametrize("other", ["torch 2.4.0+cu121", "on an RTX 3090"])
def test_cuffts_known_limit_is_not_blamed_for_another_stack(other):
    assert codes(f"{other}: cuFFT error: CUFFT_INTERNAL_ERROR") == []
