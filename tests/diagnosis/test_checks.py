"""Each check has a machine on which it speaks, and a near miss on which it is silent."""

import json
import subprocess
from dataclasses import replace

import pytest
from wslcuda.target.nvidia import repository

from scripts import troubleshooting
from tests import evidence
from tests.diagnosis.cases import SET, SITE, VENV, case, codes, findings, nvcc
from wslcuda.diagnosis.causes import CAUSES

URL = f"{repository.DEFAULT_MIRROR}/wsl-ubuntu/x86_64/"
LISTS = "/etc/apt/sources.list.d/"
SIGNED = f"deb [signed-by={repository.KEYRING}] {URL} /\n"
KEYS = {repository.KEYRING: [repository.SHA1_KEY]}
NO_TORCH = dict.fromkeys(SET)
DOWN = {"query": "NVIDIA-SMI has failed", "status": 9}
CUDNN = {"libcudnn_cnn_infer.so.8": f"{SITE}/nvidia/cudnn/lib/libcudnn_cnn_infer.so.8"}
DAY = 86400


def torch(version, cuda, **more):
    alone = {"torch": version, "torchvision": None, "torchaudio": None}
    return {"wheels": alone, "python": {"built_for": {"torch": cuda}}, "nvcc": None} | more


def early_cu118(**libraries):
    nvrtc = {"libnvrtc.so.11.2": f"{SITE}/nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2"}
    found = torch("2.0.1+cu118", "11.8", host={"toolkits": []}, nvcc_on_path=None)
    found["python"]["libraries"] = CUDNN | nvrtc | libraries
    return found


def failing(name, said):
    return {"python": {"import_errors": {name: said}}}


def scatter(*kernels, ptx=(), mismatch=None):
    report = {"version": "2.1.2", "is_ours": False, "needs_kernels": True, "links_torch": True}
    report |= {"mismatch": mismatch, "kernels": list(kernels), "ptx": list(ptx)}
    return {"addons": {"torch-scatter": report}}


def beside(name, version, *needed, **facts):
    neighbour = {"version": version, "needed": list(needed), "lacks_links": False}
    return {"neighbours": {name: neighbour}} | facts


def on_drive(free):
    return {"windows": {"drive": {"letter": "D:", "free_bytes": free << 30, "is_guess": False}}}


def memory(gigabytes, of, asked=0):
    sizes = {"vm_memory_bytes": gigabytes, "memory_bytes": of, "config_memory_bytes": asked}
    return {"windows": {name: size << 30 for name, size in sizes.items()}}


def sources(*texts, keyrings=KEYS):
    names = ("cuda-wsl-ubuntu-x86_64.list", "old.list")
    files = {LISTS + name: text for name, text in zip(names, texts, strict=False)}
    return {"host": {"sources": files, "keyrings": keyrings}}


def box(module="nvidia-dkms-570", pci="0x2206", **facts):
    """Bare metal, with a driver that is installed and does not run."""
    host = {"wsl": None, "packages": [module], "pci_ids": [pci]}
    return {"host": host, "smi": DOWN, "cu_init": 100} | facts


def on_path(folder, *names):
    return {"variables": {"LD_LIBRARY_PATH": folder}, "library_folders": {folder: list(names)}}


def needing(library, *more):
    return {"host": {"packages": [("libcufile-11-6", "libcufile", [library]), *more]}}


def pulling(*more):
    runtime = ("cuda-runtime-12-4", "cuda", ["cuda-drivers"])
    return {"host": {"wsl": None, "packages": [runtime, "cuda-drivers", *more]}}


def bitsandbytes(*builds):
    return {"python": {"libraries": {f"libbitsandbytes_cuda{build}.so": "/" for build in builds}}}


