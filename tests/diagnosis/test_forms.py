"""Explain the forms of Python's, pip's and uv's errors, whichever package they are about."""

import json
import socket
import time

import pytest

import wslcuda
from tests.projects import packages
from wslcuda.api import surroundings

SITE = "/opt/env/lib/python3.11/site-packages"
PIP = "/opt/env/bin/python -m pip install "
OLD = "def old(): pass\nclass Trainer:\n def __init__(self, tokenizer): self.inner = 1\n"
NEW = "def new(): pass\nclass Trainer:\n def __init__(self, processor): pass\n"
RELEASES = {
    ("transformers", "1.0", "2020"): {"transformers/__init__.py": OLD},
    ("transformers", "1.1", "2021"): {"transformers/__init__.py": OLD, "transformers/a.py": ""},
    ("transformers", "2.0", "2022"): {"transformers/__init__.py": NEW},
    ("transformers", "2.1", "2023"): {"transformers/__init__.py": NEW},
    ("peft", "0.1", "2020"): {"peft/lora.py": ""},
    ("peft", "0.2", "2021"): {"peft/lora.py": "from torch import fresh"},
    ("torch", "2.0", "2020"): {"torch/__init__.py": ""},
    ("torch", "2.1", "2021"): {"torch/__init__.py": "fresh = 1"},
}
IN_PEFT = f'File "{SITE}/peft/lora.py", line 3, in <module>\n'
GONE = "ImportError: cannot import name 'old' from 'transformers'"
# Each with its cause, and a part of its fix.
TEXTS = [
    ("name-gone", IN_PEFT + GONE, PIP + '"transformers<2.0" peft'),
    ("name-gone", "ModuleNotFoundError: No module named 'transformers.a'", "transformers<2.0"),
    ("name-gone", "AttributeError: module transformers has no attribute old", "transformers<2.0"),
    (
        "name-gone",
        "TypeError: Trainer.__init__() got an unexpected keyword argument 'tokenizer'",
        "<2.0",
    ),
    (
        "name-gone",
        "t = Trainer(\nTypeError: __init__() got an unexpected keyword argument 'tokenizer'",
        "<2.0",
    ),
    ("name-gone", "AttributeError: 'Trainer' object has no attribute 'inner'", "transformers<2.0"),
    ("name-gone", "AttributeError: module 'numpy' has no attribute 'int'.", "numpy<1.24"),
    ("name-gone", "AttributeError: `np.Inf` was removed in the NumPy 2.0 release.", "numpy<2"),
    ("name-gone", "ModuleNotFoundError: No module named 'pkg_resources'", "setuptools<82"),
    ("name-gone", "ModuleNotFoundError: No module named 'imp'", "--python 3.11"),
    (
        "name-gone",
        "ImportError: cannot import name 'Mapping' from 'collections' "
        "(/usr/lib/python3.10/collections/__init__.py)",
        "--python 3.9",
    ),
    ("name-not-yet-there", GONE.replace("old", "new"), "transformers>=2.0,<2.1"),
    (
        "name-not-yet-there",
        IN_PEFT + "ImportError: cannot import name 'fresh' from 'torch'",
        PIP + '"peft<0.2"',
    ),
    ("packages-of-other-times", IN_PEFT + GONE.replace("old", "made_up"), "wslcuda up ."),
    ("behaviour-changed", "TypeError: Descriptors cannot be created directly.", "protobuf<3.21"),
    ("behaviour-changed", "UnpicklingError: Weights only load failed.", "weights_only=False"),
    (
        "package-needs-other-torch",
        "torch 2.8.0, torchcodec 0.9.1\nOSError: undefined symbol: x",
        "torchcodec>=0.6,<0.8",
    ),
    ("module-missing", "ModuleNotFoundError: No module named 'cv2'", "pip install opencv-python"),
    (
        "module-missing",
        "Collecting pesq\nGetting requirements to build wheel\n"
        "ModuleNotFoundError: No module named 'numpy'",
        "--no-build-isolation pesq",
    ),
    ("extension-not-built", "NameError: name '_C' is not defined", "wslcuda up ."),
    (
        "requirement-unmet",
        "x 1.0 requires numpy<2,>=1.2, but you have numpy 2.1 which is incompatible.",
        '"numpy<2,>=1.2"',
    ),
    (
        "requirement-unmet",
        "ImportError: tokenizers>=0.19,<0.20 is required for a normal functioning of this module",
        "tokenizers>=0.19,<0.20",
    ),
    (
        "old-metadata",
        "WARNING: Ignoring version 1.6 of x. Please use pip<24.1 if you need it.",
        "pip<24.1",
    ),
    (
        "requirements-conflict",
        "The user requested six==1.0\nx 2.0 depends on six>=1.5\nERROR: ResolutionImpossible",
        '--with "six==1.0" --with "x==2.0" --relax',
    ),
    (
        "package-needs-other-python",
        "ERROR: Package 'x' requires a different Python: 3.12.1 not in '<3.11,>=3.8'",
        "--python 3.10 --with x",
    ),
    (
        "package-needs-other-python",
        "Because x==1.0 has no wheels with a matching Python ABI tag (e.g., `cp313`) ... "
        "with the following Python ABI tags: `cp39`, `cp310`",
        "--python 3.10 --with x==1.0",
    ),
    ("module-taken-for-package", "ERROR: No matching distribution found for PIL", "install pillow"),
    (
        "build-tools-too-new",
        "Collecting pyyaml==5.4.1\nAttributeError: cython_sources",
        "--with pyyaml==5.4.1",
    ),
    (
        "system-package-missing",
        "ImportError: libEGL.so.1: cannot open shared object file",
        "install libegl1",
    ),
    (
        "system-package-missing",
        "FileNotFoundError: [Errno 2] No such file or directory: 'ffprobe'",
        "install ffmpeg",
    ),
    (
        "system-package-missing",
        "error: command 'swig' failed: No such file or directory",
        "install swig",
    ),
    (
        "nested-repository-missing",
        "ERROR: Directory './submodules/knn' is not installable.",
        "git submodule",
    ),
    ("header-not-included", 'knn.cu(90): error: identifier "FLT_MAX" is undefined', "cfloat"),
    (
        "toolkit-lacks-header",
        f"{SITE}/x/a.cuh:2:1: fatal error: cuda_fp4.h: Datei fehlt",
        "--venv /opt/env",
    ),
    ("wsl-lacks-uva", "RuntimeError: UVA is not available", "VLLM_USE_V2_MODEL_RUNNER=0"),
    (
        "wsl-expandable-segments",
        "WSL2: RuntimeError: CUDA driver error: device not ready",
        ":False",
    ),
    ("harmless-warning", "UserWarning: TypedStorage is deprecated.", "Nothing needs fixing"),
]


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    with packages.serve(tmp_path_factory.mktemp("index"), RELEASES) as index:
        yield index.url


