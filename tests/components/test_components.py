from types import SimpleNamespace

import pytest
from wslcuda.target.envs import extra_packages

from tests.components.goals import build_goal, build_roles
from tests.evidence import machine
from wslcuda.components import venv, verify
from wslcuda.components.base import DiskNeed, Expected
from wslcuda.engine import disk_space
from wslcuda.machine import model
from wslcuda.settings import sources
from wslcuda.target import Problem


@pytest.mark.parametrize(
    ("settings", "roles"),
    [
        ({}, "purge cuda_repo cuda_toolkit build_deps torch verify"),
        ({"no_system": True}, "torch verify"),
        (
            {"torch": "none", "no_build_deps": True, "no_verify": True},
            "purge cuda_repo cuda_toolkit",
        ),
    ],
)
def test_which_roles(settings, roles):
    assert list(build_roles(cuda="11.7", **settings)) == roles.split()


def test_a_described_gpu_is_built_for_but_not_run_on():
    request = sources.gather({"cuda": "11.7", "gpu": ["rtx3080"]})
    host = model.apply_overrides(machine(gpus=[]), request)
    variables = build_roles(host, cuda="11.7")["verify"]
    assert (variables["capabilities"], variables["gpu"]) == (["8.6"], False)


@pytest.mark.parametrize(
    ("proven_without_gpu", "traits", "settings", "has_changes", "runs"),
    [
        (False, {}, {}, False, False),
        (False, {}, {"no_gpu_check": True}, False, False),
        (True, {}, {}, False, True),
        (False, {}, {}, True, True),
        (False, {"driver": "600.01"}, {}, False, True),
        (False, {"gpus": ["3080"]}, {}, False, True),
    ],
)
def test_when_the_checks_run(proven_without_gpu, traits, settings, has_changes, runs):
    proofs = verify.build_proofs(build_goal(cuda="11.7", no_gpu_check=proven_without_gpu), {}, None)
    later = build_goal(machine(record={"proofs": proofs}, **traits), cuda="11.7", **settings)
    change = verify.plan(later, Expected({}, has_changes=has_changes), link=None, emit=None)
    assert bool(change.steps) == runs


@pytest.mark.parametrize(
    ("is_installed", "replaces_torch", "warns"),
    [(False, False, True), (True, False, False), (True, True, True)],
)
def test_only_a_folder_that_is_to_be_installed_may_replace_more(
    is_installed, replaces_torch, warns
):
    folder = "-e file:///home/dev/paper"
    noted = {extra_packages._hash_spec(folder): {"paper": "1"}} if is_installed else {}
    state = {"path": "/v", "packages": {"paper": "1"}, "additions": noted}
    host = SimpleNamespace(get_venv_state=lambda _: state)
    options = {"path": "/v", "files": {}, "extras": [], "additions": [folder, "regex"]}
    options["resolution"] = {"pins": {"regex": "2"}}
    _, warnings = venv._plan_replacements(host, options, replaces_torch, True, None)
    assert bool(warnings) == warns


def test_needs_on_one_disk_add_up():
    disks = {
        "/a": {"device": 1, "free_bytes": 3e9},
        "/b": {"device": 1, "free_bytes": 3e9},
        "/c": {"device": 2, "free_bytes": 3e9},
    }
    disk_space.require_room(disks, [DiskNeed("/a", 2e9), DiskNeed("/c", 2e9)])
    with pytest.raises(Problem) as caught:
        disk_space.require_room(disks, [DiskNeed("/a", 2e9), DiskNeed("/b", 2e9)])
    assert caught.value.evidence == ["At least 4.0 GB are needed, and 3.0 GB are free."]
