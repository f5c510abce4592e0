"""undo's judgement, on folders that are laid out as an environment."""

import hashlib
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from wslcuda.target.apt import dpkg, system_journal
from wslcuda.target.apt.apt_get import Simulation
from wslcuda.target.base import distributions, system
from wslcuda.target.envs import damage, extra_packages, undo_environment, venv_backup
from wslcuda.target.space import folder_removal
from wslcuda.target.state import created_folders, journal, ownership
from wslcuda.target.undo import undo_packages, undo_system

from wslcuda.api import undo_steps
from wslcuda.engine import host_record
from wslcuda.machine.model import Record, Remembered
from wslcuda.results import Stack
from wslcuda.target import Problem

RUN = "1-00000000"
SITE = "lib/python3.11/site-packages"
EMPTY = hashlib.sha256().hexdigest()


@pytest.fixture
def venv(tmp_path):
    (tmp_path / "v" / SITE).mkdir(parents=True)
    (tmp_path / "v" / SITE / "_virtualenv.py").touch()
    return tmp_path / "v"


def install(venv, name, more=(), has_hashes=True):
    paths = [f"{name}.py", f"{name}-1.dist-info/INSTALLER", f"{name}-1.dist-info/RECORD", *more]
    for path in paths:
        (venv / SITE / path).parent.mkdir(parents=True, exist_ok=True)
        (venv / SITE / path).write_text("")
    rows = [f"{path},sha256={EMPTY},0\n" if has_hashes else f"{path},,\n" for path in paths]
    rows[2] = paths[2] + ",,\n"
    (venv / SITE / paths[2]).write_text("".join(rows))


def begin(venv):
    """As a run did before there were manifests."""
    created = {"had_folder": False, "digests": {f"{SITE}/_virtualenv.py": EMPTY}}
    backup = venv_backup.Backup(str(venv), RUN)
    backup.part.update(lambda content: content.update(created=created))
    backup.create()
    return backup


def simulate_undo(venv):
    return undo_environment.simulate(str(venv), RUN, system.find_owner()["name"])


def test_an_older_journal_that_lacks_a_wheels_data_files_still_takes_them_back(venv):
    backup = begin(venv)
    install(venv, "deck", ["../../../etc/jupyter/deck.json"])
    backup.finalize()
    venv_backup.unmark_installing(str(venv))
    backup.part.update(lambda content: content["install"]["paths"].remove("etc/jupyter/deck.json"))
    assert simulate_undo(venv)["deletes_all"]
    (venv / "etc/jupyter/mine.json").touch()
    assert not simulate_undo(venv)["deletes_all"]


def test_a_file_that_nothing_proves_ours_stays(venv):
    backup = begin(venv)
    install(venv, "plain", has_hashes=False)
    backup.finalize()
    venv_backup.unmark_installing(str(venv))
    assert "edited, so their packages stay: plain.py." in simulate_undo(venv)["warnings"][0]
    ownership.add_installed(str(venv), [f"{SITE}/plain.py"])
    assert simulate_undo(venv)["deletes_all"]


def test_bytecode_that_a_wheel_brings_is_still_ours_once_python_has_renewed_it(venv):
    bytecode = "__pycache__/old.cpython-311.pyc"
    install(venv, "old", [bytecode, "sourceless.pyc"])
    for path in (bytecode, "sourceless.pyc"):
        (venv / SITE / path).write_text("other")
    sorted_out = ownership.sort(str(venv))
    assert f"{SITE}/{bytecode}" in sorted_out.ours
    assert f"{SITE}/sourceless.pyc" in sorted_out.others


def test_a_wheels_empty_folder_and_a_modules_bytecode_keep_no_environment(venv):
    backup = begin(venv)
    install(venv, "old")
    for folder in ("old.libs", "__pycache__"):
        (venv / SITE / folder).mkdir()
    (venv / SITE / "__pycache__/old.cpython-311.pyc").touch()
    backup.finalize()
    venv_backup.unmark_installing(str(venv))
    assert simulate_undo(venv)["deletes_all"]
    (venv / SITE / "old.libs/mine.so").touch()
    assert not simulate_undo(venv)["deletes_all"]
    venv_backup.remove_files(str(venv), {f"{SITE}/old.py"})
    assert not (venv / SITE / "__pycache__").exists()


