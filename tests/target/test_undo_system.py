"""What undo removes from the system and what it leaves, as real apt sees made-up packages."""

import contextlib
from types import SimpleNamespace

import pytest
from wslcuda.target.apt import default_toolkit
from wslcuda.target.apt.apt_get import Apt
from wslcuda.target.base import system
from wslcuda.target.envs import toolkit_users
from wslcuda.target.nvidia import driver_state
from wslcuda.target.state import backups, journal
from wslcuda.target.undo import undo_packages, undo_system

from tests.target.apt_root import AptRoot, hold, needs_apt, package
from wslcuda.target import Problem

pytestmark = needs_apt

RUN = "1-00000000"
NVCC = "cuda-nvcc-11-7"


def changed(was, becomes, **more):
    """Return a journal's entry for a package."""
    entry = {"was": was, "becomes": becomes, "was_known": bool(was), "was_auto": False}
    return entry | {"left_auto": False} | more


ADDED, PURGED, UPGRADED = changed(None, "1"), changed("1", None), changed("1", "2")
DEPENDENCY = changed(None, "1", left_auto=True)

# The journal, the host now, then what is removed, what is installed, and the warnings' ends.
PACKAGES = {
    "what the run added goes, and nothing else": (
        {"app": ADDED, "lib": DEPENDENCY},
        {
            "installed": [package("app", "lib"), package("lib"), package("orphan")],
            "automatic": ["lib", "orphan"],
        },
        (["app", "lib"], {}, []),
    ),
    "what is gone already is passed over": ({"app": ADDED}, {}, ([], {}, [])),
    "what a later package needs stays": (
        {"app": ADDED, "lib": DEPENDENCY},
        {
            "installed": [package("app", "lib"), package("lib"), package("mine", "lib")],
            "automatic": ["lib"],
        },
        (["app"], {}, ["needed by other packages: lib."]),
    ),
    "what a later package only recommends goes": (
        {"app": ADDED, "lib": ADDED},
        {"installed": [package("app"), package("lib"), package("mine", "lib", Recommends="app")]},
        (["app"], {}, ["needed by other packages: lib."]),
    ),
    "what has been installed by name since stays": (
        {"app": ADDED, "lib": DEPENDENCY},
        {"installed": [package("app", "lib"), package("lib")]},
        (["app"], {}, ["installed by name since: lib."]),
    ),
    "what is on hold stays, with what it needs": (
        {"app": ADDED, "lib": ADDED, "tool": ADDED},
        {"installed": [hold(package("app", "lib")), package("lib"), package("tool")]},
        (["tool"], {}, ["on hold or needed by other packages: app, lib."]),
    ),
    "what was purged comes back in its version": (
        {"old": PURGED},
        {"offered": [package("old"), package("old", version="2")]},
        ([], {"old": "1"}, []),
    ),
    "what was purged comes back in another version, if need be": (
        {"old": PURGED},
        {"offered": [package("old", version="2")]},
        ([], {"old": "2"}, ["a source offers now: old (was 1)."]),
    ),
    "what no source offers stays away": (
        {"old": PURGED},
        {},
        ([], {}, ["no source offers them: old 1."]),
    ),
    "an upgrade is taken back": (
        {"lib": UPGRADED},
        {"installed": [package("lib", version="2")], "offered": [package("lib")]},
        ([], {"lib": "1"}, []),
    ),
    "a later upgrade is left alone": (
        {"lib": UPGRADED},
        {"installed": [package("lib", version="3")], "offered": [package("lib")]},
        ([], {}, []),
    ),
    "nothing is downgraded under a later package": (
        {"lib": UPGRADED},
        {
            "installed": [package("lib", version="2"), package("mine", "lib (>= 2)")],
            "offered": [package("lib")],
        },
        ([], {}, ["cannot meet their needs: lib."]),
    ),
    "nothing comes back at the cost of a later package": (
        {"old": PURGED, "other": PURGED},
        {
            "installed": [package("mine")],
            "offered": [package("old", Conflicts="mine"), package("other")],
        },
        ([], {"other": "1"}, ["cannot meet their needs: old."]),
    ),
    "what was swapped is swapped back": (
        {"old": PURGED, "new": ADDED},
        {"installed": [package("new")], "offered": [package("old", Conflicts="new")]},
        (["new"], {"old": "1"}, []),
    ),
}


