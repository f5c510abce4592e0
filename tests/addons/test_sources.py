"""What is read from a source folder, and how many compilers it may have."""

import pytest
from wslcuda.target.addons import builder, folders, jobs, source_tree, wheel_store


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / "ext" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "ext" / name).write_bytes(text.encode())
        return str(tmp_path / "ext")

    return write


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "import os, torch"},
        {"setup.py": "\ufefffrom torch.utils import cpp_extension\r\n"},
        {"setup.py": "try:\n    import torch as t\nexcept ImportError: pass"},
        {"setup.py": "from tools.build import go", "tools/build.py": "import torch"},
        {"pyproject.toml": '[build-system]\r\nrequires = [\r\n "a[b]", # c\r\n "Torch>=2"]'},
        {"CMakeLists.txt": "find_package(Torch REQUIRED)"},
    ],
)
def test_a_build_that_needs_torch_is_an_addon(write, files):
    assert source_tree.read(write(files)).is_addon


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "setup(install_requires=['torch'])\n# import torch"},
        {"setup.py": "import torchaudio_tools", "model.py": "import torch"},
        {"pyproject.toml": '[build-system]\nrequires = ["a"]\n[project]\ndependencies = ["torch"]'},
    ],
)
def test_one_that_only_runs_with_torch_is_none(write, files):
    assert not source_tree.read(write(files)).is_addon


@pytest.mark.parametrize(
    ("edited", "changes_wheel", "changes_editable"),
    [
        ("csrc/kernel.cu", True, True),
        ("setup.py", True, True),
        ("ext/ops.py", True, False),
        ("ext/table.json", True, False),
        ("README.md", False, False),
        ("build/temp/kernel.cpp", False, False),
        ("data/prepare.py", False, False),
        (".git/hook.py", False, False),
        ("ext/_C.so", False, False),
    ],
)
def test_only_an_edit_of_the_source_is_drift(write, edited, changes_wheel, changes_editable):
    folder = write({"setup.py": "import torch", "ext/__init__.py": ""})
    before = [folders.hash_sources(folder, is_editable) for is_editable in (False, True)]
    write({edited: "new"})
    changes = [folders.hash_sources(folder, bool(n)) != old for n, old in enumerate(before)]
    assert changes == [changes_wheel, changes_editable]


@pytest.mark.parametrize(
    ("name", "gigabytes", "own", "expected"),
    [
        ("flash-attn", 30, None, 6),
        ("flash-attn", 4, None, 1),
        ("flash-attn", 4, 6, 6),
        ("mine", 30, None, 10),
        ("mine", 500, None, 16),
    ],
)
def test_the_jobs_fit_the_memory(name, gigabytes, own, expected):
    resources = {"processors": 16, "free_bytes": gigabytes << 30, "max_jobs": own}
    assert jobs.count(name, resources) == expected


def test_a_limit_on_an_outer_cgroup_counts(write):
    root = write(
        {
            "proc/self/cgroup": "0::/slurm/job\n",
            "sys/fs/cgroup/slurm/memory.max": "4096\n",
            "sys/fs/cgroup/slurm/job/memory.max": "max\n",
        }
    )
    assert jobs.read_cgroup_limit(root + "/") == 4096


def test_the_switches_name_this_machines_gpus_whatever_the_shell_has(monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "5.0")
    monkeypatch.setenv("NVCC_THREADS", "4")
    switches = builder.choose_switches("flash-attn", ["8.6", "8.9", "12.0"])
    assert switches["TORCH_CUDA_ARCH_LIST"] == "8.6;8.9;12.0"
    assert (switches["FLASH_ATTN_CUDA_ARCHS"], switches["NVCC_THREADS"]) == ("80;120", "4")


@pytest.mark.parametrize(
    "change", [{"torch": "2.1.0"}, {"arch_list": ["12.0"]}, {"cuda": "11.8"}, {"python": "3.10"}]
)
def test_a_built_wheel_is_not_found_for_another_torch_gpu_cuda_or_python(change):
    inputs = {"source": "a==1", "torch": "2.0.1", "cuda": "11.7", "python": "3.11", "arch_list": []}
    assert wheel_store.get_folder("/h", inputs) != wheel_store.get_folder("/h", inputs | change)


@pytest.mark.parametrize(
    ("test", "needs_nvcc"), [("os.getenv('WITH_EXT')", False), ("torch.cuda.is_available()", True)]
)
def test_extensions_that_have_to_be_asked_for_need_no_toolkit(write, test, needs_nvcc):
    setup = f"import torch\nif {test}:\n ext_modules = [make()]\nelse:\n ext_modules = []"
    assert source_tree.read(write({"setup.py": setup, "k.cu": ""})).needs_nvcc == needs_nvcc


@pytest.mark.parametrize(
    ("setup", "requires"),
    [
        ("CUDAExtension('a', ['a.cu'])", []),
        ("CUDAExtension('a', ['a.cu']); run(['cmake', '.'])", ["cmake"]),
        ("build()", ["cmake"]),
    ],
)
def test_a_cmake_file_beside_torchs_own_extension_makes_no_cmake_build(write, setup, requires):
    folder = write({"setup.py": "import torch\n" + setup, "CMakeLists.txt": "project(a)"})
    assert source_tree.read(folder).build_requires == requires
