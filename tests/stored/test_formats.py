"""What users have stored still opens. A sample is never edited: a new format adds one."""

import json
from pathlib import Path

import msgspec
import pytest
from wslcuda.target.base import files
from wslcuda.target.state import journal, record

import wslcuda
from tests.evidence import machine
from wslcuda import UsageError, lockfile, stored
from wslcuda.api import undo
from wslcuda.machine.model import Record
from wslcuda.settings import sources
from wslcuda.solve.pins.gather import gather_constraints
from wslcuda.target import Problem

SAMPLES = Path(__file__).parent / "samples"
HOME = {"home": "."}


def sample(name, **changes):
    return json.dumps(json.loads((SAMPLES / name).read_text()) | changes).encode()


def journal_part(kind, **changes):
    files.write(f"./part/{kind}.json", sample(f"journal-1-{kind}.json", **changes))
    return journal.Part("./part", kind).read()


def lock(content=None, **changes):
    Path(lockfile.NAME).write_bytes(content or sample("lock-1.json", **changes))
    return sources.gather({"locked": True}).lock


def test_settings():
    request = sources.gather({}, SAMPLES / "settings-1.yml")
    assert (request.cuda, request.python, request.venv) == ("11.7", "3.10", "~/paper/.venv")
    assert (request.nightly, request.purge, request.gpu) == (False, "none", ("RTX 3080", "sm_75"))


def test_record():
    files.write(record.get_path(HOME), sample("record-1.json"))
    read = msgspec.convert(record.read(HOME), Record)
    assert (read.cuda, read.environments[read.venv].torch) == ("11.7", "2.0.1+cu117")
    assert list(read.proofs) == [read.venv]


def test_journal():
    run = msgspec.convert(journal_part("run") | {"name": "1", "has_system_part": True}, undo.Run)
    assert (run.owner, run.stack.cuda, run.record) == ("dev", "11.7", Record())
    assert journal_part("system")["packages"]["libcuda1"]["was"].startswith("535.")
    assert journal_part("environment")["install"]["packages"]["torch"] == [None, "2.0.1+cu117"]
    assert journal_part("folder")["made"]["earlier"].startswith("libtorch.before-")


def test_lock_file_of_a_home():
    read = lock(sample("lock-2.json"))
    assert (read.home_toolkit.source, read.compiler["gxx"].version[:7]) == ("nvidia", "11.4.0=")
    request = sources.gather({"locked": True})
    assert gather_constraints(request, machine()).rootless


def test_lock_file_of_a_conda_project():
    read = lock(sample("lock-3.json"))
    assert (read.conda["x264"].version[:6], read.packages["torch"]) == ("1!164.", "2.8.0")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lock_file(encoding):
    read = lock((SAMPLES / "lock-1.json").read_text().replace("\n", "\r\n").encode(encoding))
    assert (read.cuda, read.python, read.packages["torch"]) == ("11.7", "3.11", "2.0.1+cu117")
    assert read.toolkit["cuda-nvcc-11-7"] == "11.7.1-1"


def test_snapshot():
    path = str(SAMPLES / "snapshot-1.json")
    [host] = wslcuda.doctor(from_=path, no_gpu_check=True).hosts
    assert (host.environment.packages["torch"], host.result) == ("2.0.1+cu117", "ok")
    assert wslcuda.status(from_=path).hosts[0].toolkits[0].version == "11.7"
    assert wslcuda.pick(from_=path, offline=True).stack.variant == "cu117"
    [host] = wslcuda.plan(from_=path, offline=True, cuda="12.4").hosts
    assert "cuda-toolkit-12-4" in [item for step in host.steps for item in step.items]


def test_a_snapshot_without_a_files_details_opens():
    content = json.loads(sample("snapshot-1.json"))
    content["evidence"]["toolkits"]["profile"] = {}
    Path("given.json").write_text(json.dumps(content))
    [host] = wslcuda.plan(from_="given.json", offline=True, cuda="11.7").hosts
    assert ("cuda_toolkit", "write") in [(step.role, step.action) for step in host.steps]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: sample("snapshot-1.json", format=2), "newer wslcuda"),
        (lambda: sample("snapshot-1.json", evidence={"system": 1}), "no snapshot: in its evidence"),
        (lambda: sample("lock-1.json"), "no snapshot"),
        (lambda: b'{"a":' * 200_000, "nested too deeply"),
    ],
)
def test_a_bad_snapshot_is_named(content, message):
    Path("given.json").write_bytes(content())
    with pytest.raises(UsageError, match=message):
        wslcuda.doctor(from_="given.json")


def test_a_newer_format_is_refused_as_such():
    files.write(record.get_path(HOME), sample("record-1.json", format=2))
    for read in (lambda: record.read(HOME), lambda: journal_part("system", format=2, files=0)):
        with pytest.raises(Problem, match="newer wslcuda"):
            read()
    with pytest.raises(UsageError, match="newer wslcuda"):
        lock(format=4, wheels=0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[" * 200_000, "nested too deeply"),
        (b" " * (stored.MAX_BYTES + 1), "larger than 16 MiB"),
        (b"<<<<<<< HEAD", "line 1 column 1"),
        (sample("lock-1.json", toolkit={"openssh-server": "1"}), "no part of CUDA 11.7"),
        (sample("lock-1.json", toolkit={"g++-11": "1\nPin-Priority: 1"}), "toolkit"),
        (sample("lock-1.json", wheels={"-e .": {"version": "1", "sha256": []}}), "wheels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_lock_file_is_named(content, message):
    with pytest.raises(UsageError, match=message):
        lock(content)


def test_a_lock_steers_the_request_or_says_what_differs():
    lock()

    def steered(distro="debian:12", **settings):
        return gather_constraints(
            sources.gather({"locked": True, **settings}), machine(distro=distro)
        )

    request = steered(torch="2.0")
    assert (request.torch, request.python, request.no_build_deps) == ("2.0.1+cu117", "3.11", True)
    with pytest.raises(Problem) as caught:
        steered("ubuntu:22.04")
    assert caught.value.hint.endswith("wslcuda up --no-system --locked")
    assert steered("ubuntu:22.04", no_system=True).cuda == "11.7"
    with pytest.raises(Problem) as caught:
        steered(python="3.10", nightly=True)
    assert len(caught.value.evidence) == 2
