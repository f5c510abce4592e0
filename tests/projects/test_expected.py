"""Each small project in data/ meets its EXPECTED, with PyPI's real packages and no install."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tests.cases.seams import run_cli

DATA = Path(__file__).parent / "data"
PICK = (
    "pick . --json --os wsl2 --distro ubuntu:24.04 --driver 596.21 "
    "--torch-mirror http://127.0.0.1:9/whl --addon-mirror none"
)

pytestmark = pytest.mark.full


def commit(day, *paths):
    when = time.strftime("%Y-%m-%d") if day == "now" else day
    env = os.environ | {f"GIT_{who}_DATE": f"{when}T12:00:00Z" for who in ("AUTHOR", "COMMITTER")}
    git = ["git", "-c", "user.name=lab", "-c", "user.email=lab@example.invalid"]
    for words in (["init", "-q"], ["add", *paths], ["commit", "-qm", day]):
        subprocess.run([*git, *words], env=env, check=True)


def set_up(key, words):
    if key == "commit":
        commit(*words)
    elif key == "empty-folder":
        os.mkdir(*words)
    elif key == "modified":
        subprocess.run(["touch", "-d", f"{words[0]}T12:00:00Z", *os.listdir()], check=True)


def is_met(key, word, stack):
    if key == "has":
        wanted = Requirement(word)
        version = stack["resolved"].get(wanted.name)
        return version and wanted.specifier.contains(version)
    return {
        "lacks": lambda: word not in stack["resolved"],
        "python": lambda: SpecifierSet(word).contains(stack["python"]),
        "builds-not": lambda: word in stack["resolved"] and word not in stack["builds"],
        "no-prerelease": lambda: not Version(stack["resolved"][word]).is_prerelease,
        "installs": lambda: word in stack["folders"],
    }[key]()


@pytest.mark.parametrize("name", sorted(path.name for path in DATA.iterdir()))
def test_project(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DATA / name, tmp_path / "clone", copy_function=shutil.copy))
    rows = re.findall(r"(?m)^([\w-]+): (.*)", Path("EXPECTED").read_text())
    for key, text in rows:
        set_up(key, text.split())
    flags = dict(rows).get("flags", '--gpu "RTX 3090"')
    _, output, _ = run_cli(shlex.split(f"{PICK} {flags}"))
    claims = [row for row in rows if row[0] not in ("commit", "empty-folder", "modified", "flags")]
    assert claims
    for key, text in claims:
        if key == "says":
            assert re.search(text, output), output
        else:
            stack = json.loads(output)["stack"]
            assert stack, output
            assert [word for word in text.split() if not is_met(key, word, stack)] == [], stack