DISTROS = {"nvcc": nvcc("11.5", 10, "/usr/bin/nvcc"), "host": {"packages": ["nvidia-cuda-toolkit"]}}
PINNED = {"host": {"environments": [evidence.environment(path=VENV, pinned=True, **SET)]}}
# Each code's machine, and its near miss.
MACHINES = {
    "glibc-too-new": (
        {"system": {"glibc": "2.41"}},
        {"system": {"glibc": "2.41"}, "nvcc": nvcc() | {"has_own_sysroot": True}},
    ),
    "wsl1": ({"host": {"wsl": 1}, "smi": DOWN, "cu_init": None}, {"host": {"wsl": 2}}),
    "linux-driver-inside-wsl": (
        {"host": {"packages": ["libcuda1"]}},
        {"host": {"packages": ["libnvidia-container1", "cuda-driver-dev-11-7"]}},
    ),
    "ld-library-path-hides-wsl-driver": (
        on_path("/usr/lib/x86_64-linux-gnu", "libcuda.so.1"),
        on_path("/usr/lib/wsl/lib", "libcuda.so.1"),
    ),
    "wsl-libcuda-so-not-found": (
        {"python": {"libraries": CUDNN}, "wsl_libcuda": "link", "loads_libcuda_so": False},
        {
            "python": {"libraries": CUDNN | {"libcuda.so": "/"}},
            "wsl_libcuda": "link",
            "loads_libcuda_so": False,
        },
    ),
    "libnvrtc-so-not-found": (
        early_cu118(),
        early_cu118(**{"libnvrtc.so": f"{SITE}/nvidia/cudnn/lib/libnvrtc.so"}),
    ),
    "cufft-fails-on-ada": (
        {"host": {"gpus": ["4070"], "toolkits": ["11.8"]}, "nvcc": nvcc("11.8")},
        {"host": {"gpus": ["3080"], "toolkits": ["11.8"]}, "nvcc": nvcc("11.8")},
    ),
    "wsl-gpu-in-tcc-mode": (
        {"smi": DOWN, "cu_init": 100, "driver_models": ["TCC", "WDDM"]},
        {"smi": DOWN, "driver_models": ["WDDM", "WDDM"]},
    ),
    "wsl-windows-driver-bug": (
        {"smi": {"query": "", "status": -11}, "cu_init": None},
        {"smi": DOWN},
    ),
    "clock-skew": ({"now": DAY, "newest_stamp": 2 * DAY}, {"now": DAY, "newest_stamp": DAY + 60}),
    "wsl-nvidia-smi-not-on-path": (
        {"smi": {"path": "/usr/lib/wsl/lib/nvidia-smi"}, "has_smi_on_path": False},
        {"smi": {"path": "/usr/lib/wsl/lib/nvidia-smi"}},
    ),
    "wsl-ldconfig-symlink-warning": ({"wsl_libcuda": "copy"}, {"wsl_libcuda": "link"}),
    "driver-library-mismatch": (
        box(smi={"query": "Failed to initialize NVML: Driver/library version mismatch"}),
        box(),
    ),
    "reboot-due": (box(driver={"awaits_reboot": True}), box()),
    "blackwell-needs-open-driver": (box(pci="0x2b85"), box("nvidia-dkms-570-open", "0x2b85")),
    "secure-boot": (
        box(rejects_own_modules=True),
        box(rejects_own_modules=True, modules=["nvidia"]),
    ),
    "kernel-headers-missing": (
        box(has_kernel_headers=False),
        box(has_kernel_headers=False, smi={}, cu_init=0),
    ),
    "nouveau-holds-gpu": (box(modules=["nova_core"]), box(modules=["nouveau", "nvidia"], smi={})),
    "fabric-manager-not-running": (
        box(smi={}, cu_init=802, driver={"has_nvswitch": True}),
        box(smi={}, cu_init=0, driver={"has_nvswitch": True}),
    ),
    "driver-stuck-after-suspend": (box(smi={}, cu_init=999), box(cu_init=999)),
    "driver-too-old": (
        torch("2.6.0+cu124", "12.4", host={"driver": "516.94"}),
        torch("2.6.0+cu124", "12.4", host={"driver": "531.14"}),
    ),
    "cuda-visible-devices": (
        {"variables": {"CUDA_VISIBLE_DEVICES": "1"}},
        {"variables": {"CUDA_VISIBLE_DEVICES": "0,1"}},
    ),
    "nvidia-smi-hangs": (
        {"smi": {"query": "nvidia-smi gave no answer in 20 s", "status": 124}},
        {"smi": DOWN},
    ),
    "no-gpu": ({"smi": DOWN, "cu_init": 100}, {"smi": DOWN, "cu_init": 0}),
    "apt-signed-by-conflict": (sources(SIGNED, f"deb {URL} /\n"), sources(SIGNED, SIGNED)),
    "apt-no-pubkey": (
        sources(SIGNED, keyrings={repository.KEYRING: list(repository.RETIRED_KEYS)}),
        sources(SIGNED),
    ),
    "apt-source-stale": (sources(SIGNED, SIGNED), sources(SIGNED, "# " + SIGNED)),
    "apt-libtinfo5-missing": (needing("libtinfo5"), needing("libtinfo5", "libtinfo5")),
    "apt-liburcu6-missing": (needing("liburcu6"), needing("liburcu6", "liburcu6")),
    "dpkg-interrupted": (
        {"dpkg": {"interrupted": True}},
        {"dpkg": {"interrupted": True, "locked_by": "apt (process 7)"}},
    ),
    "cuda-metapackage-pulls-driver": (pulling("cuda"), pulling()),
    "python-broken": (
        {"python": {"doing": "starting", "version": None, "packages": {}, "status": 127}},
        {"python": {"said": "a warning"}},
    ),
    "python-32-bit": ({"python": {"bits": 32}, "wheels": NO_TORCH}, {"wheels": NO_TORCH}),
    "x86-python-under-rosetta": (
        {"python": {"os": "macos", "is_emulated": True}},
        {"python": {"os": "macos"}},
    ),
    "no-wheel-for-python": (
        {"python": {"version": "3.30"}, "wheels": NO_TORCH},
        {"python": {"version": "3.12"}, "wheels": NO_TORCH},
    ),
    "glibc-too-old": (
        {"system": {"glibc": "2.27"}, "wheels": NO_TORCH},
        {"system": {"glibc": "2.27"}},
    ),
    "pep-668": (
        {"python": {"is_managed": True}, "wheels": NO_TORCH},
        {"python": {"is_managed": True}},
    ),
    "windows-msvc-runtime-missing": (
        failing("torch", "OSError: [WinError 126] fbgemm.dll"),
        failing("torch", "OSError: [WinError 1455] paging file"),
    ),
    "no-such-cuda-build": (
        {"index_variants": ["cu131"], "wheels": NO_TORCH},
        {"index_variants": ["cu130"], "wheels": NO_TORCH},
    ),
    "expired-nightly": (
        torch("2.1.0.dev19700102+cu117", "11.7", now=70 * DAY),
        torch("2.1.0.dev19700102+cu117", "11.7", now=50 * DAY),
    ),
    "tmp-full": (
        {"temporary_free_bytes": 10**9, "wheels": NO_TORCH},
        {"temporary_free_bytes": 10**9},
    ),
    "pip-out-of-memory": ({"memory_bytes": 10**9, "wheels": NO_TORCH}, {"memory_bytes": 10**9}),
    "dependency-replaced-torch": (PINNED | torch("2.3.0+cpu", None), PINNED),
    "cpu-only-wheel": (torch("2.0.1+cpu", None), torch("2.0.1+cpu", None, host={"gpus": []})),
    "gpu-too-new-for-wheel": ({"host": {"gpus": ["5090"]}}, {"host": {"gpus": ["4070"]}}),
    "gpu-too-old-for-wheel": (
        torch("2.8.0+cu128", "12.8", host={"gpus": ["1060"]}),
        torch("2.8.0+cu126", "12.6", host={"gpus": ["1060"]}),
    ),
    "torch-missing": ({"wheels": NO_TORCH}, {"wheels": {"torchaudio": None}}),
    "torch-import-fails": (
        {"python": {"doing": "import torch", "status": -4}},
        {"python": {"doing": "import torchaudio", "status": -4}},
    ),
    "cuda-unavailable": (
        {"python": {"cuda_error": "new"}},
        {"python": {"cuda_error": "new"}, "settings": {"no_gpu_check": True}},
    ),
    "torchvision-mismatch": (
        {"wheels": {"torchvision": "0.15.2+cpu"}},
        {"wheels": {"torchvision": "0.15.2"}},
    ),
    "torchaudio-mismatch": (
        {"python": {"needs_torch": {"torchaudio": "==2.1.0"}}},
        {"python": {"needs_torch": {"torchaudio": "==2.0.1+cu117"}}},
    ),
    "numpy2-with-old-torch": (
        {"wheels": {"numpy": "2.0.0"}},
        {"wheels": {"numpy": "2.0.0", "torch": "2.3.0+cu118"}},
    ),
    "conda-mkl-too-new": (
        failing("torch", "undefined symbol: iJIT_NotifyEvent"),
        {"python": {"conda": {"mkl": "2025.0"}}},
    ),
    "mixed-nvidia-wheels": (
        {"wheels": {"nvidia-nccl-cu11": "2.14", "nvidia-nccl-cu12": "2.27"}},
        {"wheels": {"nvidia-cublas-cu11": "11.1", "nvidia-cublas-cu12": "12.1"}},
    ),
    "nvidia-wheel-missing": (
        failing("torch", "ImportError: libcudnn.so.8: cannot open shared object file"),
        failing("torch", "ImportError: libgomp.so.1: cannot open shared object file"),
    ),
    "extension-abi-mismatch": (
        failing("flash-attn", "undefined symbol: _ZN3c105Error"),
        failing("flash-attn", "No module named 'einops'"),
    ),
    "extension-lacks-gpu-kernels": (scatter(), scatter("7.0", "8.0", "8.6")),
    "neighbour-needs-other-cuda": (
        beside("onnxruntime-gpu", "1.26.0", "libcublas.so.12"),
        beside(
            "onnxruntime-gpu", "1.26.0", "libcublas.so.12", system_libraries=["libcublas.so.12"]
        ),
    ),
    "neighbour-needs-other-cudnn": (
        beside("ctranslate2", "4.4.0", system_libraries=["libcublas.so.12", "libcudnn.so.9"]),
        beside("ctranslate2", "4.5.0", system_libraries=["libcublas.so.12", "libcudnn.so.9"]),
    ),
    "wsl-too-old": (
        {"system": {"kernel": "5.4.72-microsoft-standard-WSL2"}, "smi": DOWN},
        {"system": {"kernel": "5.4.72-microsoft-standard-WSL2"}},
    ),
    "wsl-gpu-turned-off": (
        {"windows": {"gpu_off_in": "/etc/wsl.conf"}, "smi": DOWN},
        {"windows": {"gpu_off_in": "/etc/wsl.conf"}},
    ),
    "wsl-drive-full": (on_drive(free=2), on_drive(free=60)),
    "wslconfig-not-in-effect": (memory(16, of=32, asked=24), memory(31, of=32, asked=48)),
    "wsl-out-of-memory": (memory(8, of=16), memory(8, of=16, asked=8)),
    "environment-on-windows-drive": ({"windows": {"on_drives": [VENV]}}, {}),
    "windows-tools-on-path": (
        {"windows": {"on_drives": ["/mnt/c/msys64/bin/cmake"]}},
        {"windows": {"on_drives": [VENV + "/bin/ninja"]}},
    ),
    "next-boot-lacks-driver": ({"kernel_without_driver": "6.8.0-60-generic"}, {}),
    "extension-lacks-cuda-build": (bitsandbytes(118, 121), bitsandbytes(117, 121)),
    "stub-libcuda": (
        on_path("/cuda/lib64/stubs", "libcuda.so", "libcuda.so.1"),
        on_path("/cuda/lib64", "libcudart.so"),
    ),
    "ld-library-path-shadows-bundled-libs": (
        on_path("/opt/cudnn", *CUDNN) | {"python": {"libraries": CUDNN}},
        on_path("/cuda/lib64", "libcublas.so.11")
        | {"python": {"libraries": {"libcublas.so.11": SITE}}},
    ),
    "cuda-home-malformed": (
        {"variables": {"CUDA_HOME": ":/usr/local/cuda"}, "nvcc": None},
        {"variables": {"CUDA_HOME": "/usr/local/cuda"}},
    ),
    "distro-nvcc-shadows-toolkit": (DISTROS, {"host": DISTROS["host"]}),
    "distro-nvcc-incompatible-with-gcc": ({"nvcc": nvcc("11.5", 11)}, {"nvcc": nvcc("11.5", 10)}),
    "wrong-nvcc-on-path": ({"nvcc": nvcc("12.1")}, {"nvcc": nvcc("11.8")}),
    "nvcc-torch-cuda-mismatch": (
        {"nvcc": nvcc("12.1"), "host": {"toolkits": ["12.1"]}},
        {"nvcc": nvcc("11.8"), "host": {"toolkits": ["11.8"]}},
    ),
    "nvcc-too-old-for-gpu": (
        {"nvcc": nvcc("11.0", 9), "host": {"gpus": ["4070"]}},
        {"host": {"gpus": ["4070"]}, "variables": {"TORCH_CUDA_ARCH_LIST": "8.6"}},
    ),
    "gcc-too-new": ({"nvcc": nvcc(gcc=12)}, {"nvcc": nvcc("12.1", 12)}),
    "nvcc-not-on-path": ({"nvcc_on_path": None}, {"nvcc_on_path": None, "host": {"toolkits": []}}),
    "missing-python-headers": (
        {"python": {"has_headers": False}, "wheels": {"triton": "2.0"}},
        {"wheels": {"triton": "2.0"}},
    ),
    "missing-native-headers": (
        {"missing_headers": ["jpeg"], "wheels": {"pillow": None}},
        {"missing_headers": ["jpeg"]},
    ),
    "run-in-progress": ({"is_busy": True}, {}),
    "not-set-up": (
        {"wheels": NO_TORCH, "python": {"kind": "system", "is_managed": True}},
        {"wheels": NO_TORCH},
    ),
    "environment-moved": (
        {"host": {"environments": [evidence.environment(path=VENV) | {"moved_from": "/old"}]}},
        {"host": {"environments": [evidence.environment(path=VENV)]}},
    ),
    "build-out-of-memory": (
        {"processors": 16, "memory_bytes": 8 * 10**9},
        {"processors": 16, "memory_bytes": 8 * 10**9, "variables": {"MAX_JOBS": "4"}},
    ),
}


