"""The fewest stacks for a fleet, with machines that the inventory describes."""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import wslcuda
from wslcuda.solve import grouping


def pick(**machines):
    hosts = {
        name: {"ansible_connection": "local", "wslcuda_gpu": gpu, "wslcuda_driver": driver}
        for name, (gpu, driver) in machines.items()
    }
    Path("hosts.yml").write_text(yaml.safe_dump({"all": {"hosts": hosts}}))
    return wslcuda.pick_fleet(inventory="hosts.yml")


def test_hosts_share_one_stack_even_where_each_alone_would_get_a_newer():
    [group] = pick(old=("GTX 1060", "580"), new=("RTX 4090", "580")).groups
    assert (group.cuda, group.torch, sorted(group.hosts)) == ("12.6", "2.14.1", ["new", "old"])


@pytest.mark.parametrize(
    ("other", "reason"), [(("Tesla K80", "580"), "K80"), (("RTX 3090", "470"), "470")]
)
def test_a_split_names_the_gpu_or_driver_that_forces_it(other, reason):
    new, old = pick(a=("RTX 5090", "580"), b=other).groups
    assert (new.hosts, old.hosts) == (["a"], ["b"])
    assert "sm_120" in new.reasons[0]
    assert reason in old.reasons[0]


def test_a_host_that_nothing_serves_is_named_and_the_rest_are_grouped():
    result = pick(a=("RTX 3090", "580"), b=("RTX 5090", "470"))
    assert [group.hosts for group in result.groups] == [["a"]]
    assert (result.exit_status, result.hosts[1].result) == (3, "refused")


def test_the_printed_groups_are_an_inventory_that_gives_each_host_its_stack():
    groups = pick(a=("RTX 5090", "580"), b=("RTX 3090", "470")).groups
    argv = [sys.executable, "-m", "wslcuda", "pick", "-i", "hosts.yml", "--group-vars"]
    Path("stacks.yml").write_bytes(subprocess.check_output(argv, stdin=subprocess.DEVNULL))
    for group in groups:
        given = {"inventory": ["hosts.yml", "stacks.yml"], "limit": group.hosts[0]}
        stack = wslcuda.pick(**given, offline=True).stack
        assert (stack.cuda, stack.packages["torch"].partition("+")[0]) == (group.cuda, group.torch)


@given(st.lists(st.sets(st.integers(0, 5), min_size=1), min_size=1, max_size=6))
def test_no_fewer_builds_serve_every_host(fitting):
    builds = [grouping.Build(f"2.{number}", "12.6") for number in range(6)]
    hosts = {
        str(name): {build: None if n in own else "no" for n, build in enumerate(builds)}
        for name, own in enumerate(fitting)
    }
    groups = grouping.group(hosts)
    assert sorted(name for group in groups for name in group.hosts) == sorted(hosts)
    for group in groups:
        assert not any(hosts[name][group.torch, group.cuda] for name in group.hosts)
    for fewer in itertools.combinations(range(6), len(groups) - 1):
        assert not all(own & set(fewer) for own in fitting)
