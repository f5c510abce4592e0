"""Apple silicon, from made-up snapshots: no Mac has run this."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from wslcuda.target.base import system
from wslcuda.target.checks import torch_checks
from wslcuda.target.envs import venv_files
from wslcuda.target.nvidia import system_facts

from tests import evidence, servers
from tests.recipes import recipe

VENV = "/Users/dev/.venvs/mps"
NIGHTLY = "2.17.0.dev20261224"


@pytest.fixture
def mac(monkeypatch):
    """What the probe makes of a Mac on which wslcuda itself runs under Rosetta."""
    answers = {
        "system": "Darwin",
        "machine": "x86_64",
        "mac_ver": ("15.1",),
        "version": "RELEASE_ARM64_T8103",
    }
    with monkeypatch.context() as patch:
        for name, answer in answers.items():
            patch.setattr("platform." + name, lambda answer=answer: answer)
        facts = evidence.host() | system_facts.describe_without_apt(system.observe_desktop(), [])
    facts["owner"]["home"] = "/Users/dev"
    python = {"path": "/opt/homebrew/bin/python3", "version": "3.12", "origin": "default"}
    return facts | {"nvidia_smi": None, "disks": {}, "pythons": [python]}


def plan_from_snapshot(facts, words, status=0):
    Path("mac.json").write_text(json.dumps({"format": 1, "evidence": facts, "examination": {}}))
    argv = [
        sys.executable,
        "-m",
        "wslcuda",
        *words.split(),
        "--from=mac.json",
        "--dry-run",
        "--json",
    ]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)["hosts"][0]


def test_a_release_needs_no_toolkit_and_no_root(mac):
    report = plan_from_snapshot(mac, recipe("Apple silicon") + " --offline")
    assert {step["role"] for step in report["steps"]} == {"torch", "verify"}
    assert report["steps"][-1]["items"] == ["torch", "each GPU"]
    stack = report["stack"]
    assert (stack["cuda"], stack["index_url"], stack["python"], stack["venv"]) == (
        None,
        None,
        "3.12",
        VENV,
    )


def test_a_nightly_is_a_matched_set_for_arm64(mac):
    vision = "torchvision-0.32.0.dev20261224-cp312-cp312-macosx_14_0_arm64.whl"
    pages = {
        "/whl/nightly/cpu/torch/": servers.page(
            f"torch-{NIGHTLY}-cp312-none-macosx_14_0_arm64.whl"
        ),
        "/whl/nightly/cpu/torchvision/": servers.page(vision),
        f"/whl/nightly/cpu/{vision}.metadata": f"Requires-Dist: torch=={NIGHTLY}\n".encode(),
    }
    with servers.of_pages(pages) as url:
        report = plan_from_snapshot(
            mac, recipe("A nightly for Apple silicon") + f" --torch-mirror {url}/whl"
        )
    assert report["stack"]["packages"] == {"torch": NIGHTLY, "torchvision": "0.32.0.dev20261224"}


def test_a_torch_that_is_there_stays(mac):
    there = evidence.environment(None, "3.12", VENV, True, torch="2.5.1", torchvision="0.20.1")
    there |= {
        "digests": dict.fromkeys(venv_files.list_owned_paths(VENV, "3.12")),
        "compiler_links": {},
        "unhooked": [],
    }
    report = plan_from_snapshot(mac | {"environments": [there]}, "up --offline")
    assert report["stack"]["packages"]["torch"] == "2.5.1"


def test_an_intel_python_is_passed_over_and_refused_where_it_is_named(mac):
    intel = {"path": "/usr/local/bin/python3", "version": "3.11", "is_emulated": True}
    report = plan_from_snapshot(mac | {"pythons": [intel | {"origin": "default"}]}, "up --offline")
    assert "which uv downloads" in report["steps"][0]["note"]
    assert "is an Intel Python" in report["warnings"][0]
    named = plan_from_snapshot(
        mac | {"pythons": [intel | {"origin": "asked"}]},
        f"up --offline --python {intel['path']}",
        3,
    )
    there = evidence.environment(None, "3.11", VENV) | {"is_emulated": True}
    existing = plan_from_snapshot(mac | {"environments": [there]}, "up --offline", 3)
    assert named["error"]["code"] == existing["error"]["code"] == "x86-python-under-rosetta"


def test_cuda_is_refused(mac):
    assert (
        plan_from_snapshot(mac, "up --offline --cuda 11.7", 3)["error"]["message"]
        == "there is no CUDA for macOS"
    )


@pytest.mark.parametrize(
    ("is_built", "is_available", "result"),
    [(True, True, "passed"), (True, False, "failed"), (False, False, "failed")],
)
def test_verify_computes_on_mps(monkeypatch, is_built, is_available, result):
    mps = SimpleNamespace(is_built=lambda: is_built, is_available=lambda: is_available)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(backends=SimpleNamespace(mps=mps)))
    monkeypatch.setattr(torch_checks, "compare_with_cpu", lambda _, *how: " ".join(how))
    checks = dict(
        torch_checks.list_checks(
            {"mps": True, "gpu": True, "packages": {}, "devices": [], "capabilities": []}
        )
    )
    assert list(checks) == ["import torch.utils.cpp_extension", "torch on MPS"]
    outcome = torch_checks.run_check("", checks["torch on MPS"])
    assert (outcome["result"], outcome["detail"] == "mps float32") == (result, result == "passed")