def test_a_healthy_machine_has_no_finding():
    assert codes() == codes(host={"wsl": None}, modules=["nvidia"]) == []


def test_every_check_is_tested():
    assert set(MACHINES) == {code for code, cause in CAUSES.items() if cause.check}


@pytest.mark.parametrize("code", MACHINES)
def test_it_is_named_first_with_a_fix_that_a_shell_can_read(code):
    first = findings(**MACHINES[code][0])[0]
    assert (first.code, bool(first.evidence)) == (code, True)
    subprocess.run(["sh", "-n"], input=first.fix, text=True, check=True)


@pytest.mark.parametrize("code", MACHINES)
def test_it_is_silent_on_a_near_miss(code):
    assert code not in codes(**MACHINES[code][1])


def test_symptoms_are_folded_under_their_root_and_lend_it_their_gravity():
    [root] = findings(**MACHINES["dependency-replaced-torch"][0])
    assert [symptom.code for symptom in root.symptoms] == ["cpu-only-wheel"]
    assert root.fix == f"wslcuda up --cuda 11.7 --torch 2.0.1 --venv {VENV} --no-system"
    [root] = findings(
        **box(rejects_own_modules=True, modules=["nouveau"], python={"cuda_error": "x"})
    )
    assert (root.code, len(root.symptoms)) == ("secure-boot", 3)


