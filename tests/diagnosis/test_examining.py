"""Gather doctor's facts on this very machine, which only reads."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from wslcuda.target.nvidia import nvidia_smi

import wslcuda
from tests import evidence
from tests.diagnosis.cases import case
from wslcuda.machine import model, scrubbing

SITE = f"env/lib/python3.{sys.version_info[1]}/site-packages"


def environment(code):
    """Create a venv with a torch whose import runs `code`."""
    venv.create("env")
    for folder in ("torch", "torch-2.6.0+cu124.dist-info"):
        Path(SITE, folder).mkdir()
    Path(SITE, "torch/__init__.py").write_text("import os, time\n" + code)
    Path(SITE, "torch/version.py").write_text("cuda: str = '12.4'\n")


def doctor(**settings):
    [host] = wslcuda.doctor(no_gpu_check=True, timeout=1, **settings).hosts
    assert host.error is None
    return host


def cli(*words, stdin=b""):
    argv = [sys.executable, "-m", "wslcuda", *words]
    return subprocess.run(argv, input=stdin, capture_output=True, check=False)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("os.abort()", "ended Python with status -6"),
        ("print('wslcuda-fact {'); time.sleep(99)", "gave no answer in time"),
        ("raise SystemExit('bye')", "SystemExit: bye"),
    ],
)
def test_it_survives_a_torch_that_crashes_or_hangs_and_writes_nothing(code, said):
    environment(code)
    before = sorted(Path().rglob("*"))
    host = doctor(venv="env")
    [finding] = [found for found in host.findings if found.code == "torch-import-fails"]
    assert (host.result, said in finding.evidence) == ("failed", True)
    assert (host.environment.cuda, sorted(Path().rglob("*"))) == ("12.4", before)


def test_the_active_environment_is_taken_but_never_wslcudas_own_or_a_clones(monkeypatch):
    environment("")
    Path("wslcuda.yml").write_text("venv: env")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:/usr/bin")
    assert doctor().environment.path.startswith("/usr/bin/python")
    monkeypatch.setenv("VIRTUAL_ENV", os.path.abspath("env"))
    assert doctor().environment.packages == {"torch": "2.6.0+cu124"}
    with pytest.raises(wslcuda.UsageError, match="no environment"):
        doctor(venv="elsewhere")


@pytest.mark.parametrize(
    ("script", "status", "gpus"),
    [
        ("exec sleep 99", 124, []),
        ("kill -SEGV $$", -11, []),
        (
            'case $1 in *compute_cap) echo "not a valid field"; exit 2;; esac\n'
            'echo "470.82, 0x102D10DE, Tesla K80"',
            0,
            ["3.7"],
        ),
    ],
)
def test_it_survives_an_nvidia_smi_that_misbehaves(script, status, gpus, monkeypatch, tmp_path):
    Path("nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setattr(nvidia_smi, "_SEARCH_PATH", str(tmp_path))
    monkeypatch.setattr(nvidia_smi, "_TIMEOUT_S", 1)
    answers = nvidia_smi.observe()
    machine = model.from_facts(evidence.host() | {"nvidia_smi": answers})
    assert (answers["status"], [gpu.capability for gpu in machine.gpus]) == (status, gpus)


def test_a_snapshot_replays_and_holds_no_secret(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    environment("raise OSError(os.environ['MY_TOKEN'] + ' https://me:hunter3@corp.example/a')")
    live = doctor(venv="env", save="saved.json")
    text = Path("saved.json").read_text()
    assert [word for word in ("hunter", "corp.example", os.getcwd()) if word in text] == []
    replayed = doctor(from_="saved.json")
    assert [finding.code for finding in replayed.findings] == [
        finding.code for finding in live.findings
    ]
    assert replayed.environment.path == "/home/user/env"
    assert cli("up", "--from", "saved.json").returncode == 2
    with pytest.raises(wslcuda.UsageError, match="not a snapshot"):
        wslcuda.up(from_="saved.json", yes=True)


def test_names_leave_a_snapshot_wherever_they_stand():
    source = "deb [signed-by=/keys/acme.gpg] https://apt.acme.example/t0ken/wsl-ubuntu/x86_64/ /\n"
    found = case(
        host={
            "sources": {"/etc/apt/sources.list.d/acme.list": source},
            "packages": ["acme-vpn", "libjpeg-dev"],
        }
    ).machine.facts
    found["owner"] |= {"name": "mkovac", "home": "/data/mkovac"}
    examination = {
        "variables": {"PATH": "/data/mkovac/bin:/mnt/c/Users/Mira Kovac/x:/scratch/mkovac_old"},
        "said": "on Rack7-GPU.acme.example: C:\\Users\\Mira Kovac\\a.py, api_key=abc123 "
        "/home/bob/x",
    }
    content = scrubbing.scrub_snapshot(
        found, {"examination": examination}, ["rack7-gpu.acme.example", "dev"]
    )
    text = json.dumps(content).lower()
    assert [
        word for word in ("kovac", "acme", "t0ken", "rack7", "abc123", "bob") if word in text
    ] == []
    assert all(word in text for word in ("libjpeg-dev", "/wsl-ubuntu/x86_64/", "/home/user/bin"))


def test_explain_reads_a_log_as_powershell_saves_it_and_says_when_it_does_not_know():
    log = "x\r\nAssertionError: Torch not compiled with CUDA enabled\r\n".encode("utf-16")
    done = cli("doctor", "--explain", "-", "--json", stdin=log)
    assert json.loads(done.stdout)["findings"][0]["code"] == "cpu-only-wheel"
    assert b"does not know" in cli("doctor", "--explain", "good morning").stdout
    done = cli("doctor", "--explain", "build.lgo")
    assert (done.returncode, b"there is no file build.lgo" in done.stderr) == (2, True)
