"""The joint solve, with the real uv and a PyPI on loopback."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from tests import evidence
from wslcuda import playbook
from wslcuda.hosts.replay import Replay
from wslcuda.machine import model
from wslcuda.settings import sources
from wslcuda.solve import entry


def summarize(result):
    assert result.error is None
    return result.stack.python, result.stack.packages["torch"]


@pytest.mark.parametrize(
    ("lines", "python", "torch"),
    [
        ("torchdata==0.6.1", "3.11", "2.0.1+cu118"),
        ("torch==2.4.1|scikit-learn==1.2.2", "3.11", "2.4.1+cu124"),
        ("torch == 1.8.0|scikit_learn == 0.21.3", "3.7", "1.8.0+cu111"),
        ("torch|triton==3.1.0", "3.12", "2.5.1+cu124"),
        ("torch==2.2.1|setuptools>=70", "3.12", "2.2.1+cu121"),
        ("onnxruntime-gpu==1.18.0", "3.12", "2.3.1+cu118"),
        (
            "torch==2.6.0|nvidia-nvtx-cu12==12.4.127|nvidia-cudnn-cu12==9.1.0.70",
            "3.12",
            "2.6.0+cu124",
        ),
        ("torch==1.13.1 ; python_version < '3.11'|six", "3.10", "1.13.1+cu117"),
        ("torch==2.4.1 ; python_full_version >= '3.12.1'", "3.12", "2.4.1+cu124"),
    ],
)
def test_the_pins_choose_the_python_and_the_build(pick, lines, python, torch):
    result = pick(lines)
    assert summarize(result) == (python, torch)
    assert (result.stack.builds, result.stack.relaxed) == ([], [])


def test_a_companions_first_patch_is_taken_where_it_is_pinned(pick):
    assert pick("torch==2.0.0|torchvision==0.15.0").stack.packages["torchvision"][:6] == "0.15.0"


def test_a_companion_that_a_package_needs_comes_too(pick):
    assert list(pick(with_="timm", packages="torch").stack.packages) == ["torch", "torchvision"]


@pytest.mark.parametrize(
    ("driver", "vllm", "torch"),
    [("580", "0.36.0", "2.14.0+cu130"), ("570", "0.11.0", "2.8.0+cu128")],
)
def test_vllm_is_the_newest_that_runs_here_and_has_its_own_torch(pick, driver, vllm, torch):
    stack = pick(with_="vllm", driver=driver).stack
    assert (stack.resolved["vllm"], stack.packages["torch"]) == (vllm, torch)


def test_no_loose_old_release_stands_in_for_one_that_cannot_be_had(pick):
    error = pick(with_="vllm", torch="2.4.1").error
    assert error.code == "no-solution"
    assert "--torch 2.14.0" in error.hint


def test_a_named_package_does_not_fall_back_for_a_dependencys_sake(pick):
    resolved = pick("pillow|imageio|gradio<5").stack.resolved
    assert (resolved["gradio"], resolved["pillow"]) == ("4.44.1", "9.2")


def test_a_package_that_names_no_torch_gets_the_version_for_this_one(pick):
    resolved = pick("torch==2.7.1|torchcodec|onnxruntime-gpu").stack.resolved
    assert (resolved["torchcodec"], resolved["onnxruntime-gpu"]) == ("0.5", "1.26.0")


def test_one_that_cannot_have_its_cuda_is_refused(pick):
    error = pick("torch==2.7.1|onnxruntime-gpu==1.18.0").error
    assert "onnxruntime-gpu 1.18.0 needs CUDA 11 and cuDNN 8" in str(error)
    assert "--relax" in error.hint
    assert pick(path=".", relax=True).error is None


def test_a_source_archive_is_resolved_and_its_setup_py_is_not_run(pick, pypi):
    stack = pick(with_="fvcore").stack
    assert (stack.builds, stack.resolved["einops"]) == (["fvcore"], "0.4.1")
    assert not pypi.trace.exists()


def test_a_pin_that_would_break_torch_gives_way_in_a_file_and_is_refused_if_typed(pick):
    result = pick("torchdata==0.6.1|numpy==2.1")
    assert result.stack.resolved["numpy"] == "1.26.4"
    assert any("line 2: it would break this torch" in text for text in result.warnings)
    assert pick(with_=["torchdata==0.6.1", "numpy==2.1"]).error.code == "no-solution"


def test_a_date_holds_for_what_is_unpinned_but_not_for_certificates(pick):
    result = pick("einops|certifi|scikit-learn==1.2.2", as_of="2022-10-01")
    assert summarize(result) == ("3.10", "1.12.1+cu116")
    resolved = result.stack.resolved
    assert [resolved[name] for name in ("einops", "numpy", "certifi", "scikit-learn")] == [
        "0.4.1",
        "1.23.3",
        "2025.1.31",
        "1.2.2",
    ]


def test_a_date_never_chooses_a_torch_that_cannot_run_here(pick):
    stack = pick("einops", as_of="2022-10-01", gpu="RTX 5090").stack
    assert stack.packages["torch"] == "2.7.1+cu128"
    assert (stack.resolved["einops"], stack.resolved["typing-extensions"]) == ("0.4.1", "4.15.0")


def test_an_idle_checkouts_date_is_its_last_commits(pick):
    who = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    env = os.environ | {"GIT_COMMITTER_DATE": "2022-10-01T12:00:00Z"}
    for words in (["init", "-q"], [*who, "commit", "-q", "--allow-empty", "-m", "The paper"]):
        subprocess.run(["git", *words], env=env, check=True)
    result = pick("einops")
    assert (result.stack.as_of, result.stack.resolved["einops"]) == ("2022-10-01", "0.4.1")
    assert any("--as-of none" in text for text in result.warnings)
    undated = pick("einops", as_of="none").stack
    assert (undated.as_of, undated.resolved["einops"]) == (None, "0.8.0")


def test_the_fewest_pins_are_moved_and_the_file_stays(pick):
    lines = "einops==0.4.1|torch==2.5.1|triton==3.1.0|torchvision>=0.9|numpy==1.26.4"
    error = pick(lines, gpu="RTX 5090").error
    assert error.code == "gpu-too-new-for-wheel"
    assert "torch==2.5.1 -> 2.7.1+cu128, triton==3.1.0 -> 3.3.1." in error.evidence[-1]
    assert "--relax" in shlex.split(error.hint)
    stack = pick(lines, gpu="RTX 5090", relax=True).stack
    assert [(pin.name, pin.wanted) for pin in stack.relaxed] == [
        ("torch", "==2.5.1"),
        ("triton", "==3.1.0"),
    ]
    assert Path("requirements.txt").read_text() == lines.replace("|", "\n")


def test_a_pin_without_a_wheel_for_the_new_python_moves_too(pick):
    stack = pick("torch==1.7.1|numpy==1.18.5", gpu="RTX 5090", relax=True).stack
    assert ([pin.name for pin in stack.relaxed], stack.builds) == (["torch", "numpy"], [])


def test_a_clash_is_named_by_file_and_line(pick):
    error = pick("six|fvcore|# why|einops==0.8.0").error
    assert error.code == "no-solution"
    assert error.evidence[:2] == [
        "requirements.txt, line 2: fvcore",
        "requirements.txt, line 4: einops==0.8.0",
    ]
    assert error.hint.startswith("To move it, try: wslcuda pick . --relax")


def test_a_flag_that_is_in_the_pins_way_is_named(pick):
    assert "--python 3.11" in pick("torchdata==0.6.1", python="3.12").error.hint


def test_a_conda_file_becomes_a_venv_and_what_pypi_lacks_is_named(pick):
    text = "dependencies:|- python=3.9|- cudatoolkit=11.3|- pytorch::pytorch=1.12.1|- mkl"
    text += "|- py-opencv=4.6.0|- ffmpeg|- unheard-of=1|- pip:|  - einops"
    result = pick(text, "environment.yml")
    assert summarize(result) == ("3.9", "1.12.1+cu113")
    assert result.stack.requested == ["opencv-python", "einops"]
    assert any(
        "ffmpeg, unheard-of=1." in text and "conda-forge" in text for text in result.warnings
    )


def test_a_files_index_is_not_asked_before_consent(pick, pypi):
    result = pick(f"--extra-index-url {pypi.url}/theirs|only-there==1|six")
    assert "six" not in result.stack.resolved  # That index may have its own.
    assert any("only-there, six" in text for text in result.warnings)
    assert not [path for path in pypi.asked if path.startswith("/theirs")]


def test_without_pypi_the_answer_says_what_it_lacks(pick, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    result = pick("torch==2.4.1|six", pypi_mirror="http://127.0.0.1:1/simple")
    assert (summarize(result)[1], result.stack.resolved) == ("2.4.1+cu124", {})
    assert any("were not resolved" in text for text in result.warnings)


def test_the_playbook_resolves_too(pypi):
    settings = {"with": ["torchdata==0.6.1"], "pypi_mirror": pypi.url + "/simple", "offline": True}
    inventory = {"wslcuda_" + name: value for name, value in settings.items()}
    variables = playbook.role_variables(evidence.host(), inventory, {})
    assert variables["torch_packages"]["torch"] == "2.0.1+cu118"


def write_extension(source):
    Path("ext").mkdir()
    Path("ext/setup.py").write_text(
        "import torch\nsetup(ext_modules=[CUDAExtension('e', ['e.cu'])])"
    )
    Path("ext/e.cu").write_text(source)


def test_an_extension_with_thc_headers_gets_a_torch_that_has_them(pick):
    write_extension("// A paper of 2020.\n#include <THC/THC.h>\n")
    stack = pick("torch|./ext", gpu="RTX 3090").stack
    assert stack.packages["torch"].startswith("1.10.")
    assert stack.held[0].why.startswith("ext/e.cu, line 2 needs THC/THC.h")


@pytest.mark.parametrize(
    ("lines", "gpu", "hint"),
    [("torch|./ext", "RTX 5090", "C10_CUDA_CHECK"), ("torch==2.4.1|./ext", "RTX 3090", "--relax")],
)
def test_where_no_torch_has_them_it_is_refused_before_the_download(pick, lines, gpu, hint):
    write_extension("#include <THC/THC.h>\n")
    error = pick(lines, gpu=gpu).error
    assert (error.code, hint in error.hint) == ("no-solution", True)


@pytest.mark.parametrize(
    "source",
    [
        "// #include <THC/THC.h>",
        "/*\n#include <THC/THC.h>\n*/",
        "#if OLD\n#include <THC/THC.h>\n#endif",
    ],
)
def test_an_include_that_may_not_count_holds_nothing(pick, source):
    write_extension(source)
    assert pick("torch|./ext").stack.held == []


def test_a_projects_dockerfile_has_its_layers_in_the_order_of_their_changes(pick):
    write_extension("")
    text = pick("torch==2.6.0|six|./ext", format="dockerfile", gpu="RTX 3090").text
    marks = [
        "apt-get install",
        "cuda-version=12.6",
        "torch==2.6.0+cu126",
        "six==",
        'ARCH_LIST="8.6"',
        "COPY [",
        "COPY . .",
    ]
    places = [text.index(mark) for mark in marks]
    assert places == sorted(places)
    assert "CUDA_HOME" not in pick("torch==2.6.0|six", format="dockerfile").text


def test_an_images_odd_torch_is_kept_unless_a_pin_or_the_gpu_excludes_it(pypi):
    image = {
        "python": "/usr/bin/python3",
        "version": "3.10",
        "has_headers": True,
        "packages": {"torch": "2.6.0a0+ecf3bae", "numpy": "1.26.4"},
        "requires": {"torch": []},
        "torch_cuda": "12.8",
        "kernels": ["8.6", "9.0"],
        "constraints": ["numpy==1.26.4"],
    }

    def solve(lines, gpu="3080"):
        Path("requirements.txt").write_text(lines)
        host = model.from_facts(evidence.host(gpus=[gpu]) | {"images": [image]})
        request = sources.gather(
            {"path": ".", "pypi_mirror": pypi.url + "/simple", "offline": True}
        )
        constraints = entry.read_constraints(request, host, Replay())
        return entry.solve(request, constraints, host, None, Replay(), lambda _: None)

    kept = solve("torch>=2.1\nsix")
    assert (kept.image, kept.stack.packages, kept.stack.resolved["numpy"]) == (
        image,
        {"torch": "2.6.0a0+ecf3bae"},
        "1.26.4",
    )
    assert [solve(*each).image for each in (["torch==2.4.1"], ["numpy>=2"], ["torch", "5090"])] == [
        None
    ] * 3
