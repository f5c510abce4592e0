import copy

import pytest

from tests import evidence
from tests.evidence import environment, machine
from tests.solve.solving import catch_refusal, solve, solve_request
from wslcuda.machine import model
from wslcuda.settings import sources
from wslcuda.solve.constraints import Constraint

WHEEL = "/w/torch-{}-cp310-cp310-linux_x86_64.whl"


@pytest.mark.parametrize(
    ("specs", "torch"),
    [
        (["torch==1.13.1+cu117"], "1.13.1+cu117"),
        (["torchvision==0.14.1+cu116"], "1.13.1+cu116"),
        (["torch>=1.12,<2", "-f https://download.pytorch.org/whl/cu116"], "1.13.1+cu116"),
        (["Torch==1.13.*", "torchaudio==0.13.0+cu117"], "1.13.0+cu117"),
        (
            ["torch==2.0.1+cu118; sys_platform == 'linux'", "torch==1.9; os_name == 'nt'"],
            "2.0.1+cu118",
        ),
    ],
)
def test_requirements_constrain_the_solver(specs, torch):
    solution = solve(with_=[*specs, "six"])
    assert solution.stack.packages["torch"] == torch
    assert solution.constraints.additions == ("six",)


def test_requirements_replace_an_installed_torch_only_if_it_misses_them():
    there = environment(pinned=True, torch="2.0.1+cu117", torchvision="0.15.2+cu117")
    host = machine(gpus=["3080"], environments=[there])
    assert solve(host, cuda="11.7", with_="torch>=1.10").choice.is_kept
    assert solve(host, cuda="11.7", with_="torch<2").stack.packages["torch"] == "1.13.1+cu117"
    assert (
        solve(host, cuda="11.7", with_="torchaudio").stack.packages["torchaudio"] == "2.0.2+cu117"
    )


def test_a_pin_that_cannot_run_is_refused_with_a_command_that_overrides_it():
    host, pin = machine(gpus=["H100"]), "torch==1.13.1+cu117"
    problem = catch_refusal(host, with_=pin)
    assert problem.code == "gpu-too-new-for-wheel"
    words = problem.hint.split()
    named = {name: words[words.index("--" + name) + 1] for name in ("cuda", "torch")}
    assert "overrides" in solve(host, with_=pin, **named).warnings[0]


@pytest.mark.parametrize(
    ("specs", "code"),
    [
        (["torch==1.13.1+cu117", "torchvision==0.15.2"], "requirements-not-met"),
        (["torch==2.0.1+cpu"], "bad-setting"),
        (["torch==1.13.1+cu117", "torchvision==0.14.1+cu116"], "bad-setting"),
    ],
)
def test_pins_that_cannot_be_met(specs, code):
    assert catch_refusal(with_=specs).code == code


def test_a_wheel_settles_cuda_python_and_the_companions():
    stack = solve(wheel=WHEEL.format("1.13.1+cu116")).stack
    assert (stack.cuda, stack.python, stack.packages["torchvision"]) == (
        "11.6",
        "3.10",
        "0.14.1+cu116",
    )


def test_an_unlisted_wheel_takes_only_the_companions_that_are_named():
    vision = WHEEL.format("0.14.0.dev20220612+cu116").replace("torch-", "torchvision-")
    solution = solve(wheel=[WHEEL.format("1.13.0.dev20220612+cu116"), vision])
    assert (list(solution.stack.packages), solution.stack.index_url) == (
        ["torch", "torchvision"],
        None,
    )
    assert any("kernels for is unconfirmed" in warning for warning in solution.warnings)


def test_a_files_own_word_outranks_its_name():
    path = WHEEL.format("2.0.1")
    assert solve(wheel=path).stack.variant == "cu117"
    host = model.from_facts(evidence.host() | {"wheel_files": {path: {"cuda": None}}})
    assert catch_refusal(host, wheel=path).code == "cpu-only-wheel"


@pytest.mark.parametrize(
    ("wheel", "traits", "code"),
    [
        (
            "torch\u20111.0.1\u2011cp36\u2011cp36m\u2011win_amd64.whl",
            {},
            "wheel-for-other-platform",
        ),
        ("x-1-cp310-cp310-manylinux_2_39_x86_64.whl", {}, "glibc-too-old"),
        (WHEEL.format("2.0.1+cpu"), {}, "cpu-only-wheel"),
        (WHEEL.format("2.0.1+cu118"), {"gpus": ["5090"]}, "gpu-too-new-for-wheel"),
        (WHEEL.format("2.6.0+cu124"), {"driver": "472.12"}, "driver-too-old"),
    ],
)
def test_a_wheel_that_does_not_fit(wheel, traits, code):
    assert catch_refusal(machine(**traits), wheel=wheel).code == code