def test_after_a_kill_every_package_that_goes_is_named(venv):
    begin(venv)
    install(venv, "mine")
    [step] = undo_steps.list_environment_steps(simulate_undo(venv), str(venv))
    assert step.note == "that run created it, with mine 1"


def test_only_compiled_and_large_files_stay_hard_links(venv, tmp_path):
    names = ["a.py", "a.h", "libcudnn.so.8", "_C.so", "weights.bin"]
    for name in names:
        (tmp_path / name).write_bytes(bytes(9 << 20) if name == "weights.bin" else b"x")
        os.link(tmp_path / name, venv / name)
    damage.unshare(str(venv), [*names, "removed.py"])
    assert [(venv / name).stat().st_nlink for name in names] == [1, 1, 2, 2, 2]
    assert [bool((venv / name).stat().st_mode & 0o222) for name in names] == [1, 1, 0, 0, 0]
    assert (venv / "a.py").stat().st_mtime_ns == (tmp_path / "a.py").stat().st_mtime_ns


def test_a_file_is_whole_at_every_step_of_its_copying(venv, tmp_path):
    path, seen = venv / "METADATA", set()
    (tmp_path / "cached").write_text("Name: torch")
    os.link(tmp_path / "cached", path)

    def read_meanwhile(*_):
        seen.add((path.read_text(), path.stat().st_nlink) if path.exists() else None)

    sys.setprofile(read_meanwhile)  # Before and after each call, as another process could.
    try:
        damage.unshare(str(venv), [path.name])
    finally:
        sys.setprofile(None)
    assert seen == {("Name: torch", 2), ("Name: torch", 1)}


def test_a_copy_that_a_kill_has_left_is_ours_and_in_no_later_ones_way(venv, tmp_path):
    (venv / "wslcuda").mkdir(exist_ok=True)
    for name in ownership.SCRATCH:
        (venv / name).write_text("half of a longer file")
    assert ownership.select_unproven(str(venv), ownership.SCRATCH) == []
    (tmp_path / "cached").write_text("x")
    os.link(tmp_path / "cached", venv / "a.py")
    damage.unshare(str(venv), ["a.py"])
    assert (venv / "a.py").read_text() == "x"
    assert not any((venv / name).exists() for name in ownership.SCRATCH)


def test_pips_own_record_is_read_right():
    site = Path(pytest.__file__).parents[4]
    paths = distributions.list_installed(str(site))["pytest"].list_paths()
    assert paths
    assert ownership.select_unproven(str(site), paths) == []


def test_a_purged_package_comes_back_in_the_version_on_offer(monkeypatch):
    monkeypatch.setattr(dpkg, "read_versions_on_disk", lambda: {"upgraded": "2"})
    monkeypatch.setattr(system_journal, "read_automatic", set)
    apt = SimpleNamespace(
        list_versions=lambda _: {"purged": ["2"], "upgraded": ["2"]},
        pin_versions=lambda *_, **__: apt,
        simulate=lambda *_, **__: Simulation({}, [], []),
        measure=lambda _: {},
    )
    noted = {"purged": {"was": "1", "becomes": None}, "upgraded": {"was": "1", "becomes": "2"}}
    work = undo_packages.simulate(apt, noted)
    assert work["install"] == ["purged"]
    assert [warning.rpartition(": ")[2] for warning in work["warnings"]] == [
        "upgraded 1.",
        "purged (was 1).",
    ]


@pytest.mark.parametrize(("automatic", "claimed"), [({"binutils"}, {"make"}), (set(), set())])
def test_an_older_journal_tells_an_install_by_name_unless_no_mark_was_written(
    monkeypatch, automatic, claimed
):
    names = ["make", "binutils", "cuda-11-7", "g++-11", "libjpeg-dev"]
    monkeypatch.setattr(dpkg, "read_versions_on_disk", lambda: dict.fromkeys(names, "1"))
    monkeypatch.setattr(system_journal, "read_automatic", lambda: automatic)
    assert undo_packages.find_claimed({name: {"was": None} for name in names}) == claimed


