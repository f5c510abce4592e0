"""One project's files keep out of another project's environment."""

import json
from pathlib import Path

import pytest
from wslcuda.target.state import projects

from tests.evidence import HOME, environment, machine
from tests.solve.solving import catch_refusal, solve
from wslcuda.components import pip_packages
from wslcuda.engine import host_record
from wslcuda.settings import sources

USUAL = f"{HOME}/.venvs/cuda-11.7"


def build_used_host(last, **project_by_venv):
    paths = {
        USUAL if name == "usual" else "/" + name: project
        for name, project in project_by_venv.items()
    }
    record = {
        "cuda": "11.7",
        "venv": last,
        "environments": {
            path: {"cuda": "11.7", "project": project} for path, project in paths.items()
        },
    }
    there = [environment(path=path, pinned=True, torch="2.0.1+cu117") for path in paths]
    return machine(gpus=["3080"], record=record, environments=there)


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "my paper").mkdir()
    (tmp_path / "my paper/requirements.txt").write_text("six\n")
    return str(tmp_path / "my paper")


def test_which_environment_a_projects_file_gets(mine):
    def chosen(host):
        return solve(host, requirement=mine + "/requirements.txt", cuda="11.7").stack.venv

    assert chosen(build_used_host("/a", a=None)) == chosen(build_used_host("/a", a=mine)) == "/a"
    assert chosen(build_used_host("/a", a="/other")) == USUAL
    assert chosen(build_used_host("/a", a="/other", b=mine, c=mine)) == "/c"
    assert chosen(build_used_host(USUAL, usual="/other")) == f"{HOME}/.venvs/my-paper-cuda-11.7"
    assert solve(build_used_host("/a", a="/other")).stack.venv == "/a"


@pytest.mark.parametrize("settings", [{}, {"cuda": "11.7"}, {"with_": "six"}, {"torch": "1.13.1"}])
def test_an_up_for_the_machine_leaves_the_environment_in_a_project_alone(settings):
    inside = {"paper/.venv": "/paper"}
    assert solve(build_used_host("/paper/.venv", a=None, **inside), **settings).stack.venv == "/a"
    stack = solve(build_used_host("/paper/.venv", **inside), **settings).stack
    assert stack.venv == solve(machine(gpus=["3080"]), **settings).stack.venv


def test_anothers_environment_does_not_decide_the_series(mine):
    wanted = {"requirement": mine + "/requirements.txt"}
    fresh = solve(machine(gpus=["3080"]), **wanted).stack.cuda
    assert solve(build_used_host(USUAL, usual="/other"), **wanted).stack.cuda == fresh != "11.7"


def test_the_record_learns_the_project_and_a_bare_up_keeps_it(mine):
    for host, settings in (
        (build_used_host("/a", a=None), {"requirement": mine + "/requirements.txt"}),
        (build_used_host("/a", a=mine), {}),
    ):
        record = host_record.add_request(host.record, solve(host, **settings), is_proven=False)
        assert record.environments["/a"].project == mine


def test_a_flag_may_name_anothers_environment_and_a_cloned_file_may_not(mine, monkeypatch):
    host = build_used_host("/a", a="/other")
    monkeypatch.chdir(mine)
    assert "last used for /other" in " ".join(solve(host, venv="/a", with_="-e .").warnings)
    Path("wslcuda.yml").write_text("venv: /a")
    assert catch_refusal(host).hint.endswith("wslcuda up --venv /a")


def test_a_project_is_known_by_its_folder(tmp_path, monkeypatch):
    for folder in (".git", "p/.git", "p/docs", "q/requirements"):
        (tmp_path / folder).mkdir(parents=True)
    for settings, root in (
        ({"requirement": "p/docs/requirements.txt"}, "p"),
        ({"requirement": "~/q/requirements/dev.txt"}, "q"),
    ):
        assert sources.gather(settings).project_root == str(tmp_path / root)
    monkeypatch.chdir("p/docs")
    assert sources.gather({"with_": ["six", "-e .[dev]"]}).project_root == str(tmp_path / "p")
    assert sources.gather({"with_": ["six", "~/q", "-e ../../q"]}).project_root is None


def test_an_environment_of_an_older_record_is_known_by_its_place_or_its_editable(tmp_path):
    info = tmp_path / "v/lib/python3.11/site-packages/llava-1.dist-info"
    for folder in (info, tmp_path / "p/.git"):
        folder.mkdir(parents=True)
    assert projects.find_for_environment(f"{tmp_path}/v", str(tmp_path)) is None
    direct_url = {"url": (tmp_path / "p").as_uri(), "dir_info": {"editable": True}}
    (info / "direct_url.json").write_text(json.dumps(direct_url))
    for venv in ("v", "p/.venv"):
        assert projects.find_for_environment(f"{tmp_path}/{venv}", str(tmp_path)) == f"{tmp_path}/p"


def test_without_uvs_word_the_replacements_that_the_request_names_are_shown():
    state = {"path": "/v", "packages": {"numpy": "2.1.0", "six": "1.16.0", "pillow": "9.0"}}
    specs = ["numpy<2", "Pillow==9.1.1", "six>=1", "new", "-e file:///p"]
    [step] = pip_packages.list_replacement_steps("torch", state, specs, {})
    assert step.items == ["numpy 2.1.0 -> <2", "pillow 9.0 -> 9.1.1"]


@pytest.mark.parametrize(
    ("version", "settings", "expected"),
    [
        ("2.0.1", {}, "try: wslcuda up --cuda 13.2 --upgrade"),
        ("1.13.1", {"torch": "1.13.1"}, "--torch latest drops"),
    ],
)
def test_an_upgrade_that_changes_nothing_says_what_holds_torch_back(version, settings, expected):
    host = machine(gpus=["3080"], environments=[environment(torch=version + "+cu117")])
    warnings = solve(host, cuda="11.7", upgrade=True, **settings).warnings
    assert any(expected in warning for warning in warnings), warnings