@pytest.mark.parametrize(("noted", "state", "outcome"), PACKAGES.values(), ids=PACKAGES)
def test_packages(tmp_path, monkeypatch, noted, state, outcome):
    AptRoot(tmp_path, monkeypatch, **state)
    work = undo_packages.simulate(Apt(), noted)
    remove, versions, warnings = outcome
    assert (work["remove"], work["install"], work["versions"]) == (remove, [*versions], versions)
    for warning, ending in zip(work["warnings"], warnings, strict=True):
        assert warning.endswith(ending)


@pytest.fixture
def set_up(tmp_path, monkeypatch):
    """Return a function that sets up a host after a run, which had no default toolkit to note."""

    @contextlib.contextmanager
    def open_apt(_noted):
        yield SimpleNamespace(apt=Apt(), build_real_apt=Apt)

    def build(noted=None, uses=(), wsl=2, gpu_jobs=(), **state):
        apt = AptRoot(tmp_path, monkeypatch, **state)
        monkeypatch.setattr(undo_system, "_open_earlier_apt", open_apt)
        monkeypatch.setattr(toolkit_users, "observe", lambda: {"uses": uses, "unseen": []})
        monkeypatch.setattr(system, "observe", lambda: {"wsl": wsl})
        monkeypatch.setattr(driver_state, "list_gpu_jobs", lambda: gpu_jobs)
        monkeypatch.setattr(driver_state, "REBOOT_MARKER", str(tmp_path / "reboot-due"))
        monkeypatch.setattr(default_toolkit, "observe", lambda: {"path": None})
        journal.open_system_part(RUN).update(lambda content: content.update(packages=noted or {}))
        return apt

    return build


def simulate():
    return undo_system.simulate(RUN, "runs-owner", "/runs-venv", venv_stays=False)


def use(user, venv, cuda="11.7", compiler=""):
    return {"user": user, "venv": venv, "cuda": cuda, "compiler": compiler}


BOTH = [NVCC, "g++-11"]
# The one use, then what is removed, and the start of the warning.
USES = {
    "the run's own environment": (use("runs-owner", "/runs-venv"), BOTH, None),
    "another of the caller's": (
        use(system.find_caller()["name"], "/mine"),
        BOTH,
        "/mine uses what goes",
    ),
    "another user's": (use("ann", "/anns"), [], "CUDA 11.7 stays, because it is in use by ann's"),
    "another of the owner's": (use("runs-owner", "/second"), [], "CUDA 11.7 stays"),
    "another user's, of another toolkit": (use("ann", "/anns", "12.4"), BOTH, None),
    "another user's, of the compiler": (use("ann", "/anns", "12.4", "g++-11"), [], "CUDA 12.4"),
}


@pytest.mark.parametrize(("one_use", "remove", "warning"), USES.values(), ids=USES)
def test_whose_use_keeps_a_toolkit(set_up, one_use, remove, warning):
    set_up(dict.fromkeys(BOTH, ADDED), [one_use], installed=map(package, BOTH))
    work = simulate()
    assert work["remove"] == remove
    assert len(work["warnings"]) == (1 if warning else 0)
    assert all(text.startswith(warning) for text in work["warnings"])


def test_beside_a_toolkit_that_stays_only_purged_toolkits_come_back(set_up):
    purged = ["cuda-nvcc-10-2", "nvidia-driver-535"]
    noted = {NVCC: ADDED} | dict.fromkeys(purged, PURGED)
    set_up(noted, [use("ann", "/anns")], installed=[package(NVCC)], offered=map(package, purged))
    work = simulate()
    assert (work["remove"], work["install"]) == ([], ["cuda-nvcc-10-2"])


