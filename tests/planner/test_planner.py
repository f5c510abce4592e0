import msgspec
import pytest

from tests.evidence import machine
from tests.solve.solving import solve_request
from wslcuda.components import disk_space, proof, variables
from wslcuda.machine import model
from wslcuda.settings import sources
from wslcuda.target import Problem


def solved(host, **settings):
    solution = solve_request(sources.gather({"cuda": "11.7", **settings}), host)
    return solution, variables.by_role(solution, host)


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
    assert list(solved(machine(), **settings)[1]) == roles.split()


def test_a_described_gpu_is_built_for_but_not_run_on():
    request = sources.gather({"cuda": "11.7", "gpu": ["rtx3080"]})
    host = model.apply_overrides(machine(gpus=[]), request)
    verify = solved(host)[1]["verify"]
    assert (verify["capabilities"], verify["gpu"]) == (["8.6"], False)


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
    first = machine()
    solution, roles = solved(first, no_gpu_check=proven_without_gpu)
    record = proof.with_proof(first.record, solution, first, roles["verify"])
    later = machine(record=msgspec.to_builtins(record), **traits)
    solution, roles = solved(later, **settings)
    assert bool(proof.steps(solution, later, roles["verify"], has_changes)) == runs


def test_needs_on_one_disk_add_up():
    disks = {
        "/a": {"device": 1, "free_bytes": 3e9},
        "/b": {"device": 1, "free_bytes": 3e9},
        "/c": {"device": 2, "free_bytes": 3e9},
    }
    disk_space.require_room(disks, [("/a", 2e9), ("/c", 2e9)])
    with pytest.raises(Problem) as caught:
        disk_space.require_room(disks, [("/a", 2e9), ("/b", 2e9)])
    assert caught.value.evidence == ["At least 4.0 GB are needed, and 3.0 GB are free."]