@pytest.mark.parametrize(("code", "text", "fix"), TEXTS)
def test_the_cause_comes_first_and_its_fix_can_be_pasted(mirror, code, text, fix):
    first = wslcuda.explain(text, pypi_mirror=mirror)[0]
    assert (first.code, fix in first.fix) == (code, True), first


@pytest.mark.parametrize(
    "text",
    [
        GONE.replace("old", "odl"),
        GONE + " (/home/me/app/transformers.py)",
        "AttributeError: module 'torch.nn' has no attribute 'Conv2D'. Did you mean: 'Conv2d'?",
        "AttributeError: 'NoneType' object has no attribute 'inner'",
        "AttributeError: 'Trainer' object has no attribute 'iner'",
        "TypeError: Trainer.__init__() got an unexpected keyword argument 'tokeniser'",
        "ModuleNotFoundError: No module named 'numpi'",
        "ModuleNotFoundError: No module named 'utils'",
        "FileNotFoundError: [Errno 2] No such file or directory: 'checkpoints/model.pth'",
        "python: can't open file '/home/me/My-Paper/trian.py': [Errno 2] No such file or directory",
    ],
)
def test_the_users_own_mistake_gets_no_cause(mirror, text):
    assert wslcuda.explain(text, pypi_mirror=mirror) == []


def test_a_version_in_the_log_decides_the_direction(mirror):
    lacks = "\nModuleNotFoundError: No module named 'transformers.a'"
    found = [
        wslcuda.explain(f"transformers=={v}{lacks}", pypi_mirror=mirror) for v in ("1.0", "2.1")
    ]
    assert [each[0].code for each in found] == ["name-not-yet-there", "name-gone"]


def test_where_no_wheel_tells_it_goes_by_the_dates(mirror):
    text = f"peft 0.1, transformers 2.1\n{IN_PEFT}{GONE.replace('old', 'made_up')}"
    assert "transformers<=1.0" in wslcuda.explain(text, pypi_mirror=mirror)[0].fix


def test_a_silent_index_gives_a_vaguer_answer(monkeypatch):
    monkeypatch.setattr(surroundings, "_PATIENCE_S", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        [finding] = wslcuda.explain(IN_PEFT + GONE, pypi_mirror=url)
    assert [finding] == wslcuda.explain(IN_PEFT + GONE, offline=True)
    assert finding.code == "packages-of-other-times"


def test_a_message_in_the_middle_of_a_huge_log_is_found():
    noise = "".join(
        f"step {at}: loss {at % 97}.5, {time.ctime(at * 999)}\n" for at in range(30_000)
    )
    text = f"{noise}ImportError: libGL.so.1: cannot open shared object file\n{noise}"
    assert wslcuda.explain(text)[0].code == "system-package-missing"


def test_under_wsl_a_full_gpu_is_not_told_to_expand_its_segments():
    assert "expandable" not in wslcuda.explain("WSL2: CUDA out of memory")[0].fix


@pytest.mark.full
def test_each_public_report_gets_its_fix_first(shared, monkeypatch):
    monkeypatch.setattr("wslcuda.api.surroundings._PATIENCE_S", 300)  # The machine may be busy.
    document = json.loads((shared / "faults/inputs/reports.json").read_text())
    reports = document if isinstance(document, list) else document["reports"]
    for report in reports:
        found, right = wslcuda.explain(report["error"]), report["fix_must_mention"]
        if right:
            assert any(each in found[0].fix.lower() for each in right), report["id"]
        else:
            assert all(each.severity != "error" for each in found), report["id"]
