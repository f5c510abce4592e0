"""Under sudo, as `nobody`. The first tests need root, which ./run test has."""

import json
import os
import pwd
import tempfile
import time
from pathlib import Path

import pytest
from wslcuda.target.base import as_user, system
from wslcuda.target.state import record

from wslcuda import stored
from wslcuda.inputs import project
from wslcuda.inputs.reader import Reader
from wslcuda.results import UsageError
from wslcuda.settings import sources
from wslcuda.solve.pins import uv_project
from wslcuda.target import Problem

needs_root = pytest.mark.lab
LOCK = {"format": 1, "cuda": "11.7"}


@pytest.fixture
def canary(monkeypatch):
    """A file of root's, seen from a folder of the user who called sudo."""
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o755)
        (top / "canary").write_text("secret\n")
        (top / "canary").chmod(0o600)
        (top / "clone").mkdir()
        os.chown(top / "clone", pwd.getpwnam("nobody").pw_uid, -1)
        monkeypatch.chdir(top / "clone")
        monkeypatch.setenv("SUDO_USER", "nobody")
        yield top / "canary"


@needs_root
def test_under_sudo_a_clones_settings_read_nothing_of_roots(canary):
    Path("wslcuda.yml").write_text(f"requirement: {canary}")
    with pytest.raises(UsageError, match="only the rights of nobody") as raised:
        project.read(sources.gather({}))
    assert "secret" not in str(raised.value)


@needs_root
def test_what_is_written_under_sudo_is_the_users_and_a_named_link_reaches_no_further(canary):
    stored.write("out/a.lock", LOCK)
    assert [Path(path).owner() for path in ("out", "out/a.lock")] == ["nobody"] * 2
    for name, target in (("old", canary), ("new", canary.with_name("new"))):
        os.symlink(target, name)
        with pytest.raises(Problem, match="Permission denied"):
            stored.write(name, LOCK)
    assert (canary.read_text(), canary.with_name("new").exists()) == ("secret\n", False)


@needs_root
def test_a_look_at_a_users_files_that_never_ends_is_given_up(canary):
    with pytest.raises(Problem, match="files of nobody gave no answer"):
        as_user.call(system.find_owner(), time.sleep, 60, limit_s=0.2)
    assert as_user.call(system.find_owner(), os.getgroups) == [pwd.getpwnam("nobody").pw_gid]


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_is_followed_only_if_it_was_named(exists):
    if exists:
        stored.write("real", LOCK | {"cuda": "11.6"})
    os.symlink("real", "wslcuda.lock")
    with pytest.raises(Problem, match="is a link to real"):
        stored.write("wslcuda.lock", LOCK, was_named=False)
    stored.write("wslcuda.lock", LOCK)
    assert (json.loads(Path("real").read_text()), os.readlink("wslcuda.lock")) == (LOCK, "real")


def test_a_file_of_another_kind_is_saved_and_an_earlier_one_of_ours_is_not():
    warnings = []
    for text in ("import torch\n", '{"format": 1}', "", json.dumps(LOCK)):
        Path("train.py").write_text(text)
        stored.write("train.py", LOCK, warnings=warnings)
    saved = sorted(Path().glob("train.py.before-*"))
    assert [file.read_text() for file in saved] == ["import torch\n", '{"format": 1}']
    assert [file.name in text for file, text in zip(saved, warnings, strict=True)] == [True] * 2


@pytest.mark.parametrize(
    "read",
    [
        lambda: sources.gather({}),
        lambda: Reader().read_text("wslcuda.yml", was_typed=True),
        lambda: Reader().read_text("/dev/zero", was_typed=True),
        lambda: Reader().read_text("/dev/stdin"),
        lambda: stored.read("wslcuda.yml", dict, "snapshot", 1, was_typed=True),
    ],
)
def test_a_pipe_or_a_device_is_refused(read):
    os.mkfifo("wslcuda.yml")
    with pytest.raises(UsageError, match="not a regular file"):
        read()


def test_the_shells_own_pipe_is_read_where_it_was_typed():
    reader, writer = os.pipe()
    os.write(writer, b"six\n")
    os.close(writer)
    path = f"/dev/fd/{reader}"
    assert list(map(str, project.read(sources.gather({"requirement": path})).lines)) == [
        f"{path}, line 1: six"
    ]
    os.close(reader)


def test_a_pipe_in_a_uv_project_is_passed_over():
    Path("pyproject.toml").touch()
    os.mkfifo("uv.lock")
    assert uv_project.find(Path.cwd()) is None


@pytest.mark.parametrize("plant", [os.mkfifo, lambda path: path.write_text("{}" + " " * (1 << 20))])
def test_a_record_that_is_a_pipe_or_too_large_is_damaged_and_kept(plant):
    owner = system.find_owner()
    path = Path(record.get_path(owner))
    path.parent.mkdir(parents=True)
    for _ in range(2):
        path.unlink(missing_ok=True)
        plant(path)
        assert record.read(owner)["damaged"]
        record.write(None, {})
    assert len(list(path.parent.glob("record.json.damaged*"))) == 2
