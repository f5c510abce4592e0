import contextlib
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import Phase, settings

from tests.lab import overlay, schedule

# No shrinking: it takes minutes, and these examples are short already.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.scenarios.cli")

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the other scenarios")
    parser.addoption("--slow", action="store_true", help="run all, also what takes minutes each")
    parser.addoption("--shard", metavar="K/N", help="run only the Kth of N parts of like length")


def can_start_containers():
    return os.geteuid() == 0 and shutil.which("podman")


def pytest_configure(config):
    if can_start_containers() and not overlay.find_run_folder():
        stack = contextlib.ExitStack()
        stack.enter_context(overlay.new_run())
        config.add_cleanup(stack.close)


@pytest.hookimpl(trylast=True)  # After -k and -m have chosen.
def pytest_collection_modifyitems(config, items):
    left_out = {"slow"} if config.getoption("--full") else {"slow", "full"}
    chosen = [
        item
        for item in items
        if config.getoption("--slow") or not any(map(item.get_closest_marker, left_out))
    ]
    if shard := config.getoption("--shard"):
        number, count = map(int, shard.split("/"))
        chosen = schedule.split(chosen, count)[number - 1]
    kept = set(chosen)
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    items[:] = schedule.order(chosen, workers)


def pytest_runtest_setup(item):
    if item.get_closest_marker("lab") and not can_start_containers():
        reason = "the lab needs root and podman; ./run test arranges both"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)


@pytest.fixture(autouse=True)
def no_own_settings(request, monkeypatch, tmp_path):
    """Keep the developer's settings and record out of the tests that run on this machine."""
    if request.node.get_closest_marker("lab"):
        return
    for name in list(os.environ):
        if name.startswith(("WSLCUDA_", "XDG_", "SUDO_", "VIRTUAL_ENV", "CONDA_PREFIX")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("WSLCUDA_ADDON_MIRROR", "none")  # No test asks a real host.
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path))  # pip's extra indexes may be set there.
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real captures in ../shared, which are not ours to ship")
    return SHARED
