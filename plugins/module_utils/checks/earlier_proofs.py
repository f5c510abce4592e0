"""Prove a set of wheels once. The proof is of those very files, this driver and these GPUs."""

import contextlib
import json
import os
import platform
from typing import List, Optional

from ..addons import addon_notes, inspection
from ..base import distributions, files, layout, notes, system
from ..envs import damage
from .torch_checks import CheckResult

NAME = "same as a proven environment"


def locate(venv: str, asked: object) -> Optional[str]:
    """Return the file for a proof of this environment, unless it has something of its own."""
    installed = distributions.list_installed(venv)
    if addon_notes.read_all(venv) or any(damage.find(venv, list(installed)).values()):
        return None
    if notes.read(f"{venv}/{damage.NOTE}", "files"):  # An edit that has been seen to work.
        return None
    # A RECORD has each file's hash. Only scripts and an editable folder name the environment.
    rows = [
        sorted(
            row
            for row in (files.read_text(f"{venv}/{package.folder}/RECORD") or "").splitlines()
            if not row.startswith(("..", os.path.basename(package.folder)))
        )
        for package in installed.values()
        if not inspection.find_editable_folder(package)
    ]
    python = os.path.realpath(layout.get_python(venv))
    here = [
        platform.node(),
        python,
        os.stat(python).st_mtime,
        os.environ.get("CUDA_VISIBLE_DEVICES"),
    ]
    key = files.hash_bytes(json.dumps([asked, here, sorted(installed), rows]).encode())[:32]
    return f"{system.get_cache(system.find_caller()['home'])}/proofs/{key}.json"


def find(path: str, venv: str) -> List[CheckResult]:
    """Return what another environment's proof says, with each check that did not run there."""
    proof = notes.read(path, "proof")
    if not isinstance(proof, dict) or proof.get("venv") == venv:
        return []
    detail = f"the same files passed {proof.get('passed')} checks in {proof.get('venv')}"
    not_run = dict(proof.get("not_run", {})).items()
    return [
        {"name": NAME, "result": "passed", "detail": detail},
        *(CheckResult(name=name, result="not-run", detail=str(why)) for name, why in not_run),
    ]


def store(path: str, venv: str, results: List[CheckResult]) -> None:
    """Keep a proof, unless something has failed or met a busy GPU."""
    not_run = {each["name"]: each["detail"] for each in results if each["result"] == "not-run"}
    passed = sum(each["result"] == "passed" for each in results)
    if passed + len(not_run) == len(results) and not any("busy" in why for why in not_run.values()):
        with contextlib.suppress(OSError):
            notes.write(path, "proof", {"venv": venv, "passed": passed, "not_run": not_run})
