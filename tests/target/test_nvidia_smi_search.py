import os
from pathlib import Path

import pytest
from wslcuda.target.nvidia import nvidia_smi

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to give a file away")


@pytest.fixture(autouse=True)
def own_folders(monkeypatch, tmp_path):
    monkeypatch.setattr(nvidia_smi, "WSL_LIB", f"{tmp_path}/wsl")
    monkeypatch.setattr(nvidia_smi, "_SEARCH_PATH", f"{tmp_path}/system")
    monkeypatch.setenv("PATH", f".:{tmp_path}/opt/bin")


def place(folder):
    program = Path(folder, "nvidia-smi").absolute()
    program.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    program.write_text("#!/bin/sh\n")
    program.chmod(0o755)
    return str(program)


def test_wsls_copy_wins_then_paths_then_the_systems_and_never_the_working_folders():
    place(".")
    assert nvidia_smi.find() is None
    for folder in ("system", "opt/bin", "wsl"):
        expected = place(folder)
        assert nvidia_smi.find() == expected


@as_root
@pytest.mark.parametrize("path", ["opt", "opt/bin", "opt/bin/nvidia-smi"])
@pytest.mark.parametrize(("owner", "mode"), [((1000, 0), 0o755), ((0, 0), 0o757), ((0, 50), 0o775)])
def test_root_passes_over_one_that_another_user_can_replace(path, owner, mode):
    place("opt/bin")
    os.chown(path, *owner)
    os.chmod(path, mode)
    assert nvidia_smi.find() is None


@as_root
def test_root_looks_at_where_a_link_leads_and_at_a_sticky_folder():
    os.makedirs("opt/bin")
    os.symlink(place("theirs"), "opt/bin/nvidia-smi")
    assert nvidia_smi.find()
    os.chmod("theirs", 0o1777)
    assert nvidia_smi.find() is None
