"""The compilers' stand-ins, with the real g++. Each source fails without its rule."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from wslcuda.target.addons import compiler_wrapper, stand_in_compilers

DISPATCH = """
#include "beside.h"
#define AT_DISPATCH_ALL_TYPES(kind, name) int chosen = kind
struct Tensor { void type(); int scalar_type(); } a[1];
AT_DISPATCH_ALL_TYPES(
    a[0].type(), "name");
"""


def build(work, torch="2.14.0", objects=None, words=("-std=c++14",)):
    work.mkdir()
    variables = {"PATH": os.environ["PATH"]}
    added = stand_in_compilers.set_up(str(work), variables, sys.executable, torch, ".", objects)
    compile_it = [*words, "-c", "a.cpp", "-o", work / "a.o", "-MMD", "-MF", work / "a.d"]
    return subprocess.run([added["CXX"], *compile_it], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("static_assert(__cplusplus >= 202002L);", "a.cpp: -std=c++14 -> -std=c++20"),
        ("float most = FLT_MAX; uint32_t count;", ""),
        ("#define TORCH_CHECK(fact) static_assert(fact)\nAT_CHECK(true);", ""),
        (DISPATCH, 'wslcuda: +    a[0].scalar_type(), "name");'),
    ],
    ids=["standard", "headers", "renamed", "dispatch"],
)
def test_a_rule_mends_a_source_and_leaves_its_file(tmp_path, source, said):
    Path("a.cpp").write_text(source)
    Path("beside.h").touch()
    plain = subprocess.run(["g++", "-std=c++14", "-c", "a.cpp"], capture_output=True, check=False)
    done = build(tmp_path / "work")
    assert (plain.returncode, done.returncode, said in done.stderr) == (1, 0, True), done.stderr
    assert Path("a.cpp").read_text() == source


def test_an_older_torch_keeps_its_standard_and_an_error_names_the_users_line(tmp_path):
    Path("a.cpp").write_text(DISPATCH + "static_assert(__cplusplus > 201703L);")
    Path("beside.h").touch()
    done = build(tmp_path / "work", "2.6.0", words=["-std=c++17"])
    assert (done.returncode, "\na.cpp:7:" in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize(
    ("given", "gpus", "targets"),
    [
        (
            "-gencode arch=compute_70,code=sm_70 --generate-code=arch=compute_80,code=sm_80",
            "120",
            "120",
        ),
        ("-arch=sm_75", "86 120", "86 120"),
        ("-arch sm_75 -code sm_75", "86", "86"),
        ("", "86", "86"),
        ("-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=sm_90a", "90", "90a"),
        ("-gencode=arch=compute_90a,code=sm_90a", "120", "90a"),
    ],
)
def test_the_gpus_are_this_machines_unless_the_source_needs_its_own(given, gpus, targets):
    setting = compiler_wrapper.Setting([2, 8], gpus.split(), {}, "", None, "")
    words, _ = compiler_wrapper.mend(["nvcc", *given.split(), "-O3"], True, setting)
    expected = [f"-gencode=arch=compute_{each},code=sm_{each}" for each in targets.split()]
    assert sorted(words[:-5]) == sorted(["nvcc", "-O3", *expected])


def test_an_object_is_kept_while_all_that_it_was_made_of_is_the_same(tmp_path):
    Path("a.cpp").write_text('#include "a b.h"\nint value = VALUE;')
    works = (tmp_path / f".work{number}" for number in range(9))

    def is_kept(value=None, **changes):
        if value:
            Path("a b.h").write_text(f"#define VALUE {value}")
            time.sleep(0.05)  # What is newer than a compile's start may have changed during it.
        done = build(work := next(works), objects=str(tmp_path / ".objects"), **changes)
        assert (done.returncode, "a\\ b.h" in (work / "a.d").read_text()) == (0, True)
        return "has not changed" in done.stderr, (work / "a.o").read_bytes()

    first, again, edited = is_kept(1), is_kept(), is_kept(2)
    assert (first[0], again, edited[0], edited[1] != first[1]) == (
        False,
        (True, first[1]),
        False,
        True,
    )
    assert [is_kept(words=["-O2"])[0], is_kept(torch="2.15.0")[0], is_kept()[0]] == [
        False,
        False,
        True,
    ]