@pytest.mark.parametrize(
    ("locked", "gpu", "torch"),
    [
        ("2.0.1", "3080", "2.0.1+cu117"),
        ("2.0.1", "H100", "2.0.1+cu118"),
        ("2.0.1+cu118", "3080", "2.0.1+cu118"),
    ],
)
def test_a_uv_project_keeps_its_locked_build_where_that_runs(locked, gpu, torch, tmp_path):
    entry = '[[package]]\nname = "torch"\nversion = "{}"\nwheels = [{{ url = "x-{}.whl" }}]\n'
    lock = entry.format("2.2.2", "macosx_11_0_arm64") + entry.format(locked, "linux_x86_64")
    (tmp_path / "uv.lock").write_text(lock)
    (tmp_path / ".python-version").write_text("3.11")
    (tmp_path / "pyproject.toml").touch()
    stack = solve(machine(gpus=[gpu], record={"cuda": "12.4"})).stack
    assert (stack.packages["torch"], stack.python, stack.venv) == (torch, "3.11", None)
    assert solve(venv=tmp_path / ".venv").stack.venv == f"{tmp_path}/.venv"
    assert solve(venv="/other").constraints.uv_project is None


def test_libtorch_for_windows_in_its_debug_build():
    facts = evidence.host(wsl=None, gpus=["3080"])
    facts["system"] |= {"os": "windows", "apt": False, "glibc": None}
    solution = solve(
        model.from_facts(facts), cuda="11.1", torch="1.8.0", libtorch="/l", libtorch_debug=True
    )
    assert solution.libtorch_url.endswith(
        "/libtorch/cu111/libtorch-win-shared-with-deps-debug-1.8.0%2Bcu111.zip"
    )
    assert (solution.stack.venv, solution.stack.python) == (None, None)


def test_libtorch_beside_pypis_wheel_has_the_variant_in_its_name():
    solution = solve(cuda="11.7", torch_mirror="pypi", venv="~/a", libtorch="/l")
    assert solution.stack.packages["torch"] == "2.0.1"
    assert solution.libtorch_url.endswith("-2.0.1%2Bcu117.zip")


def test_an_nvidia_smi_that_hangs_is_the_headline():
    facts = evidence.host(gpus=[])
    facts["nvidia_smi"] |= {"status": 124, "query": "nvidia-smi gave no answer in 20 s"}
    assert catch_refusal(model.from_facts(facts)).message.startswith("nvidia-smi hangs")


def test_each_constraint_names_its_source(tmp_path):
    (tmp_path / "r.txt").write_text("six\ntorch==1.13.1\ntorchvision<0.15\n")
    wheel = "/w/x-1-cp39-cp39-linux_x86_64.whl"
    constraints = solve(cuda="11.7", requirement="r.txt", wheel=wheel).constraints
    assert constraints.pins == (
        Constraint("cuda", "11.7", "--cuda"),
        Constraint("torch", "1.13.1", "r.txt, line 2"),
        Constraint("python", "3.9", wheel.removeprefix("/w/")),
    )
    assert constraints.limits["torchvision"] == Constraint("torchvision", "<0.15", "r.txt, line 3")


def test_the_request_stays_as_given_and_the_solution_holds_what_was_settled():
    remembered = {"/work/env": {"cuda": "11.7", "torch": "1.13.1", "python": "3.9"}}
    record = {"cuda": "11.7", "venv": "/work/env", "environments": remembered}
    request = sources.gather({"cuda": "11", "with_": "six"})
    before = copy.deepcopy(request)
    solution = solve_request(request, machine(gpus=["3080"], record=record))
    assert solution.request is request
    assert request == before
    settled = solution.constraints
    assert (settled.cuda, settled.torch, settled.python) == ("11.7", "1.13.1", "3.9")
    assert "record" in settled.get_pin("torch").source
    assert (solution.inputs.torch, solution.inputs.venv, settled.venv) == (None, None, "/work/env")
    assert solution.format_command() == "wslcuda up --cuda 11.7 --with six"
