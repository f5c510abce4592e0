"""The folders that hold a toolkit, a compiler or headers, and the archives that fill them."""

import json
import os

import pytest
from wslcuda.target.apt import package_names
from wslcuda.target.nvidia import compiler
from wslcuda.target.toolchain import staging, store, tar_archive, toolkit_from_nvidia

from tests.lab import redist
from wslcuda.target import Problem

ESCAPES = {
    "dots": {"top/../../outside/file": "text"},
    "an absolute path": {"OUTSIDE/file": "text"},
    "a file through a link": {"top/link": "->OUTSIDE", "top/link/file": "text"},
    "a link that leads out": {"top/link": "->../outside"},
    "a hard link": {"top/link": "=>top/../../outside/kept"},
    "a hard link through a link": {"top/link": "->OUTSIDE/kept", "top/hard": "=>top/link"},
    "a link that a later one turns": {"top/a": "->d/b/../..", "top/d/b": "->."},
}


@pytest.mark.parametrize("entries", ESCAPES.values(), ids=ESCAPES)
def test_an_archive_that_reaches_outside_its_folder_is_refused(tmp_path, entries):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("mine")
    files = {
        name.replace("OUTSIDE", str(outside)): text.replace("OUTSIDE", str(outside))
        for name, text in entries.items()
    }
    redist.write_archive(tmp_path / "part.tar.xz", files)
    with pytest.raises(Problem, match="reaches outside its folder"):
        tar_archive.unpack(str(tmp_path / "part.tar.xz"), str(tmp_path / "tree"), bool)
    assert os.listdir(outside) == ["kept"]
    assert (outside / "kept").stat().st_nlink == 1


def test_an_archive_that_is_cut_short_is_refused(tmp_path):
    path = tmp_path / "part.tar.xz"
    redist.write_archive(path, {"top/file": os.urandom(1 << 16).hex()})
    path.write_bytes(path.read_bytes()[:30000])
    with pytest.raises(Problem, match="no sound archive"):
        tar_archive.unpack(str(path), str(tmp_path / "tree"), bool)


def test_the_newest_release_is_taken_unless_a_lock_names_another(tmp_path):
    mirror, parts = (tmp_path / "repos").as_uri(), redist.list_parts("11.7")
    del parts["libcublas"]
    redist.publish(tmp_path / "redist", "11.7.0", parts)
    pins = store.build_pins(toolkit_from_nvidia.resolve("11.7", mirror, {}))
    assert sorted(pins) == ["cuda_cudart", "cuda_nvcc"]
    redist.publish(tmp_path / "redist", "11.7.1", parts)
    assert toolkit_from_nvidia.resolve("11.7", mirror, {})[0]["version"] == "11.7.1"
    assert toolkit_from_nvidia.resolve("11.7", mirror, pins)[0]["version"] == "11.7.0"
    pins["cuda_nvcc"]["sha256"] = ["0" * 64]
    with pytest.raises(Problem, match="other files than can be had"):
        toolkit_from_nvidia.resolve("11.7", mirror, pins)
    with pytest.raises(Problem, match=r"no archives of CUDA 11\.6"):
        toolkit_from_nvidia.resolve("11.6", mirror, {})


@pytest.mark.parametrize("path", ["../x.tar.xz", "a/../../x.tar.xz", "a/..", "a/run.sh"])
def test_a_manifest_cannot_name_another_place(path):
    entry = {"relative_path": path, "sha256": "0" * 64, "size": "1"}
    part = {"version": "1", "linux-x86_64": entry, "linux-sbsa": entry}
    manifest = json.dumps({"cuda_nvcc": part, "cuda_cudart": part}).encode()
    with pytest.raises(Problem, match="outside its folder"):
        toolkit_from_nvidia.parse_manifest(manifest, "https://mirror.invalid/redist/list.json")


def install(path, text, then=lambda: None):
    def fill(staged):
        os.mkdir(staged.tree)
        if text:
            with open(staged.tree + "/key", "w") as file:
                file.write(text)
        then()

    staging.install(str(path), fill, "nvidia", [], ["key"])


def test_a_folder_stays_as_it_was_until_its_successor_is_whole(tmp_path):
    path = tmp_path / "store/cuda-11.7"
    install(path, "first")
    with pytest.raises(ZeroDivisionError):
        install(path, "second", lambda: 1 / 0)
    with pytest.raises(Problem, match="has no key"):
        install(path, None)
    assert (path / "key").read_text() == "first"
    assert sorted(os.listdir(path.parent)) == [".lock", "cuda-11.7"]
    install(path, "third")
    assert (path / "key").read_text() == "third"


@pytest.mark.parametrize("note", ["", "[]", '{"format": 1, "folder": {"packages": 3}}'])
def test_a_folder_whose_note_is_damaged_is_not_whole(tmp_path, note):
    install(tmp_path / "cuda-11.7", "text")
    assert store.list_folders(str(tmp_path))[0]["is_whole"]
    (tmp_path / "cuda-11.7" / store.NOTE).write_text(note)
    assert not store.list_folders(str(tmp_path))[0]["is_whole"]


def test_a_home_with_a_space_is_refused(tmp_path):
    with pytest.raises(Problem, match="split a compiler's path"):
        staging.require_usable(str(tmp_path / "A B/gcc-11"))


@pytest.mark.parametrize(
    ("series", "glibc", "private"),
    [
        ("11.0", "2.41", (9, "2.34")),
        ("11.5", "2.43", (10, "2.34")),
        ("11.7", "2.41", (11, "2.34")),
        ("13.0", "2.43", (11, "2.34")),
        ("12.4", "2.31", (10, "2.28")),
        ("12.6", "2.31", (11, "2.28")),
        ("11.8", "2.17", (10, "2.17")),
        ("10.2", "2.36", (8, "2.17")),
        ("9.2", "2.36", None),
    ],
)
def test_the_private_compiler_suits_both_nvcc_and_the_hosts_libraries(series, glibc, private):
    assert compiler.choose_private(series, {"glibc": glibc}) == private


def test_slim_spares_only_what_no_build_needs():
    spared = ["cuda-gdb-12-8", "cuda-gdb-src-12-8", "nsight-compute-2025.1.1", "cuda-nvvp-11-7"]
    spared += ["cuda-nsight-systems-12-8", "cuda-samples-11-5", "cuda-sanitizer-13-0"]
    needed = ["cuda-nvcc-12-8", "cuda-profiler-api-12-8", "cuda-nvtx-12-8", "libnpp-dev-12-8"]
    assert list(filter(package_names.is_needed_to_build, spared + needed)) == needed


def test_no_gcc_without_cxx20_serves_a_series_that_torch_2_14_has():
    ubuntu_20_04 = {"g++": "4:9.3.0-1ubuntu2", "g++-9": "9.4.0", "g++-10": "10.5.0"}
    assert [compiler.choose(each, ubuntu_20_04) for each in ("12.4", "12.6")] == [9, None]


@pytest.mark.parametrize("has_header", [True, False])
def test_the_profilers_header_comes_from_whichever_part_has_it(has_header):
    file = {"relative_path": "a/a.tar.xz", "sha256": "0", "size": 1}
    names = ["cuda_nvcc", "cuda_cudart", "cuda_nvprof", *["cuda_profiler_api"] * has_header]
    parts = {name: {"version": "1", "linux-x86_64": file, "linux-sbsa": file} for name in names}
    packages = toolkit_from_nvidia.parse_manifest(json.dumps(parts).encode(), "http://a/b.json")
    assert [each["name"] for each in packages][2:] == names[-1:]
