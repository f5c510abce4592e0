"""Any two settings go together, or are refused with a reason."""

import functools
import itertools
import json
import random

import pytest

from tests.lab import containers, redist, states
from tests.lab.host import HOME, USER, Host
from tests.lab.isolated import start_isolated
from tests.lab.states import state
from tests.scenarios.cli import results, settled
from tests.scenarios.test_offline import START, carry
from wslcuda.settings.request import SETTINGS, format_flag, list_bundle_settings, list_settings

WHEEL = "/lab/torch/whl/cu117/torch-2.0.1+cu117-cp311-cp311-linux_x86_64.whl"
VALUES = {
    "path": ["paper"],
    "cuda": ["11.7", "12.4"],
    "torch": ["none", "2.0.1"],
    "python": ["3.10"],
    "venv": ["~/v"],
    "user": [USER],
    "purge": ["all"],
    "build_deps": ["python"],
    "install_driver": ["auto"],
    "locked": ["wslcuda.lock"],
    "toolkit": ["always", "never"],
    "toolkit_from": ["nvidia"],
    "cudnn": ["8"],
    "local_installer": ["auto"],
    "packages": ["torch"],
    "with_": ["six"],
    "requirement": ["paper/requirements.txt"],
    "extra": ["gpu"],
    "entry": ["main.py"],
    "as_of": ["2024-01-01"],
    "build": ["always"],
    "wheel": [WHEEL],
    "installer": ["pip"],
    "conda": ["paper"],
    "libtorch": ["~/libtorch"],
    "gpu": ["sm_75"],
    "driver": ["535"],
    "from_": ["snapshot.json"],
}
# What a setting needs beside it to be accepted in the lab, unless its row has another value.
COMPANIONS = {
    "--nightly": ["--cuda 11.6"],
    "--toolkit-from": ["--rootless", "--cuda 12.4"],
    "--restart-docker": ["--docker"],
    "--cudnn": ["--cuda 11.7"],
    "--local-installer": ["--cuda 11.7"],
    "--libtorch": ["--cuda 11.7"],
    "--libtorch-debug": ["--libtorch ~/libtorch", "--cuda 11.7"],
    "--extra": ["paper"],
    "--entry": ["paper"],
}
# These only name a server or a host, or vouch for a file.
PLACES = {"cuda_key", "proxy", "ca_file", "bundle", "bundle_sha256", "local_installer_sha256"}
PLACES |= {"host", "inventory", "limit", "vault_password_file", "accept_new_host_keys", "timeout"}
PLACES |= {"serial", "max_fail", "forks", "via_controller", "no_gpu_check"}
PLACES |= {"command"}  # It would take all later words for its own.
PROJECT = 'project = { name = "paper", dependencies = ["six"], optional-dependencies.gpu = [] }'


def list_choices(names):
    """List each setting with each of its values. A new setting fails here until it has some."""
    for name in names:
        if name in PLACES or name.endswith("_mirror"):
            continue
        for value in VALUES[name] if SETTINGS[name].metavar else [""]:
            yield name, f"{format_flag(name)} {value}".removeprefix("PATH ").strip()


def cover(choices, attempt, width):
    """Try every two choices, several to a run. A refusal may hide a fault, so it covers nothing.

    After one, the first pair is tried alone, and never again joins others if it is refused too.
    """
    shuffled = random.Random(26)
    pairs = [pair for pair in itertools.combinations(choices, 2) if pair[0][0] != pair[1][0]]
    waiting = {frozenset(pair): pair for pair in shuffled.sample(pairs, len(pairs))}
    is_refused_alone = functools.cache(lambda choice: not attempt([choice[1]]))
    lonely, clashing = set(), set()
    while waiting:
        first = next(iter(waiting))
        row = list(waiting.pop(first))
        for choice in [] if lonely & first else shuffled.sample(choices, len(choices)):
            links = {frozenset([choice, other]) for other in row}
            is_free = choice not in lonely and choice[0] not in dict(row) and not links & clashing
            if is_free and len(row) < width and links & waiting.keys():
                row.append(choice)
        if attempt([words for _, words in row]):
            for pair in itertools.combinations(row, 2):
                waiting.pop(frozenset(pair), None)
        else:
            lonely |= set(filter(is_refused_alone, row))
            if len(row) == 2 or not attempt([words for _, words in row[:2]]):
                clashing.add(first)


def write_project(host):
    host.write(f"{HOME}/paper/pyproject.toml", PROJECT, USER)
    host.write(f"{HOME}/paper/requirements.txt", "six\n", USER)
    host.write(f"{HOME}/paper/main.py", "import six\n", USER)


def succeeds(host, words):
    done = host.attempt(f"/src/run {words} --no-gpu-check --json")
    is_bug = any(word in done.stdout + done.stderr for word in ("internal-error", "probe-failed"))
    assert not is_bug, f"{words}: {done.stdout}"
    assert done.returncode in (0, 2, 3), f"{words}: {done.stdout}{done.stderr}"
    assert json.loads(done.stdout)
    return done.returncode == 0


def plans(host, row):
    flags = {words.split()[0]: words for words in row}
    for flag in list(flags):
        for words in COMPANIONS.get(flag, []):
            flags.setdefault(words.split()[0], words)
    return succeeds(host, f"plan {' '.join(flags.values())}")


def prepare(host):
    write_project(host)
    host.copy_in(containers.folder(), "/lab/containers", "root")
    host.write_settings(host.settings() | {"container_mirror": host.url + "/containers"})
    host.run("/src/run lock --cuda 11.7 --no-gpu-check --no-build-deps")
    host.attempt("/src/run doctor --save snapshot.json")
    return list(list_choices(list_settings("up")))


@state(states.wsl, cuda=redist.beside_the_repositories)
def with_every_source(host):
    """NVIDIA's archives are there too."""


@pytest.mark.lab
@pytest.mark.slow
def test_no_two_settings_end_in_an_internal_error(start):
    host = start(with_every_source)
    cover(prepare(host), lambda row: plans(host, row), width=6)


@pytest.mark.lab
@pytest.mark.slow
def test_nor_does_any_beside_a_driver_which_wsl_refuses(start):
    host = start(states.linux)
    rows = [["--install-driver auto", words] for _, words in prepare(host)]
    assert sum(plans(host, row) for row in rows) > len(rows) / 2


@pytest.mark.lab
@pytest.mark.slow
def test_every_bundle_that_can_be_made_can_be_installed():
    def attempt(row):
        if not succeeds(maker, f"bundle -o stack.tar --yes {' '.join(row)}"):
            return False
        with start_isolated() as host:
            carry(maker, host, "stack.tar")
            host.run("tar -xf stack.tar start-wslcuda")
            report = settled(host, "up --bundle stack.tar --no-gpu-check", **START)
            assert "failed" not in results(report).values(), row
        return True

    # The others describe the host or a source, and the scenarios of bundles have them.
    names = {"cuda", "torch", "python", "packages", "with_", "requirement", "no_system", "slim"}
    with Host.start() as maker:
        write_project(maker)
        maker.write_settings(maker.settings() | {"no_build_deps": True, "cuda": "11.7"})
        choices = list_choices(name for name in list_bundle_settings() if name in names | {"as_of"})
        cover(list(choices), attempt, width=5)
