"""A bundle that is not exactly as it was written is refused before anything is asked of a host."""

import io
import json
import tarfile
from pathlib import Path

import pytest

import wslcuda
from wslcuda.bundles.archive import Bundle
from wslcuda.relay.content import Wish

SAMPLE = Path(__file__).parents[1] / "stored/samples/bundle-1.manifest.json"
WHEEL = "wheels/six/six-1.17.0-py3-none-any.whl"


def write(change=lambda manifest, members: None):
    manifest, members = json.loads(SAMPLE.read_text()), {WHEEL: b"six"}
    change(manifest, members)
    with tarfile.open("stack.tar", "w") as archive:
        for name, content in {"manifest.json": json.dumps(manifest).encode(), **members}.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
            else:
                member.size = len(content)
            archive.addfile(member, io.BytesIO(content) if member.size else None)


def refuse(**settings):
    [host] = wslcuda.plan(bundle="stack.tar", **settings).hosts
    assert (host.result, host.system) == ("refused", None)
    return host.error


def move(name):
    def change(manifest, members):
        manifest["files"][name] = manifest["files"].pop(WHEEL)
        members[name] = members.pop(WHEEL)

    return change


def test_the_first_format_opens_and_serves_its_index():
    write()
    bundle = Bundle("stack.tar", None)
    page = bundle.open(Wish("http://bundle.invalid/simple/Six/"))
    link = page.read(0, page.size).decode().split('"')[1].partition("#")[0]
    assert bundle.open(Wish("http://bundle.invalid/simple/six/" + link)).read(0, 99) == b"six"
    assert bundle.list_settings()["with_"] == ["six==1.17.0"]
    bundle.close()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _, members: members.update({WHEEL: b"sex"}), "has been altered"),
        (lambda _, members: members.update({WHEEL: "/etc/passwd"}), "not as its manifest"),
        (lambda _, members: members.update(more=b"x"), "not as its manifest"),
        (lambda _, members: members.clear(), "cut off"),
        (move("../outside"), "manifest is wrong"),
        (move("/etc/outside"), "manifest is wrong"),
        (move("a/../../outside"), "manifest is wrong"),
        (lambda listed, _: listed["settings"].update(with_=["a @ file:///b"]), "manifest is wrong"),
        (lambda listed, _: listed.update(format=2), "newer wslcuda"),
    ],
)
def test_a_changed_one_is_refused_with_the_cause(change, cause):
    write(change)
    assert cause in refuse().message


@pytest.mark.parametrize("size", [0, 100, 700, 1538])
def test_a_cut_off_one_is_refused(size):
    write()
    Path("stack.tar").write_bytes(Path("stack.tar").read_bytes()[:size])
    assert refuse().code == "bad-bundle"


def test_only_the_users_hash_tells_one_that_was_made_anew():
    write()
    assert "its sha256 is" in refuse(bundle_sha256="0" * 64).message


def test_a_bundle_sets_no_key_and_no_mirror():
    write(lambda listed, _: listed["settings"].update(cuda_key="AB" * 20, cuda_mirror="http://x"))
    bundle = Bundle("stack.tar", None)
    assert not {"cuda_key", "cuda_mirror"} & set(bundle.list_settings())
    bundle.close()


def test_one_for_another_processor_does_not_fit():
    write(lambda listed, _: listed["platform"].update(arch="riscv64"))
    [host] = wslcuda.plan(bundle="stack.tar").hosts
    assert (host.error.code, "riscv64" in host.error.evidence[0]) == ("bundle-does-not-fit", True)
