"""Explain by who failed, what it wanted and which Python ran, however the log was pasted."""

import csv
import textwrap

import pytest

import wslcuda
from wslcuda.diagnosis import explaining

SITE = "/srv/app/.venv/lib/python3.12/site-packages"
CUDA, CUDNN = "neighbour-needs-other-cuda", "neighbour-needs-other-cudnn"


def frame(path, site=SITE):
    return f'  File "{site}/{path}", line 7, in run\n'


# These retell public reports, with other paths and versions.
TEXTS = [
    (CUDA, "RuntimeError: Library libcublas.so.12 is not found or cannot be loaded"),
    (
        CUDA,
        frame("faster_whisper/transcribe.py")
        + "RuntimeError: Library cublas64_12.dll is not found or cannot be loaded",
    ),
    (
        CUDA,
        '[E:onnxruntime:Default] FAIL : LoadLibrary failed with error 126 "" when trying to load '
        r'"E:\ui\python_embeded\Lib\site-packages\onnxruntime\capi\onnxruntime_providers_cuda.dll"',
    ),
    (CUDA, "Failed to create CUDAExecutionProvider. Require cuDNN 9.* and CUDA 12.*."),
    (
        CUDA,
        "I tensorflow/dso_loader.cc:49] Successfully opened dynamic library libcudnn.so.8\n"
        "W tensorflow/dso_loader.cc:60] Could not load dynamic library 'libcusolver.so.11'",
    ),
    (CUDA, "W tensorflow/gpu_device.cc:2251] Cannot dlopen some GPU libraries."),
    (CUDA, frame("jax_plugins/xla_cuda12/__init__.py") + "RuntimeError: Unable to load cuSPARSE."),
    (CUDA, "RuntimeError: CuPy failed to load libnvrtc.so.12: OSError: no such file"),
    (CUDA, frame("bitsandbytes/cextension.py") + "CUDA Setup failed despite GPU being available."),
    (
        CUDA,
        f"Failed to load shared library '{SITE}/llama_cpp/lib/libllama.so': libcudart.so.12: "
        "cannot open shared object file",
    ),
    (CUDNN, "Unable to load any of {libcudnn_ops.so.9.1.0, libcudnn_ops.so.9, libcudnn_ops.so}"),
    (CUDNN, "Could not locate cudnn_ops_infer64_8.dll. Please make sure it is in your path!"),
    (
        CUDNN,
        frame("whisperx/asr.py")
        + frame("torch/utils/_contextlib.py")
        + "libcudnn_ops_infer.so.8: cannot open shared object file",
    ),
    (
        CUDNN,
        "E tensorflow/cuda_dnn.cc:454] Loaded runtime CuDNN library: 9.1.0 but source was "
        "compiled with: 9.3.0.",
    ),
    (
        "nvidia-wheel-missing",
        frame("faster_whisper/vad.py")
        + frame("torch/__init__.py")
        + "ImportError: libcudnn.so.9: cannot open shared object file: No such file or directory",
    ),
    (
        "neighbour-built-for-cpu",
        "An NVIDIA GPU may be present, but a CUDA-enabled jaxlib is not installed.",
    ),
    ("neighbour-built-for-cpu", "warning: not compiled with GPU offload support"),
    (
        "container-toolkit-missing",
        'could not select device driver "nvidia" with capabilities: [[gpu]]',
    ),
    ("container-toolkit-missing", "docker: unknown or invalid runtime name: nvidia."),
    ("container-toolkit-missing", "Error: unresolvable CDI devices nvidia.com/gpu=all"),
    ("container-toolkit-too-old", "cuInit(0) failed: CUDA_ERROR_NOT_FOUND: named symbol not found"),
    ("image-holds-driver-libs", "merged/usr/lib64/libnvidia-ml.so.1: file exists: unknown"),
    ("container-lost-gpu", "In the pod, after an hour: Failed to initialize NVML: Unknown Error"),
    (
        "container-started-without-gpu",
        "$ docker run -it app\nFound no NVIDIA driver on your system",
    ),
    (
        "container-host-lacks-driver",
        "nvidia-container-cli: initialization error: driver rpc error: failed to process request",
    ),
    ("container-shm-too-small", "Bus error. This might be caused by insufficient shared memory"),
    (
        "build-isolation-hides-torch",
        "Failed to build `flash-attn==2.8.3`\nThe build backend returned an error\n"
        "ModuleNotFoundError: No module named 'torch'",
    ),
    ("linker-cannot-find-libcuda", "ld.lld: error: unable to find library -lcuda"),
    ("msvc-too-new", "error STL1002: Unexpected compiler version, expected CUDA 12.4 or newer."),
    ("msvc-missing", "nvcc fatal : Cannot find compiler 'cl.exe' in PATH"),
    (
        "extension-lacks-gpu-kernels",
        frame("flash_attn/flash_attn_interface.py") + "CUDA error: no kernel image is available",
    ),
    ("extension-lacks-gpu-kernels", "nms_impl: implementation for device cuda:0 not found."),
    (
        "environment-not-active",
        "CondaError: Run 'conda init' before 'conda activate'\nNo module named 'torch'",
    ),
    ("wsl-too-old", "4.19.128-microsoft-standard\nno CUDA-capable device is detected"),
    ("wsl-out-of-memory", "On WSL2:\nLoading checkpoint shards: 50%\nKilled"),
    ("wsl-pinned-memory-limit", "WSL2: failed to allocate 4096 MB of pinned memory: out of memory"),
    ("gpu-out-of-memory", "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"),
]
HEALTHY = [
    "I tensorflow/dso_loader.cc:49] Successfully opened dynamic library libcudnn.so.8",
    "Successfully installed onnxruntime-gpu-1.26.0 nvidia-cudnn-cu12-9.1.0.70 torch-2.8.0",
    "$ docker run --gpus all app\nLinux 5.4.72-microsoft-standard-WSL2\ncuda available: True",
    "libcublas.so.12 => /usr/lib/libcublas.so.12\nconfig.json not found, using the defaults",
    "DataLoader(pin_memory=True)\nmax memory allocated: 3 GiB\nNCCL version 2.14.3",
]