def test_no_cause_is_its_own_symptom():
    def reaches(code, path):
        assert code not in path
        for symptom in CAUSES[code].explains:
            reaches(symptom, [*path, code])

    for code in CAUSES:
        reaches(code, [])


def test_guide_004_gets_the_fix_for_its_kind_of_environment():
    def fix(kind="venv", **more):
        guide = torch("2.0.1+cpu", None, host={"toolkits": ["12.1"]}, **more)
        guide["python"] |= {"kind": kind}
        [finding] = findings(**guide | {"nvcc": nvcc("12.1")})
        assert (finding.code, finding.severity) == ("cpu-only-wheel", "error")
        return finding.fix

    assert fix() == f"wslcuda up --cuda 12.1 --torch any --venv {VENV} --no-system"
    assert fix(settings={"host": "gpu1"}).endswith("--no-system -H gpu1")
    for kind in ("conda", "standalone"):
        assert f"{VENV}/bin/python -m pip install torch==2.5.1+cu121 " in fix(kind)
    lines = fix(uv_project="/home/dev/paper")
    assert ('torch = { index = "pytorch-cu121" }' in lines, "wslcuda up" in lines) == (True, False)


def test_the_toolkit_follows_torch_to_another_major():
    fix = findings(host={"gpus": ["5090"]})[0].fix
    assert fix == f"wslcuda up --cuda 13.2 --torch any --venv {VENV} --no-build-deps"


