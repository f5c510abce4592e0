"""The guard binds its own environment, and no build."""

import os
import subprocess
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
URL = "file:///env/wslcuda/constraints.txt"


@pytest.mark.parametrize("theirs", ["", "/mine.txt"])
def test_the_released_build_constraint_is_taken_out_and_the_users_own_stays(theirs):
    released = f"[install]\nconstraint = {URL}\nbuild-constraint = {theirs}\n\t{URL}\n"
    mended = venv_files.guard_pip_conf(released, "/env")
    own = f"build-constraint = {theirs}\n" if theirs else ""
    assert mended == f"[install]\nconstraint = {URL}\n{own}\n"
    assert venv_files.guard_pip_conf(mended, "/env") == mended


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
    texts = venv_files.render_owned_files(WANTED | {"path": str(venv)}, "3.11")
    Path("hook").write_text(texts[venv_files.ACTIVATE_HOOK])
    env = {"PATH": f"{tmp_path}:{os.defpath}", "VIRTUAL_ENV": venv}
    script = f"set -eu; . ./hook; uv {words}; _wslcuda_restore; uv {words}"
    during, after = subprocess.check_output([shell, "-c", script], env=env, text=True).split()
    assert (during.endswith("/wslcuda/constraints.txt"), after) == (is_bound, "free")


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
