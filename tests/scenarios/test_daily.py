"""A project after its first day, with PyPI's real packages: drift, pruning, why and the guard."""

import json

import pytest

from tests.scenarios import common
from tests.scenarios.cli import items, settled, wslcuda
from tests.scenarios.test_project import INSIDE, write

pytestmark = [pytest.mark.lab, pytest.mark.full]

UP = "up . --cuda 11.7 --no-system"
RUN = "cd paper; wslcuda run python main.py"
# A function that is not called at once is beyond what `up` checks.
LATER = "def work():\n    {}\n\nglobals()['work']()"


@pytest.mark.parametrize(
    ("requirements", "code", "drift", "bound"),
    [
        ("jinja2==2.11.3", "import jinja2", "markupsafe==2.1.5", "markupsafe<2.1.0"),
        ("six", "from six import ensure_str", "six==1.9.0", "six>=1.12.0,<1.13"),
        (
            "httpx<0.29",
            LATER.format("import httpx; httpx.Client(proxies=None)"),
            "httpx==0.28.1",
            "httpx<0.28.0",
        ),
        (
            "packaging",
            LATER.format("from packaging.version import LegacyVersion"),
            "packaging==24.0",
            "packaging<22.0",
        ),
        (
            "click",
            LATER.format("import click; click.Option(['-a'], prompt_required=False)"),
            "click==7.1.2",
            "click>=8.0.0,<8.1",
        ),
    ],
    ids=["gone", "not-yet", "argument-gone", "gone-in-a-function", "argument-not-yet"],
)
def test_run_names_the_bound_fix_applies_it_and_undo_takes_it_back(
    start, requirements, code, drift, bound
):
    host = start(common.installed_on_path)
    write(host, {"requirements.txt": requirements, "main.py": code})
    wslcuda(host, UP + " --yes", **INSIDE)
    host.run(f"paper/.venv/bin/pip install -q {drift}")
    freeze = host.run("paper/.venv/bin/pip freeze")
    failed = host.attempt(RUN)
    assert (failed.returncode, f"--with '{bound}'" in failed.stderr) == (1, True), failed.stderr
    # Another fault of the machine hides nothing of it.
    hidden = wslcuda(host, "doctor", 1, program="cd paper; CUDA_VISIBLE_DEVICES=-1 wslcuda")
    assert bound in hidden["findings"][0]["fix"]
    assert wslcuda(host, "doctor --fix --yes", **INSIDE)["fixed"]
    host.run(RUN)
    assert wslcuda(host, "plan", **INSIDE)["steps"] == []
    wslcuda(host, "undo --yes")
    assert (host.run("paper/.venv/bin/pip freeze"), host.attempt(RUN).returncode) == (freeze, 1)


def test_with_is_remembered_and_prune_removes_only_what_is_ours_and_unasked(start):
    host = start(common.installed_on_path)
    write(host, {"requirements.txt": "python-dateutil==2.8.2\ntabulate<0.9", "main.py": ""})
    settled(host, UP + " --with toml", **INSIDE)
    why = wslcuda(host, "why tabulate", **INSIDE)
    assert why["asked_by"] == [
        {"source": "requirements.txt, line 2", "requirement": "tabulate<0.9"}
    ]
    assert "python-dateutil" in wslcuda(host, "why six", **INSIDE)["asked_by"][0]["source"]
    host.run(
        "paper/.venv/bin/pip install -q retrying==1.3.4; echo wcwidth > paper/requirements.txt"
    )
    assert "requirements.txt changed" in host.attempt(RUN).stderr
    warnings = wslcuda(host, "up --no-system --yes", **INSIDE)["warnings"]
    assert any("any more: python-dateutil, tabulate." in each for each in warnings), warnings
    assert host.attempt(RUN).stderr == ""
    # retrying is the user's own, and needs six.
    pruned = settled(host, "up --no-system --prune", **INSIDE)
    assert items(pruned, "remove") == ["python-dateutil", "tabulate"]
    host.run("cd paper; wslcuda run python -c 'import retrying, toml'")
    assert items(wslcuda(host, "plan --no-system --prune --with none", **INSIDE), "remove") == [
        "toml"
    ]
    wslcuda(host, "undo --yes")
    host.run("cd paper; wslcuda run python -c 'import tabulate'")


def test_the_verbs_know_their_project_and_uv_sync_leaves_its_torch(start):
    host = start(common.installed_on_path)
    write(host, {"requirements.txt": "six", "sub/main.py": "import six"})
    venv = settled(host, UP, **INSIDE)["stack"]["venv"]
    wslcuda(host, "up --cuda 11.7 --no-system --yes")
    for verb in ("env", "doctor", "verify", "plan --no-system", "remove --dry-run"):
        assert venv in json.dumps(wslcuda(host, verb, program="cd paper/sub; wslcuda")), verb
    assert venv in json.dumps(wslcuda(host, "env paper"))
    write(
        host,
        {"pyproject.toml": "[project]\nname = 'paper'\nversion = '1'\nrequires-python = '>=3'"},
    )
    refused = host.attempt("cd paper; wslcuda run uv sync")
    assert (refused.returncode, "would replace" in refused.stderr) == (1, True), refused.stderr
    host.run("cd paper; wslcuda run uv run python -c 'import torch'")


def test_an_old_archive_gets_the_tools_of_its_day_and_a_gone_name_is_held_in_the_plan(start):
    host = start(common.installed_on_path)
    # Cython 3 cannot build that PyYAML.
    code = "import yaml\nfrom packaging.version import LegacyVersion"
    write(host, {"requirements.txt": "pyyaml==5.4.1\npackaging", "main.py": code})
    [held] = wslcuda(host, "plan . --cuda 11.7 --no-system --python 3.11", **INSIDE)["stack"][
        "held"
    ]
    assert held["why"] == (
        "main.py, line 2 needs packaging.version.LegacyVersion, which packaging 22.0 no longer has"
    )
    settled(host, UP + " --python 3.11", **INSIDE)