def test_wheels_in_the_home_are_not_taken_for_a_toolkits_libraries():
    own = "/home/dev/.local/lib/python3.10/site-packages/nvidia/cublas/lib/libcublas.so.11"
    machine = on_path("/usr/local/cuda/lib64", "libcublas.so.11")
    python = {"prefix": "/usr", "libraries": {"libcublas.so.11": own}}
    assert codes(**machine, python=python | {"loaded": [own]}) == []
    theirs = {"loaded": ["/usr/local/cuda-11.7/targets/x86_64-linux/lib/libcublas.so.11.10.3.66"]}
    assert codes(**machine, python=python | theirs) == ["ld-library-path-shadows-bundled-libs"]


def test_missing_headers_do_not_bring_a_whole_toolkit():
    [finding] = findings(**MACHINES["missing-native-headers"][0])
    assert finding.fix.startswith("sudo apt-get install libjpeg-dev")


def test_headers_that_up_left_out_of_a_project_are_no_warning():
    there = {"environments": [evidence.environment(path=VENV, pinned=True, torch="2.0.1+cu117")]}
    alone = case(host=there, **MACHINES["missing-python-headers"][0])
    check = CAUSES["missing-python-headers"].check
    in_project = check(replace(alone, request=replace(alone.request, path="/paper")))
    assert (in_project.severity, in_project.fix) == ("info", "wslcuda up /paper")
    assert check(alone).severity is None


