"""One call gives the facts about the host, and about the places that a request names."""

import os
import pwd
import sys
import zipfile
from pathlib import Path

import msgspec
import pytest
from wslcuda.target.facts import probe

from wslcuda.target import Problem

DESTINATIONS = {"conda", "libtorch", "wheel_files"}


def write_conda(path, script=""):
    path.write_text("#!/bin/sh\n" + script)
    path.chmod(0o755)
    return str(path)


def test_without_destinations_it_has_none_of_their_keys():
    facts = probe.observe()
    assert not DESTINATIONS & set(facts)
    msgspec.convert(facts, probe.Facts)


def test_it_looks_at_conda_libtorch_and_wheels(tmp_path, monkeypatch):
    monkeypatch.setenv("CONDA_EXE", write_conda(tmp_path / "conda"))
    Path("env/conda-meta").mkdir(parents=True)
    Path("env/conda-meta/pytorch-2.5.1-cuda126_0.json").touch()
    with zipfile.ZipFile("torch.whl", "w") as wheel:
        wheel.writestr("torch/version.py", "cuda = '11.7'\n")
    facts = probe.observe(conda_name="~/env", libtorch_path="~/libtorch", wheels=["~/torch.whl"])
    assert facts["conda"]["conda_packages"] == {
        "pytorch": {"version": "2.5.1", "build": "cuda126_0"}
    }
    assert (facts["libtorch"]["path"], facts["libtorch"]["state"]) == (
        f"{tmp_path}/libtorch",
        "absent",
    )
    assert facts["wheel_files"] == {"~/torch.whl": {"cuda": "11.7"}}
    msgspec.convert(facts, probe.Facts)


def test_one_destination_brings_the_keys_of_all():
    facts = probe.observe(libtorch_path="~/libtorch")
    assert (facts["conda"], facts["wheel_files"]) == (None, {})


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root")
def test_root_looks_with_the_owners_rights_and_keeps_its_own(tmp_path):
    with zipfile.ZipFile("torch.whl", "w") as wheel:
        wheel.writestr("torch/version.py", "cuda = '11.7'\n")
    tmp_path.chmod(0o700)
    with pytest.raises(Problem, match="there is no file"):
        probe.observe(pwd.getpwuid(65534).pw_name, wheels=[f"{tmp_path}/torch.whl"])
    assert os.geteuid() == 0
