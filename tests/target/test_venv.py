"""Install into a real virtual environment, from an index of empty wheels in a folder."""

import base64
import hashlib
import os
import sys
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin
from wslcuda.target.base import system
from wslcuda.target.envs import (
    activation,
    preflight,
    undo_environment,
    venv,
    venv_files,
    venv_state,
)
from wslcuda.target.installers import resolver
from wslcuda.target.state import journal

from wslcuda.target import Problem

WHEELS = {
    "torch": ("2.4.0", "2.5.0"),
    "torchvision": ("0.19.0",),
    "ninja": ("1.0",),
    "six": ("1.0",),
    "pip": ("1.0",),
}
OLD = {"torch": "2.4.0", "torchvision": "0.19.0"}
NEW = {"torch": "2.5.0"}


def write_wheel(folder, name, version):
    info = f"{name}-{version}.dist-info"
    contents = {
        f"{name}/__init__.py": f"__version__ = {version!r}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = f"{info}/RECORD,,\n"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in contents.items():
            wheel.writestr(path, text)
            digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest())
            record += f"{path},sha256={digest.decode().rstrip('=')},{len(text)}\n"
        wheel.writestr(f"{info}/RECORD", record)


def write_project(folder, versions):
    folder.mkdir(parents=True)
    for version in versions:
        write_wheel(folder, folder.name, version)
    digests = {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()
    }
    links = (f'<a href="{name}#sha256={digest}">{name}</a>' for name, digest in digests.items())
    (folder / "index.html").write_text("\n".join(links))


@pytest.fixture
def options(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv(journal.VARIABLE, "1-00000000")
    for name, versions in WHEELS.items():
        write_project(tmp_path / "simple" / name, versions)
    return {
        "path": str(tmp_path / "env"),
        "python": os.path.realpath(sys.executable),
        "python_version": "{}.{}".format(*sys.version_info),
        "packages": OLD,
        "extras": ["ninja"],
        "additions": [],
        "files": {},
        "wheels": {},
        "index_url": None,
        "cuda": None,
        "arch_list": ["8.9"],
        "installer": None,
        "uv": find_uv_bin(),
        "pypi_mirror": (tmp_path / "simple").as_uri(),
        "python_mirror": None,
    }


def converge(options, **changes):
    return venv.converge(options | changes, check=False)


def read_packages(options):
    return venv_state.observe(options["path"])["packages"]


def test_an_install_is_guarded_and_the_second_changes_nothing(options):
    assert converge(options, additions=["six"])["added"][0] == options["path"]
    assert read_packages(options) == OLD | {"ninja": "1.0", "six": "1.0"}
    assert venv_state.observe(options["path"])["pins"] == OLD
    assert activation.read(options["path"])["variables"]["TORCH_CUDA_ARCH_LIST"] == "8.9"
    assert converge(options, additions=["six"]) == {"added": [], "removed": [], "log": ""}


def test_undo_takes_back_an_upgrade_and_then_the_environment(options, monkeypatch):
    converge(options)
    monkeypatch.setenv(journal.VARIABLE, "2-00000000")
    converge(options, packages=NEW)
    assert read_packages(options) == NEW | {"ninja": "1.0"}
    summary = undo_environment.simulate(options["path"], "2-00000000", system.find_owner()["name"])
    assert summary["replaced"] == ["torch 2.5.0 -> 2.4.0", "torchvision 0.19.0"]
    undo_environment.converge(options["path"], "2-00000000", check=False)
    assert read_packages(options) == OLD | {"ninja": "1.0"}
    undo_environment.converge(options["path"], "1-00000000", check=False)
    assert not os.path.exists(options["path"])


def test_a_failed_addition_keeps_a_first_torch_and_rolls_back_a_later_one(options, monkeypatch):
    with pytest.raises(Problem) as caught:
        converge(options, additions=["absent"])
    assert "and stays" in caught.value.evidence[-1]
    monkeypatch.setenv(journal.VARIABLE, "2-00000000")
    with pytest.raises(Problem, match="could not install absent"):
        converge(options, packages=NEW, additions=["absent"])
    assert read_packages(options) == OLD | {"ninja": "1.0"}


def test_an_upgrade_saves_the_edit_that_it_replaces(options, monkeypatch):
    converge(options)
    [module] = Path(options["path"]).glob("lib/*/site-packages/torch/__init__.py")
    module.write_text("mine\n")
    monkeypatch.setenv(journal.VARIABLE, "2-00000000")
    converge(options, packages=NEW)
    [saved] = Path(options["path"]).glob("wslcuda/saved/edited-*/**/__init__.py")
    assert saved.read_text() == "mine\n"


def test_a_wheel_file_comes_before_the_index(options, tmp_path):
    write_wheel(tmp_path, "six", "2.0")
    converge(options, files={"six": {"source": "~/six-2.0-py3-none-any.whl", "version": "2.0"}})
    assert read_packages(options)["six"] == "2.0"


def test_a_lock_installs_what_it_resolved_and_no_other_file(options):
    pins = [*venv_files.list_constraints(options), "ninja", "six"]
    question = resolver.build_question(options["python_version"], pins)
    with resolver.borrow_workspace(options, None) as workspace:
        wheels = resolver.hash_wheels(workspace, question | {"extra_index": options["index_url"]})
    preflight.require_obtainable(options | {"wheels": wheels}, None, list(wheels))
    converge(options, wheels=wheels)
    assert read_packages(options) == OLD | {"ninja": "1.0", "six": "1.0"}
    wheels["six"]["sha256"] = ["0" * 64]
    with pytest.raises(Problem, match="other files than were locked"):
        preflight.require_obtainable(options | {"wheels": wheels}, None, ["six"])


def test_the_preflight_predicts_versions_and_refuses_what_no_index_has(options):
    preflight.require_reachable(options, None, None, resolves_torch=True)
    assert preflight.predict_versions(options, None, {}, True) == OLD | {"ninja": "1.0"}
    with pytest.raises(Problem, match="dependencies cannot be installed"):
        preflight.require_reachable(options | {"packages": {"torch": "9"}}, None, None, True)
