"""What can be pasted here is: real pip and uv install from stand-ins for the index and PyPI."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests import servers
from tests.lab import torch_index
from tests.pick.commands import run_pick

MINOR = sys.version_info.minor
SETS = [
    ("whl/cu117", "2.0.1", "0.15.2", "2.0.2", [MINOR]),
    ("whl/nightly/cu132", "2.17.0.dev20261223", "0.30.0.dev20261223", None, [MINOR]),
]
IN_A_VENV = f"env -u UV_INDEX_URL uv -q venv --seed -p 3.{MINOR} .venv; . .venv/bin/activate"
RECIPES = {
    "pip": f"{IN_A_VENV}; . ./text",
    "uv": ". ./text; mv .venv-* .venv",
    "requirements": f"{IN_A_VENV}; pip install -r text",
    "pyproject": "mv text pyproject.toml; uv sync",
    "dockerfile": f"{IN_A_VENV}; sed -n 's/^RUN //p' text | sh -e",
}


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    mirrored = [("numpy", "1.26.4"), ("numpy", "2.1.2"), ("typing_extensions", "4.12.2")]
    torch_index.build(folder, SETS, mirrored)
    pypi = [("pypi", None, None, None, [])]
    torch_index.build(folder, pypi, [*mirrored, ("setuptools", "69.5.1")])
    with servers.of_folder(folder) as url:
        yield url + "/whl"


@pytest.fixture(scope="module")
def uv_cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("uv"))


@pytest.mark.parametrize(
    ("name", "words"),
    [*((name, "--cuda 11.7") for name in RECIPES), ("uv", "--nightly"), ("pyproject", "--nightly")],
)
def test_the_text_installs_the_stack(name, words, mirror, uv_cache):
    result = run_pick(
        f"--os linux --python 3.{MINOR} --torch-mirror {mirror} --format {name} {words}"
    )
    Path("text").write_text(result.text + "\n")
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))
    }
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each call of pip would compile all of pip.
    pypi = mirror.removesuffix("whl") + "pypi"
    env |= {
        "PATH": f"{Path(sys.executable).parent}:{sys.base_prefix}/bin:{env['PATH']}",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": pypi,
        "UV_INDEX_URL": pypi,
        "UV_CACHE_DIR": uv_cache,
        "UV_SYSTEM_CERTS": "1",
        "UV_PYTHON_DOWNLOADS": "never",
    }
    script = f"{{ {RECIPES[name]}; }} >&2; uv pip freeze --python .venv"
    done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    installed = dict(line.split("==") for line in done.stdout.split())
    assert installed.items() >= result.stack.packages.items()
    assert installed["numpy"].startswith("1." if "11.7" in words else "2.")


@pytest.mark.parametrize(
    ("words", "ending"),
    [
        ("--torch 1.4.0 --cuda 10.1", "cudatoolkit=10.1 -c pytorch"),
        ("--torch 1.8.0 --cuda 11.1", "cudatoolkit=11.1 -c pytorch -c conda-forge"),
        ("--cuda 11.7", '"mkl<2024.1" pytorch-cuda=11.7 -c pytorch -c nvidia'),
        ("--torch 2.5.1 --python 3.12 --cpu", "cpuonly -c pytorch"),
        ("--cuda 12.6", "--index-url https://download.pytorch.org/whl/cu126"),
    ],
)
def test_conda_knows_the_channels_eras(words, ending):
    assert run_pick("--os linux --format conda " + words).text.endswith(ending)


@pytest.mark.parametrize(
    ("words", "path"),
    [
        (
            "--os linux --torch 2.7.1+cu118",
            "cu118/libtorch-cxx11-abi-shared-with-deps-2.7.1%2Bcu118",
        ),
        ("--os linux --torch 2.8.0+cu126", "cu126/libtorch-shared-with-deps-2.8.0%2Bcu126"),
        ("--os linux --nightly --cuda 13.2", "nightly/cu132/libtorch-shared-with-deps-latest"),
        ("--os macos --torch 2.2.2", "cpu/libtorch-macos-arm64-2.2.2"),
        ("--os macos --arch x86_64 --torch 2.1.0", "cpu/libtorch-macos-2.1.0"),
        (
            "--os windows --cpu --libtorch-debug",
            "cpu/libtorch-win-shared-with-deps-debug-2.12.0%2Bcpu",
        ),
    ],
)
def test_libtorch(words, path):
    text = run_pick("--format libtorch " + words).text
    assert text == f"https://download.pytorch.org/libtorch/{path}.zip"


def test_windows_gets_the_debug_libtorch_beside_the_release():
    release, debug = run_pick("--format libtorch --os windows --torch 2.0.1+cpu").text.splitlines()
    assert debug == "# debug: " + release.replace("deps-", "deps-debug-")


def test_a_build_without_a_suffix_first_clears_what_would_pass_for_it():
    assert run_pick("--os windows --torch 1.8.0 --cuda 10.2").text.startswith(
        "pip uninstall -y torch"
    )


def test_a_dockerfile_is_for_linux_wherever_docker_runs():
    assert (
        run_pick("--format dockerfile --os windows --gpu 1060 --gpu 5090").error.code
        == "mixed-gpus"
    )
    assert "torch==2.10.0+cpu" in run_pick("--format dockerfile --os macos --torch 2.10").text
