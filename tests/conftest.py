import os
import shutil
from pathlib import Path

import pytest
from hypothesis import Phase, settings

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
    parser.addoption("--full", action="store_true", help="also run the slow scenarios")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if "full" in item.keywords])
        items[:] = [item for item in items if "full" not in item.keywords]


def pytest_runtest_setup(item):
    if item.get_closest_marker("lab") and (os.geteuid() != 0 or not shutil.which("podman")):
        reason = "the lab needs root and podman; ./run test arranges both"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


@pytest.fixture(autouse=True)
def no_own_settings(request, monkeypatch, tmp_path):
    """Keep the developer's settings and record out of the tests that run on this machine."""
    if request.node.get_closest_marker("lab"):
        return
    for name in list(os.environ):
        if name.startswith(("WSLCUDA_", "XDG_", "SUDO_", "VIRTUAL_ENV", "CONDA_PREFIX")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real captures in ../shared, which are not ours to ship")
    return SHARED