def test_a_fix_on_the_windows_side_says_so():
    for code in ("wsl1", "wsl-gpu-in-tcc-mode", "wsl-windows-driver-bug", "no-gpu"):
        assert "In Windows, not in WSL" in findings(**MACHINES[code][0])[0].fix


def test_the_page_is_current():
    assert troubleshooting.PAGE.read_text() == troubleshooting.render_page(), (
        "run scripts/troubleshooting.py"
    )


def test_every_reported_cause_is_known(shared):
    reports = json.loads((shared / "facts/failures.json").read_text())
    assert {report["cause"] for report in reports} <= set(CAUSES)


def test_an_environment_that_has_its_toolkit_only_needs_activating():
    conda = {"kind": "conda", "conda": {"cuda-nvcc": "11.7"}}
    for nvccs in ({"nvcc_on_path": None}, {"nvcc": nvcc("12.4"), "nvcc_on_path": nvcc("12.4")}):
        assert (
            findings(python=conda, is_activated=False, **nvccs)[0].fix == f"conda activate {VENV}"
        )
    tied = evidence.environment(path=VENV, pinned=True, **SET) | {"toolkit": "/usr/local/cuda-11.7"}
    [found] = findings(host={"environments": [tied]}, is_activated=False, nvcc_on_path=None)
    assert found.fix == f"source {VENV}/bin/activate"
    [found] = findings(host={"environments": [tied | {"toolkit": None}]}, nvcc_on_path=None)
    assert found.fix == f"wslcuda up --cuda 11.7 --venv {VENV} --no-system"


def test_an_addon_for_other_gpus_is_found_unless_the_driver_can_compile_it():
    assert codes(**scatter("7.5", "9.0")) == ["extension-lacks-gpu-kernels"]
    assert codes(**scatter("7.5", ptx=["7.5"])) == []


def test_an_addon_for_another_torch_is_found_without_an_import():
    (finding,) = findings(**scatter("8.6", mismatch="_scatter_cuda.so links CUDA 11"))
    assert finding.code == "extension-abi-mismatch"
    assert finding.fix.endswith(f"--venv {VENV} --with torch-scatter")
