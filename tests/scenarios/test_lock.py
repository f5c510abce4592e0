"""A stack is locked on one host, and reproduced or refused on another."""

import json

import pytest

from tests.lab import cache, cuda_packages, cuda_repository, states
from tests.lab.host import HOME, USER
from tests.lab.states import state
from tests.scenarios import common
from tests.scenarios.cli import QUICKLY, VENV, fingerprint, items, refused, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

LOCKED = "up --yes --locked --no-gpu-check"


def with_a_newer_patch():
    def build(root):
        old, new = (list(cuda_packages.toolkit("11.7", native=False)) for _ in range(2))
        for package in new:
            package.version = "11.7.2-1"
        cuda_repository.publish(root / "wsl-ubuntu/x86_64", old + new, "sha1")

    return cache.cached(
        "two-patches", build, cuda_repository.folder() / "wsl-ubuntu/x86_64/InRelease"
    )


def stack(host):
    return host.run(f"dpkg-query -W '*-11-7' g++-11; {VENV}/bin/pip list --format freeze").split(
        "\n"
    )


@state(common.installed)
def locked(host):
    host.run(f"{VENV}/bin/pip -q install six typing-extensions==4.9.0")
    report = wslcuda(host, f"lock {QUICKLY}")
    return {"report": report, "lock": json.loads(host.run("cat wslcuda.lock"))}


@state(states.wsl, cuda=with_a_newer_patch)
def elsewhere(host):
    give(host, locked.result["lock"])


@state(elsewhere)
def reproduced(host):
    wslcuda(host, LOCKED)


@pytest.fixture
def lock():
    return locked.result["lock"]


def give(host, lock):
    host.write(f"{HOME}/wslcuda.lock", json.dumps(lock), USER)


def test_a_stack_is_locked_before_it_is_installed(start):
    first = start(states.wsl)
    before = fingerprint(first)
    report = wslcuda(first, "lock --cuda 11.7 -o whole.lock")
    assert (report["lock_file"], fingerprint(first)) == (f"{HOME}/whole.lock", before)
    whole = json.loads(first.run("cat whole.lock"))
    assert whole["toolkit"]["cuda-nvcc-11-7"] == "11.7.1-1"
    assert "libgdal-dev" in whole["build_deps"]
    assert {"torch", "numpy", "pip", "typing-extensions"} <= set(whole["wheels"])
    assert "libgdal-dev" in items(wslcuda(first, "plan --locked whole.lock"), "install")


def test_a_toolkit_alone_is_locked_but_not_as_a_pylock(start):
    host = start(states.wsl)
    wslcuda(host, "lock --cuda 11.7 --torch none --no-build-deps")
    content = json.loads(host.run("cat wslcuda.lock"))
    assert (content["toolkit"]["cuda-nvcc-11-7"], content["wheels"]) == ("11.7.1-1", {})
    done = host.attempt("/src/run lock --cuda 11.7 --torch none --no-build-deps -o pylock.toml")
    assert (done.returncode, "this stack has none" in done.stderr) == (2, True)


def test_lock_keeps_what_is_installed(start, lock):
    first = start(locked)
    assert "not locked: six." in " ".join(locked.result["report"]["warnings"])
    assert lock["wheels"]["typing-extensions"]["version"] == "4.9.0"
    digest = first.run("sha256sum /lab/torch/whl/cu117/torch-2.0.1*cp311*.whl").split()[0]
    assert digest in lock["wheels"]["torch"]["sha256"]
    assert first.url.removeprefix("http://") not in json.dumps(lock)
    assert wslcuda(first, LOCKED)["steps"] == []


@pytest.mark.parametrize(
    ("path", "value", "code", "named"),
    [
        ("toolkit cuda-nvcc-11-7", "11.7.0-1", "lock-expired", "cuda-nvcc-11-7 11.7.0-1"),
        ("build_deps", {"gdal-bin": "0.1"}, "lock-expired", "gdal-bin 0.1"),
        ("wheels numpy version", "1.26.99", "lock-expired", "numpy 1.26.99"),
        ("wheels torchaudio version", "2.0.9+cu117", "lock-expired", "torchaudio 2.0.9"),
        ("wheels torch sha256", ["0" * 64], "wrong-hash", "torch 2.0.1+cu117"),
        ("platform version", "11", "lock-differs", "debian 11"),
    ],
)
def test_what_differs_or_has_expired_is_refused_by_name(start, lock, path, value, code, named):
    second = start(elsewhere)
    *parents, last = path.split()
    place = lock
    for key in parents:
        place = place[key]
    place[last] = value
    give(second, lock)
    assert named in " ".join(refused(second, LOCKED, code)["evidence"])


def test_another_host_gets_the_same_stack_though_newer_versions_are_there(start):
    error = refused(start(elsewhere), f"{LOCKED} --cuda 11.8", "lock-differs")
    assert "11.7" in " ".join(error["evidence"])
    first, second = start(locked), start(reproduced)
    assert stack(second) == [line for line in stack(first) if not line.startswith("six")]
    assert wslcuda(second, LOCKED)["steps"] == []


def test_a_wheel_that_drifted_goes_back_and_a_newer_package_is_refused(start):
    second = start(reproduced)
    second.run(f"{VENV}/bin/pip -q install --upgrade typing-extensions")
    assert items(wslcuda(second, LOCKED), "install") == ["typing-extensions 4.9.0"]
    second.apt_install("cuda-gdb-11-7")
    evidence = refused(second, LOCKED, "lock-differs")["evidence"]
    assert evidence == ["cuda-gdb-11-7 is locked at 11.7.1-1, and 11.7.2-1 is installed."]