def test_a_default_that_somebody_chose_since_is_not_the_runs():
    noted = {"packages": {}, "chosen_default": "/a", "default": {"path": "/b"}}
    assert [undo_system._is_runs_default(path, noted) for path in ("/a", "/c")] == [True, False]


def test_a_conda_environment_that_the_run_did_not_make_stays(venv):
    work = created_folders.simulate_undo(str(venv), RUN, system.find_owner()["name"])
    assert undo_steps.list_folder_steps(work, str(venv)) == []
    assert "stays as it is" in undo_steps.list_folder_warnings(work, str(venv), is_conda=True)[0]


def test_twenty_runs_are_kept_and_one_can_be_chosen_by_its_owner():
    runs = [journal.begin({"owner": "ann" if number == 7 else "dev"}) for number in range(22)]
    assert journal.list_runs(os.path.expanduser("~/.local/state/wslcuda/journal")) == runs[2:]
    assert (journal.find_last_run()["name"], journal.find_last_run("ann")["name"]) == (
        runs[-1],
        runs[7],
    )


@pytest.mark.parametrize("is_pipe", [True, False])
def test_a_journal_that_is_a_pipe_or_too_large_is_damaged(venv, is_pipe):
    part = journal.open_environment_part(str(venv), RUN)
    path = Path(part.folder, "environment.json")
    path.parent.mkdir(parents=True)
    if is_pipe:
        os.mkfifo(path)
    else:
        path.touch()
        os.truncate(path, 30 << 30)
    with pytest.raises(Problem, match="is damaged"):
        part.read()


def test_a_newer_note_of_additions_is_ignored(venv):
    (venv / "wslcuda").mkdir()
    for version, count in ((1, 1), (2, 0)):
        note = {"format": version, "specs": {"key": {"six": "1"}}}
        (venv / "wslcuda/additions.json").write_text(json.dumps(note))
        assert len(extra_packages.observe(str(venv))) == count


def test_an_admins_undo_keeps_what_the_owner_has_recorded_since():
    asked = Remembered("11.7")
    now = Record("11.7", "/own", {"/admins": asked, "/own": asked}, {"/own": "proof"})
    left = host_record.remove_run(
        now, Record(), Stack(cuda="11.7", venv="/admins"), stays_whole=False
    )
    assert left == Record("11.7", "/own", {"/own": asked})


def test_a_wrong_hash_that_came_with_the_wheel_is_no_edit(venv):
    """As in pytorch/pytorch#97153 and #2596."""
    install(venv, "torch")
    names = ["torch-1.dist-info/METADATA", "libtorch.so", "torch.py"]
    for name in names:
        (venv / SITE / name).write_text("x")
    (venv / SITE / "torch-1.dist-info/RECORD").write_text(
        "".join(f"{name},sha256=A,7\n" for name in names)
    )
    paths = [f"{SITE}/{name}" for name in names]
    ownership.add_installed(str(venv), paths)
    assert ownership.select_unproven(str(venv), paths) == []
    (venv / SITE / "libtorch.so").write_text("y")
    assert ownership.select_unproven(str(venv), paths) == [f"{SITE}/libtorch.so"]


def test_an_edit_between_a_kill_and_its_undo_stays(venv):
    install(venv, "earlier")
    venv_backup.Backup(str(venv), RUN).create()
    install(venv, "half")
    (venv / SITE / "earlier.py").unlink()
    (venv / SITE / "earlier.py").write_text("# mine")
    undo_environment.converge(str(venv), RUN, check=False)
    assert [file.name for file in (venv / SITE).glob("[eh]*.py")] == ["earlier.py"]
    assert (venv / SITE / "earlier.py").read_text() == "# mine"


def test_remove_takes_our_files_and_leaves_an_edited_or_added_one_whatever_its_date(venv):
    install(venv, "a", ["a_data.txt"])
    begin(venv)
    ownership.add(str(venv), [f"{SITE}/a.py", f"{SITE}/a_data.txt"])
    for name in (f"{SITE}/a_data.txt", "notes.txt"):
        (venv / name).write_text("mine")
        os.utime(venv / name, (0, 0))
    folder_removal.remove(str(venv), None)
    assert [(venv / name).read_text() for name in (f"{SITE}/a_data.txt", "notes.txt")] == [
        "mine"
    ] * 2
    assert not (venv / SITE / "a.py").exists()
