"""`up` on a dirty host, and the way back."""

import pytest

from tests.lab import faults
from tests.lab.host import HOME, PASSWORD
from tests.lab.states import state
from tests.scenarios import common
from tests.scenarios.cli import (
    QUICKLY,
    VENV,
    files_in,
    fingerprint,
    items,
    python,
    refused,
    system_state,
    wslcuda,
)

pytestmark = pytest.mark.lab

ALONE = "--yes --no-system --no-gpu-check --no-verify"
JOURNAL = f"{HOME}/.local/state/wslcuda/journal"


@state(common.dirty)
def dirty(host):
    host.root("""
        mkdir -p /usr/local/cuda-10.2/bin; echo mine > /usr/local/cuda-10.2/bin/nvcc
        ln -s cuda-10.2 /usr/local/cuda
    """)
    host.require_password()


@state(dirty)
def with_newer_torch(host):
    wslcuda(host, f"up --cuda 12.4 --venv {VENV} {ALONE}")
    host.run(f"{VENV}/bin/pip -q install six")


@pytest.fixture
def host(start):
    return start(dirty)


def as_root(host, words, status=0):
    return wslcuda(host, f"{words} -K", status, stdin=PASSWORD)


def test_with_no_run_there_is_nothing_to_undo(host):
    report = wslcuda(host, "undo --yes")
    assert (report["steps"], report["changed"]) == ([], False)


def test_up_then_undo_returns_a_dirty_host_to_what_it_was(host):
    before = system_state(host)
    done = as_root(host, f"up --yes --cuda 11.7 --purge all {QUICKLY}")
    assert {"libcuda1", "nvidia-cuda-toolkit"} <= set(items(done, "remove"))
    assert host.root("cat /var/backups/wslcuda/*/usr/local/cuda-10.2/bin/nvcc") == "mine\n"

    untouched = fingerprint(host)
    plan = as_root(host, "undo --dry-run")
    assert as_root(host, "undo", 3)["error"]["code"] == "not-confirmed"
    assert fingerprint(host) == untouched
    assert {"cuda-11-7", "g++-11"} <= set(items(plan, "remove"))
    assert "gpu-monitor 1.0" in items(plan, "reinstall")
    assert (items(plan, "remove environment"), plan["warnings"]) == ([VENV], [])
    assert "torch 2.0.1+cu117" in plan["steps"][-1]["note"]

    report = as_root(host, "undo --yes")
    assert (report["steps"], report["changed"]) == (plan["steps"], True)
    assert system_state(host) == before
    assert host.run("ls ~/.venvs; cat /etc/gpu-monitor.conf") == "mine\n"
    assert wslcuda(host, "undo --yes")["steps"] == []


@pytest.mark.full
def test_a_failed_install_leaves_the_environment_as_it_was(start):
    host = start(with_newer_torch)
    before = files_in(host, VENV)
    # NumPy and setuptools are downgraded before torch fails.
    with faults.serving(host, "tamper", "torchaudio-.*whl"):
        report = wslcuda(host, f"up --cuda 11.7 --venv {VENV} {ALONE}", 1)
    assert "numpy<2" in items(report, "install")
    assert files_in(host, VENV) == before
    assert python(host, "import six, numpy, torch; print(torch.__version__)") == "2.6.0+cu124"
    assert wslcuda(host, "undo --yes")["steps"][0]["action"] == "forget"


@pytest.mark.full
def test_undo_restores_the_earlier_packages_without_a_network_or_root(start):
    host = start(with_newer_torch)
    before = files_in(host, VENV)
    wslcuda(host, f"up --cuda 11.7 --venv {VENV} {ALONE}")
    assert python(host, "import numpy; print(numpy.__version__[0])") == "1"
    host.run("rm -r ~/.cache/uv")
    with faults.serving(host, "down", "."):
        report = wslcuda(host, "undo --yes")
    assert "torch 2.0.1+cu117 -> 2.6.0+cu124" in items(report, "restore")
    assert files_in(host, VENV) == before
    again = wslcuda(host, "plan --no-system --no-gpu-check --no-verify")
    assert (again["stack"]["cuda"], again["steps"]) == ("12.4", [])


@pytest.mark.full
def test_what_the_user_added_to_the_environment_since_stays_and_works(start):
    host = start(with_newer_torch)
    host.run(f"{VENV}/bin/pip -q install h5py; {VENV}/bin/pip config --site set global.timeout 9")
    report = wslcuda(host, "undo --yes")
    assert "installed later need them: numpy." in " ".join(report["warnings"])
    found = "import h5py, six, importlib.util; print(importlib.util.find_spec('torch'))"
    assert python(host, found) == "None"
    settings = host.run(f"cat {VENV}/pip.conf {VENV}/bin/activate")
    assert ("timeout = 9" in settings, "wslcuda" in settings) == (True, False)


@pytest.mark.full
def test_an_environment_whose_earlier_files_are_gone_is_left_whole(host):
    for series in ("11.7", "12.4"):
        wslcuda(host, f"up --cuda {series} --venv ~/old {ALONE}")
    host.run("rm -r $(ls -dv ~/old/wslcuda/journal/* | tail -1)/before")
    before = files_in(host, f"{HOME}/old")
    assert "torch, torchaudio" in " ".join(wslcuda(host, "undo --yes")["warnings"])
    assert files_in(host, f"{HOME}/old") == before


@pytest.mark.full
def test_a_damaged_or_newer_journal_stops_undo_and_not_up(host):
    wslcuda(host, f"up --cuda 11.7 --venv ~/one {ALONE}")
    host.run(f'sed -i \'s/"format": 1/"format": 2/\' {JOURNAL}/*/run.json')
    refused(host, "undo --yes", "newer-format")
    host.run(f"truncate -s 50 {JOURNAL}/*/run.json ~/.local/state/wslcuda/record.json")
    assert JOURNAL in refused(host, "undo --yes", "damaged-journal")["hint"]
    report = wslcuda(host, f"up --cuda 11.7 --venv ~/two {ALONE}")
    assert "record.json.damaged" in " ".join(report["warnings"])
    assert items(wslcuda(host, "undo --yes"), "remove environment") == [f"{HOME}/two"]
    assert python(host, "import torch; print(torch.__version__)", f"{HOME}/one") == "2.0.1+cu117"


@pytest.mark.full
def test_what_cannot_be_had_or_was_changed_since_is_named_and_left(host):
    host.root("useradd -m bob")
    as_root(host, f"up --yes --cuda 11.7 --user bob --no-verify {QUICKLY}")
    control = "Package: solver\nVersion: 1\nArchitecture: all\nDepends: cuda-cudart-11-7\n"
    host.write("/tmp/solver/DEBIAN/control", control + "Maintainer: lab\nDescription: lab\n")
    host.root("""
        dpkg-deb --build /tmp/solver; dpkg --install /tmp/solver.deb
        sed -i '/^Package: gpu-monitor/,/^$/d' /tmp/debris/Packages
        echo '# mine' >> /etc/apt/sources.list
    """)
    warnings = " ".join(as_root(host, "undo --dry-run")["warnings"])
    assert "no source offers them: gpu-monitor 1.0." in warnings
    assert "needed by other packages: cuda-cudart-11-7, " in warnings
    assert "/etc/apt/sources.list stays" in warnings
    as_root(host, "undo --yes")
    left = host.packages()
    assert {"solver", "cuda-cudart-11-7", "libcuda1"} <= left
    assert not {"cuda-nvcc-11-7", "g++-11"} & left
    assert host.root("tail -1 /etc/apt/sources.list; ls /home/bob/.venvs") == "# mine\n"