def list_pastes(text):
    lines = text.splitlines()
    yield "\r\n".join(f"\x1b[0;31m{line}\x1b[0m" for line in lines)
    for width in (40, 60, 72, 80):
        cut = [line[at : at + width] for line in lines for at in range(0, len(line), width)]
        wrapped = [part for line in lines for part in textwrap.wrap(line, width)]
        for prefix in ("", "app-1  | ", "#12 3.456 ", "[rank0]: ", "2026-01-02T03:04:05.6Z ", "> "):
            yield from ("\n".join(prefix + line for line in each) for each in (cut, wrapped))


def find_first(text):
    return next((finding.code for finding in wslcuda.explain(text)), None)


@pytest.mark.parametrize(("code", "text"), TEXTS)
def test_a_cause_is_first_however_it_is_pasted(code, text):
    assert find_first(text) == code
    assert [paste for paste in list_pastes(text) if find_first(paste) != code] == []


def test_each_reported_log_has_its_cause_however_it_is_pasted(shared):
    folder = shared / "faults/inputs/explain"
    for row in csv.DictReader((folder / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t"):
        pastes = list_pastes((folder / row["file"]).read_text())
        assert set(map(find_first, pastes)) == {row["expected first"].partition(",")[0]}


@pytest.mark.parametrize("text", HEALTHY)
def test_a_healthy_log_has_no_cause(text):
    assert set(map(find_first, list_pastes(text))) == {None}


@pytest.mark.parametrize("text", [text for code, text in TEXTS if "neighbour" in code])
def test_a_neighbours_fault_never_costs_torch(text):
    fixes = "\n".join(finding.fix for finding in wslcuda.explain(text))
    assert "uninstall torch" not in fixes
    assert "--torch any" not in fixes


@pytest.mark.parametrize(
    ("site", "expected"),
    [
        (
            r"D:\ui\python_embeded\Lib\site-packages",
            r"D:\ui\python_embeded\python.exe -m pip install",
        ),
        (r"C:\My Apps\venv\lib\site-packages", r"& 'C:\My Apps\venv\Scripts\python.exe' -m pip"),
        ("/opt/conda/envs/a/lib/python3.11/site-packages", "/opt/conda/envs/a/bin/python -m pip"),
        ("/usr/local/lib/python3.11/dist-packages", "python3.11 -m pip"),
        ("/home/a/$(my) env/lib/python3.11/site-packages", "--venv '/home/a/$(my) env' --torch"),
    ],
)
def test_the_fix_is_for_the_python_that_ran(site, expected):
    slash = "\\" if "\\" in site else "/"
    text = f'File "{site}{slash}torch{slash}cuda{slash}__init__.py"\nTorch not compiled with CUDA'
    assert expected in wslcuda.explain(text)[0].fix


def test_the_fix_names_the_package_that_failed_to_build():
    [text] = [text for code, text in TEXTS if code == "build-isolation-hides-torch"]
    assert "pip install --no-build-isolation flash-attn\n" in wslcuda.explain(text)[0].fix


def test_an_unknown_failure_still_tells_who_and_where():
    text = frame("torch/nn/modules/module.py") + frame("nerfacc/grid.py") + "KeyError: 'x'"
    assert wslcuda.explain(text) == []
    recognized = explaining.explain(text).recognized
    assert (recognized.package, recognized.python) == ("nerfacc", "/srv/app/.venv/bin/python")
