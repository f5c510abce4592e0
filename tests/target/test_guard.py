"""The guard binds its own environment, and no build."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin
from wslcuda.target.base import layout
from wslcuda.target.envs import venv_files
from wslcuda.target.installers import install_failure, uv

from wslcuda.target import Problem

WANTED = {
    "packages": {"torch": "2.0.1+cu117"},
    "extras": ["numpy<2"],
    "toolchain": {"cuda_home": None, "compilers": {}, "python_headers": None},
    "arch_list": [],
}


def write_owned_files(venv):
    for name, text in venv_files.render_owned_files(WANTED | {"path": str(venv)}, "3.11").items():
        (venv / name).parent.mkdir(parents=True, exist_ok=True)
        (venv / name).write_text(text)
    (venv / venv_files.UV_GUARD).chmod(0o755)


@pytest.mark.parametrize(
    ("argv", "is_bound"),
    [
        (["-m", "install", "torch"], True),
        (["/env/bin/pip3", "install", "--no-deps", "torch"], True),
        (["pip", "install", "--ignore-installed", "--prefix", "/tmp/build", "torch"], False),
        (["train.py", "install"], False),
    ],
)
def test_the_users_own_pip_constraint_does_not_lift_the_guard(argv, is_bound, tmp_path):
    write_owned_files(tmp_path)
    show = f"import os, sys; sys.argv = {argv}; import {venv_files.STARTUP_MODULE}; "
    show += "print(os.environ['PIP_CONSTRAINT'])"
    env = {"PIP_CONSTRAINT": "/mine.txt", "PYTHONPATH": "lib/python3.11/site-packages"}
    files = subprocess.check_output([sys.executable, "-c", show], env=env, text=True).split()
    assert files == ["/mine.txt", *[f"{tmp_path.as_uri()}/wslcuda/constraints.txt"] * is_bound]


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(
    ("words", "is_bound"),
    [
        ("pip install torch", True),
        ("-q pip sync requirements.txt", True),
        ("pip install --python 'my env/bin/python' torch", True),
        ("pip install --python other/bin/python torch", False),
        ("pip install -p other torch", False),
        ("pip install --target lib torch", False),
        ("pip install --system torch", False),
        ("tool run --from 'numpy>=2' f2py", False),
        ("add numpy", False),
        ("build", False),
    ],
)
def test_uv_is_bound_only_where_it_installs_into_this_environment(shell, words, is_bound, tmp_path):
    venv = tmp_path / "my env"
    for folder in (venv / "bin", tmp_path / "other/bin"):
        folder.mkdir(parents=True)
    Path("uv").write_text('#!/bin/sh\necho "${UV_CONSTRAINT-free}"\n')
    Path("uv").chmod(0o755)
    write_owned_files(venv)
    Path("install.sh").write_text(f"uv {words}")
    env = {"PATH": f"{tmp_path}:{os.defpath}", "VIRTUAL_ENV": venv}
    script = f"set -eu; . 'my env/{venv_files.ACTIVATE_HOOK}'; uv {words}; sh install.sh"
    typed, scripted = subprocess.check_output([shell, "-c", script], env=env, text=True).split()
    assert (typed.endswith("/wslcuda/constraints.txt"), scripted) == (is_bound, typed)


def test_a_failed_build_shows_its_last_lines_and_the_way_to_build_against_torch():
    frames = [f'  File "setup.py", line {number}' for number in range(20)]
    log = "\n".join(
        [
            "[stderr]",
            "Traceback",
            *frames,
            "ModuleNotFoundError: No module named 'torch'",
            "hint: x",
        ]
    )
    problem = install_failure.explain("could not install x", log, "/env/bin/python", ["Failed"])
    assert problem.evidence[-1] == "ModuleNotFoundError: No module named 'torch'"
    assert "/env/bin/python -m pip install --no-build-isolation" in problem.hint


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("C:/Users/a/.venvs/x/../y", r"\\?\C:\Users\a\.venvs\y"),
        ("/home/a", "/home/a"),
    ],
)
def test_a_windows_path_may_pass_max_path(path, expected):
    assert layout.to_extended_path(path) == expected


def test_the_prefetch_asks_uv_for_a_free_threaded_python_in_words_that_it_takes(tmp_path):
    Path("none.json").write_text("{}")
    options = {"pypi_mirror": None, "python_mirror": f"{tmp_path}/none.json"}
    fetcher = uv.Prefetcher(find_uv_bin(), str(tmp_path / "t"), options, "3.19t")
    with pytest.raises(Problem) as caught:
        fetcher.install(["six"])
    assert "No interpreter found for Python 3.19+freethreaded" in caught.value.log