@pytest.mark.parametrize(
    ("given_up", "changes"),
    [(["ann's /anns"], [["install", NVCC + "-"], ["purge", NVCC]]), ([], [])],
)
def test_a_use_that_the_plan_did_not_give_up_keeps_the_toolkit(set_up, given_up, changes):
    apt = set_up({NVCC: ADDED}, [use("ann", "/anns")], installed=[package(NVCC)])
    undo_system.converge(RUN, [NVCC], check=False, given_up=given_up)
    assert apt.changes == changes


def test_no_more_goes_than_the_plan_showed(set_up):
    apt = set_up(dict.fromkeys(BOTH, ADDED), installed=map(package, BOTH))
    with pytest.raises(Problem) as raised:
        undo_system.converge(RUN, [NVCC], check=False)
    assert (raised.value.code, raised.value.evidence) == ("plan-outdated", ["g++-11"])
    assert apt.changes == []
    assert journal.open_system_part(RUN).exists


def test_settings_from_before_the_run_are_not_purged(set_up):
    noted = {"again": changed(None, "1", was_known=True), "new": ADDED}
    apt = set_up(noted, installed=map(package, noted))
    undo_system.converge(RUN, None, check=False)
    assert apt.changes == [["install", "again-", "new-"], ["purge", "new"]]
    assert not journal.open_system_part(RUN).exists


def test_a_driver_does_not_go_under_a_running_job(set_up):
    driver = "nvidia-driver-535"
    apt = set_up({driver: ADDED}, wsl=None, gpu_jobs=["7, python"], installed=[package(driver)])
    with pytest.raises(Problem) as raised:
        undo_system.converge(RUN, None, check=False)
    assert (raised.value.code, apt.changes) == ("gpu-busy", [])


def write_as_run(path, text):
    backups.Backups(backups.SYSTEM_ROOT, journal.open_system_part(RUN)).write(str(path), text)


# The text before the run, now and after the undo, then the warning. The run wrote "ours".
FILES = {
    "added": (None, "ours", None, None),
    "added, then edited": (None, "mine", "mine", "has been changed since"),
    "replaced": ("old", "ours", "old", None),
    "replaced, then edited": ("old", "mine", "mine", "What it held before is in"),
    "replaced, then deleted": ("old", None, "old", None),
}


@pytest.mark.parametrize(("before", "now", "after", "warning"), FILES.values(), ids=FILES)
def test_files(set_up, before, now, after, warning):
    file = set_up().root / "file"
    if before:
        file.write_text(before)
    write_as_run(file, b"ours")
    file.unlink()
    if now:
        file.write_text(now)
    warnings = simulate()["warnings"]
    assert [warning in text for text in warnings] == ([True] if warning else [])
    undo_system.converge(RUN, None, check=False)
    assert (file.read_text() if file.exists() else None) == after


def test_a_file_that_a_package_owns_now_stays(set_up):
    apt = set_up(installed=[package("cuda-keyring")])
    keyring = apt.root / "cuda.gpg"
    write_as_run(keyring, b"key")
    apt.write("var/lib/dpkg/info/cuda-keyring.list", f"{keyring}\n")
    work = simulate()
    assert work["deleted"] == []
    assert work["warnings"] == [f"{keyring} stays, because cuda-keyring now owns it."]


@pytest.mark.parametrize("is_source_ours", [True, False])
def test_a_keyring_goes_only_with_the_sources_that_name_it(set_up, is_source_ours):
    apt = set_up()
    keyring, source = apt.root / "cuda.gpg", apt.root / "etc/apt/sources.list.d/cuda.list"
    line = f"deb [signed-by={keyring}] file:/nowhere /\n"
    write_as_run(keyring, b"key")
    if is_source_ours:
        write_as_run(source, line.encode())
    else:
        apt.write(source, line)
    assert simulate()["deleted"] == ([str(keyring), str(source)] if is_source_ours else [])
