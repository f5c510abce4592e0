"""From an import that fails in a real Python to the bound that mends it."""

import os
import subprocess
import sys
from unittest import mock

import pytest
from wslcuda.target.checks import project_checks
from wslcuda.target.installers import git_dates

from tests.projects import packages
from tests.projects.test_expected import commit
from wslcuda.solve.joint import mending

# By package, version and day, the files of each release.
RELEASES = {
    ("six", "1.0", "2020"): {"six.py": "def old(): pass"},
    ("six", "1.1", "2021"): {"six/__init__.py": "from .inner import *", "six/inner.py": "old = 1"},
    ("six", "1.2", "2022"): {"six/__init__.py": "_LAZY = {'inner': ['old']}", "six/gone.py": ""},
    ("six", "2.0", "2023"): {"six/__init__.py": "REMOVED = {'old': 'Use new.'}"},
    ("six", "2.1", "2024"): {"six/__init__.py": "def build(): raise TypeError('made by protoc')"},
    ("six", "3.0", "2025"): {"six/__init__.py": "new = 1"},
    ("user", "0.1", "2021"): {"user.py": ""},
    ("user", "0.2", "2024"): {"user.py": ""},
    ("pyyaml", "6.0", "2021"): {"yaml/__init__.py": ""},
}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    with packages.serve(tmp_path_factory.mktemp("index"), RELEASES) as served:
        yield served


@pytest.fixture
def venv(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "v"], check=True)
    return tmp_path / "v"


def install(venv, name, version, files):
    [site] = venv.glob("lib/*/site-packages")
    info = f"{name}-{version}.dist-info"
    for path, text in (files | {f"{info}/RECORD": "".join(f"{p},,\n" for p in files)}).items():
        (site / path).parent.mkdir(exist_ok=True)
        (site / path).write_text(text)


def build_project(*needs, **more):
    listed = [
        {"module": module, "name": name, "source": "main.py, line 1"} for module, name in needs
    ]
    return {"folder": ".", "needs": listed, "variables": {}, "generated": {}, "command": [], **more}


def check(venv, project):
    python = [f"{venv}/bin/python", "-I"]
    return project_checks.run(project, python, str(venv), False, dict(os.environ))[0]


@pytest.mark.parametrize(
    ("code", "bounds"),
    [
        ("from six import old", ["six<2.0", "six<=1.1", "user>=0.2,<0.3"]),
        ("import six; six.old", ["six<2.0", "six<=1.1", "user>=0.2,<0.3"]),
        ("import six.gone", ["six<2.0", "six<=1.1", "user>=0.2,<0.3"]),
        ("from six import new", ["six>=3.0,<3.1", "six<=1.1", "user>=0.2,<0.3"]),
        ("import six; six.build()", ["six<=1.1", "user>=0.2,<0.3"]),
        ("raise ValueError('mutable default')", ["user>=0.2,<0.3"]),
        ("raise OSError('libGL.so.1: cannot open')", []),
        ("import yaml", ["pyyaml>=6.0"]),
        ("import nosuchmodule", []),
    ],
)
def test_a_failure_in_a_dependency_leads_to_bounds(venv, index, code, bounds):
    install(venv, "six", "2.1", RELEASES["six", "2.1", "2024"])
    install(venv, "user", "0.1", {"user.py": code})
    [failure] = project_checks.find_failures(build_project(("user", "")), str(venv), None)
    found = mending.list_bounds(failure, {"six": "2.1", "user": "0.1"}, "3.11", index)
    assert [each.name + each.specifier for each in found] == bounds


def test_the_projects_own_line_is_the_evidence_and_a_typo_has_no_bound(venv, index):
    install(venv, "six", "2.1", RELEASES["six", "2.1", "2024"])

    def find(name):
        [failure] = project_checks.find_failures(build_project(("six", name)), str(venv), None)
        return [each.why for each in mending.list_bounds(failure, {"six": "2.1"}, "3.11", index)]

    assert find("old") == ["main.py, line 1 needs six.old, which six 2.0 no longer has"]
    assert find("odl") == []


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("import os; os.environ['SET_BY_THE_PROJECT']", "passed"),
        ("import os; os.abort()", "failed"),
        ("raise SystemExit(0)", "failed"),
        ("raise OSError('libcuda.so.1: cannot open')", "not-run"),
    ],
)
def test_the_check_has_the_projects_variables_and_survives_a_crash(venv, code, result):
    install(venv, "user", "0.1", {"user.py": code})
    project = build_project(("user", ""), variables={"SET_BY_THE_PROJECT": "1"})
    assert check(venv, project)["result"] == result


def test_the_check_runs_no_file_of_the_projects_and_misses_one_that_a_build_should_write(venv):
    with open("user.py", "w") as file:
        file.write("")
    assert "No module named 'user'" in check(venv, build_project(("user", "")))["detail"]
    assert check(venv, build_project(generated={"version": "no version"}))["detail"] == "no version"


def test_a_git_line_without_a_revision_gets_the_commit_of_the_day(tmp_path):
    commits = []
    for day in ("2023-01-01", "2024-01-01"):
        (tmp_path / day).touch()
        commit(day, day)
        commits += subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).split()
    line = f"x @ git+{tmp_path.as_uri()}"
    assert git_dates.hold(line + "#egg=x", "2023-06-01") == f"{line}@{commits[0]}#egg=x"
    assert git_dates.hold(line + "@v1", "2023-06-01") == line + "@v1"
    assert git_dates.hold(line, "2020-01-01") == line


def test_a_readmes_build_in_place_runs_only_while_its_module_is_missing(venv):
    with open("setup.py", "w") as file:
        file.write("open('version.py', 'x')")
    project = build_project(generated={"version": "no version"}, builds=[["", "setup.py"]])
    python = [f"{venv}/bin/python", "-I"]
    with mock.patch.object(project_checks.activation, "read") as read:
        read.return_value = {"folders": [], "variables": {}}
        runs = [project_checks.run(project, python, str(venv), False, {}) for _ in range(2)]
    assert [[each["result"] for each in results] for results in runs] == [["passed"], []]
