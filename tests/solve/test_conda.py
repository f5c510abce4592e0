"""conda's answers are made up here; tests/scenarios/test_conda.py has the real ones."""

import os
from types import SimpleNamespace

import pytest
from wslcuda.target.envs import conda as target_conda

from tests import evidence
from tests.pick.commands import run_pick
from tests.recipes import recipe
from wslcuda.machine import model
from wslcuda.settings import sources
from wslcuda.solve import conda
from wslcuda.solve.pins.gather import gather_constraints
from wslcuda.target import Problem


def build_packages(build="cuda126_1", series="12.6", **more):
    named = {"python": "3.11.9", "cuda-version": series, **more}
    others = {name: {"version": version, "build": "0"} for name, version in named.items()}
    return {"pytorch": {"version": "2.5.1", "build": build}, **others}


def solve(answer, have=None, traits=None, begun=(), **settings):
    state = {"path": "/e", "state": "conda", "writable": True, "conda_packages": have or {}}
    host = model.from_facts(evidence.host(**traits or {}) | {"conda": state | {"begun": begun}})
    asked = []

    def ask(specs, series):
        asked.append(specs)
        link = answer(specs)
        return {"link": link, "unlink": [], "download_bytes": 0} if link else {"failure": ["no"]}

    request = sources.gather({"conda": "e", **settings})
    return conda.solve(request, gather_constraints(request, host), host, ask), asked


def test_it_asks_for_cuda_builds_within_the_driver_and_drops_a_companion_that_fails():
    solution, asked = solve(
        lambda specs: "torchaudio=*=cuda*" not in specs and build_packages(),
        traits={"driver": "560.94"},
    )
    assert {
        "pytorch=*=cuda*",
        "torchvision=*=cuda*",
        "cuda-version>=12.0,<=12.6",
        "cuda-nvcc",
    } <= set(asked[1])
    assert "pytorch=2.5.1=cuda126_1" in solution.conda["specs"]
    assert any("torchaudio is left out" in warning for warning in solution.warnings)


def test_a_cpu_build_is_replaced_on_the_same_python_and_a_cuda_build_stays():
    _, asked = solve(lambda _: build_packages(), build_packages("cpu_mkl_1"))
    assert "python=3.11" in asked[0]
    tools = dict.fromkeys(["pip", "ninja"], "1")
    solution, asked = solve(None, build_packages("cuda118_1", "11.8", **tools))
    assert (asked, solution.stack.variant) == ([], "cu118")
    assert "no nvcc before CUDA 12" in solution.warnings[0]


@pytest.mark.parametrize(("torch", "is_finished"), [("2.5.1", True), ("2.6.0", False)])
def test_a_killed_install_is_finished_if_its_torch_got_there(torch, is_finished):
    vision = "torchvision=0.20.1=cuda126_2"
    begun = [f"pytorch={torch}=cuda126_1", vision, "cuda-version=12.6"]
    _, asked = solve(lambda _: build_packages(), build_packages(), begun=begun)
    assert "pytorch=2.5.1=cuda126_1" in asked[0]
    assert (vision in asked[0]) == is_finished


@pytest.mark.parametrize(
    ("answer", "more", "code"),
    [
        (build_packages("cpu_mkl_1"), {}, "cpu-only-wheel"),
        (
            build_packages("cuda120_1", "12.8"),
            {"traits": {"gpus": ["5090"]}},
            "gpu-too-new-for-wheel",
        ),
        (None, {}, "no-such-cuda-build"),
        (None, {"have": build_packages(), "python": "3.12"}, "other-python"),
    ],
)
def test_refusals(answer, more, code):
    with pytest.raises(Problem) as raised:
        solve(lambda _: answer, **more)
    assert raised.value.code == code


def test_pick_prints_the_pytorch_channels_command():
    text = run_pick(recipe("The conda command for an old release").removeprefix("pick ")).text
    assert "pytorch==1.4.0 torchvision==0.5.0" in text
    assert text.endswith("cudatoolkit=10.1 -c pytorch")


def test_a_free_threaded_python_is_asked_for_in_condas_words():
    built = build_packages() | {"python": {"version": "3.13.1", "build": "h4724d56_1_cp313t"}}
    solution, [asked] = solve(lambda _: built, python="3.13t")
    assert asked[-2:] == ["python=3.13", "python-freethreading"]
    assert solution.stack.python == "3.13t"


def test_a_major_version_is_a_span_of_series():
    _, [asked] = solve(lambda _: build_packages(), cuda="12")
    assert "cuda-version>=12.0,<=12.9" in asked


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"packages": ["pytorch=9"], "message": "Current channels:"}, "has no pytorch=9"),
        (
            {"message": "Problems:\n  - nothing provides __glibc >=9 needed by x\n"},
            "nothing provides __glibc",
        ),
        (
            {
                "solver_problems": ["unsupported request"],
                "log_history": [{"message": "Could not solve\n└─ pytorch =9 does not exist."}],
            },
            "pytorch =9 does not exist",
        ),
    ],
)
def test_no_solution_says_what_is_missing(reply, reason):
    [line] = target_conda.explain_unsolvable(reply)
    assert reason in line


def test_on_windows_it_takes_the_exe_beside_a_conda_bat(monkeypatch, tmp_path):
    for name in ("condabin/conda.bat", "Scripts/conda.exe"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch(mode=0o755)
    variables = {"PATH": f"{tmp_path}/condabin", "CONDA_EXE": f"{tmp_path}/condabin/conda.bat"}
    windows = SimpleNamespace(name="nt", path=os.path, pathsep=":", environ=variables)
    monkeypatch.setattr(target_conda, "os", windows)
    assert target_conda.find(str(tmp_path)) == f"{tmp_path}/Scripts/conda.exe"


def test_a_build_for_the_very_series_is_asked_for_first():
    solution, asked = solve(lambda _: build_packages(), cuda="12.6")
    assert (asked[0][0], "built for" in str(solution.warnings)) == ("pytorch=*=cuda126*", False)
    solution, _ = solve(
        lambda specs: "=cuda*" in specs[0] and build_packages("cuda120_1"), cuda="12.6"
    )
    assert any("built for CUDA 12.0, not 12.6" in warning for warning in solution.warnings)


def test_a_conda_files_packages_come_from_conda_and_its_pip_lines_from_pip(tmp_path):
    lines = ["python=3.11", "pytorch=2.5.1", "pytorch3d::pytorch3d=0.7", "zarr>=2", "pip: [six]"]
    (tmp_path / "e.yml").write_text("\n- ".join(["dependencies:", *lines]))
    answer = build_packages(pytorch3d="0.7.8", zarr="3.1")
    solution, asked = solve(lambda _: answer, requirement="e.yml")
    assert {"pytorch=2.5.1=cuda*", "python=3.11", "pytorch3d=0.7", "zarr>=2"} <= set(asked[0])
    assert {"pytorch3d=0.7.8", "zarr=3.1"} <= set(solution.conda["specs"])
    assert solution.constraints.additions == ("six",)


@pytest.mark.parametrize(("have", "asked_for"), [("1.26.4", "numpy>=2"), ("2.1.0", "numpy=2.1.0")])
def test_an_installed_package_is_kept_only_within_its_files_range(tmp_path, have, asked_for):
    (tmp_path / "environment.yml").write_text("dependencies: [numpy>=2, scipy]")
    answer = build_packages(numpy="2.1.0", scipy="1.14.0")
    _, asked = solve(lambda _: answer, build_packages(numpy=have), path=str(tmp_path))
    assert asked_for in asked[0]
