"""Drive a stand-in for conda, which links whichever specs it is given."""

import sys

import pytest
from wslcuda.target.base import system
from wslcuda.target.envs import conda

from wslcuda.target import Problem

STAND_IN = """\
import json, os, sys
if sys.argv[1] == "info":
    print(json.dumps({"base environment": os.environ["HOME"] + "/mamba"}))
    sys.exit()
meta = sys.argv[sys.argv.index("--prefix") + 1] + "/conda-meta"
specs = [word.split("=") for word in sys.argv if word.count("=") == 2]
if "--dry-run" in sys.argv:
    link = [dict(zip(("name", "version", "build_string"), spec)) for spec in specs]
    unlink = [{"name": "pytorch"}] if os.path.isdir(meta) else []
    actions = {"LINK": link, "UNLINK": unlink, "FETCH": [{"size": 9}]}
    print("A warning.", json.dumps({"actions": actions}))
    sys.exit()
os.makedirs(meta, exist_ok=True)
for spec in specs:
    open(f"{meta}/{'-'.join(spec)}.json", "w").close()
"""
OPTIONS = {
    "prefix": "work",
    "specs": ["pytorch=2.5.1=cuda126_0"],
    "cuda": "12.6",
    "approved": [],
    "additions": [],
    "pypi_mirror": None,
}


@pytest.fixture(autouse=True)
def program(tmp_path, monkeypatch):
    path = tmp_path / "conda"
    path.write_text(f"#!{sys.executable} -IS\n{STAND_IN}")
    path.chmod(0o755)
    monkeypatch.setenv("CONDA_EXE", str(path))
    return str(path)


def test_a_simulation_gives_what_conda_would_link(program, tmp_path):
    transaction = OPTIONS | {"program": program, "prefix": str(tmp_path / "env")}
    link = {"pytorch": {"version": "2.5.1", "build": "cuda126_0"}}
    assert conda.simulate(transaction, None) == {"link": link, "unlink": [], "download_bytes": 9}


def test_an_install_is_pinned_and_the_second_changes_nothing(tmp_path):
    assert conda.converge(OPTIONS, check=False)["added"] == OPTIONS["specs"]
    state = conda.observe("work", system.find_caller())
    assert state["path"] == f"{tmp_path}/mamba/envs/work"
    assert (state["pinned"], state["begun"]) == (["pytorch 2.5.1 cuda126_0"], [])
    assert conda.converge(OPTIONS, check=False) == {"added": []}


def test_a_replacement_that_the_plan_did_not_show_is_refused():
    conda.converge(OPTIONS, check=False)
    with pytest.raises(Problem, match="more than the plan showed"):
        conda.converge(OPTIONS | {"specs": ["pytorch=2.6.0=cuda126_0"]}, check=False)


@pytest.mark.parametrize(
    ("spec", "is_met"),
    [
        ("python", True),
        ("python=3.1", False),
        ("python=3.11.*", True),
        ("python=*=*_cpython", True),
        ("python=3.11=*_cp311t", False),
        ("pip", False),
    ],
)
def test_a_spec_is_met_by_whole_parts_of_a_version(spec, is_met):
    packages = {"python": {"version": "3.11.9", "build": "h0_cpython"}}
    assert conda.list_unmet([spec], packages) == ([] if is_met else [spec])
