import hashlib
import os
import stat
import zipfile

import pytest
from wslcuda.target.envs import libtorch
from wslcuda.target.net import downloader
from wslcuda.target.state import created_folders, journal

from tests import servers
from tests.lab.torch_index import write_libtorch
from wslcuda.target import Problem

BODY = bytes(range(256)) * 400


def serve(bodies, asked, heeds_range=True):
    """Each request gets the next of `bodies`: its version, its content, and how much is sent."""

    def answer(request):
        version, body, most = bodies.pop(0)
        asked.append(request.headers["Range"])
        is_rest = heeds_range and request.headers["If-Range"] == version
        start = int(request.headers["Range"].strip("bytes=-")) if is_rest else 0
        request.send_response(206 if is_rest else 200)
        if is_rest:
            request.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        request.send_header("ETag", version)
        request.send_header("Content-Length", str(len(body) - start))
        request.end_headers()
        request.wfile.write(body[start:][:most])

    return servers.answering(answer)


@pytest.mark.parametrize(
    ("second", "heeds_range"),
    [(("1", BODY), True), (("1", BODY), False), (("2", BODY[::-1]), True)],
)
def test_a_cut_download_carries_on_and_never_mixes_two_files(second, heeds_range, tmp_path):
    asked, path = [], tmp_path / "cache/file"
    with serve([("1", BODY, 1000), (*second, None)], asked, heeds_range) as url:
        downloader.download(url, str(path), hashlib.sha256(second[1]).hexdigest())
    assert (asked, path.read_bytes(), os.listdir(path.parent)) == (
        [None, "bytes=999-"],
        second[1],
        ["file"],
    )


def test_a_wrong_hash_leaves_nothing(tmp_path):
    with (
        serve([("1", BODY, None)], []) as url,
        pytest.raises(Problem, match="not the expected file"),
    ):
        downloader.download(url, str(tmp_path / "cache/file"), "0" * 64)
    assert os.listdir(tmp_path / "cache") == []


def make_link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


def unpack(tmp_path, version, *more):
    archive = tmp_path / f"server/libtorch/{version}.zip"
    write_libtorch(archive, version, *more)
    options = {"path": str(tmp_path / "here/lib"), "url": archive.as_uri(), "refresh": False}
    return libtorch.converge(options, check=False)


def test_libtorch_keeps_its_links_and_is_unpacked_once(tmp_path):
    assert unpack(tmp_path, "1", (make_link("libtorch/lib/libtorch.so.1"), "libtorch.so"))["added"]
    assert os.readlink(tmp_path / "here/lib/lib/libtorch.so.1") == "libtorch.so"
    assert unpack(tmp_path, "1") == {}


@pytest.mark.parametrize(
    "entry",
    [
        ("libtorch/../escaped", "x"),
        ("/escaped", "x"),
        ("libtorch/..\\escaped", "x"),
        (make_link("libtorch/out"), "../.."),
        (make_link("libtorch/out"), ".."),
    ],
)
def test_a_zip_that_reaches_outside_leaves_the_earlier_libtorch(entry, tmp_path):
    unpack(tmp_path, "1")
    with pytest.raises(Problem, match="reaches outside"):
        unpack(tmp_path, "2", entry)
    assert os.listdir(tmp_path / "here") == ["lib"]
    assert (tmp_path / "here/lib/build-version").read_text() == "1\n"


def test_undo_takes_back_each_libtorch_while_it_is_as_it_was_unpacked(tmp_path, monkeypatch):
    place = tmp_path / "here/lib"
    place.mkdir(parents=True)
    runs = {version: f"{version}-00000000" for version in "12"}
    for version, run in runs.items():
        monkeypatch.setenv(journal.VARIABLE, run)
        unpack(tmp_path, version)

    def take_back(version, check=False):
        return bool(created_folders.undo(str(place), runs[version], check))

    assert (take_back("1"), take_back("2", check=True)) == (False, True)
    for path in (place / "lib/mine", place / "lib/wslcuda/mine"):
        path.parent.mkdir(exist_ok=True)
        path.touch()
        assert not take_back("2")
        path.unlink()
    assert not take_back("2")  # An empty folder is the user's too.
    (place / "lib/wslcuda").rmdir()
    [earlier] = place.parent.glob("lib.before-*")
    earlier.rename(tmp_path / "away")
    assert not take_back("2")
    (tmp_path / "away").rename(earlier)
    assert take_back("2")
    assert (place / "build-version").read_text() == "1\n"
    assert take_back("1")
    assert (os.listdir(place.parent), os.listdir(place)) == (["lib"], [])
