"""Small real libraries, judged by the real loader."""

import subprocess

import pytest
from wslcuda.target.addons import inspection


def compile_library(path, source, *flags):
    argv = ["g++", "-shared", "-fPIC", "-xc++", "-", "-o", path, "-Wl,--no-as-needed", *flags]
    subprocess.run(argv, input=source, text=True, check=True)


@pytest.mark.parametrize(
    ("function", "mismatch"),
    [
        ("linked", None),
        ("loaded", None),
        ("gone", "ext.so needs a symbol that torch 2.10.0 lacks, such as _ZN3c104goneEv"),
    ],
)
@pytest.mark.parametrize("name", ["site", "my site"])
def test_a_symbol_is_sought_in_all_of_torch(tmp_path, name, function, mismatch):
    site = tmp_path / name
    folder = site / "torch/lib"
    folder.mkdir(parents=True)
    compile_library(folder / "libtorch.so", "namespace c10 { void linked() {} }")
    # As the real one, it cannot be loaded outside Python.
    compile_library(
        folder / "libtorch_python.so",
        "extern int PyType_Type; namespace c10 { int loaded() { return PyType_Type; } }",
    )
    source = f"namespace c10 {{ void {function}(); }} void call() {{ c10::{function}(); }}"
    compile_library(site / "ext.so", source, f"-L{folder}", "-ltorch")
    torch = inspection.Torch("2.10.0", "12.8", str(site))
    report = inspection.inspect("ext", "1", [str(site / "ext.so")], torch, is_ours=False)
    assert report["mismatch"] == mismatch


@pytest.mark.parametrize(("version", "fits"), [("2.14.1", True), ("2.9.1+cu128", False)])
def test_a_library_that_is_named_after_another_torch_is_not_judged(tmp_path, version, fits):
    folder = tmp_path / "torch/lib"
    folder.mkdir(parents=True)
    compile_library(folder / "libtorch.so", "")
    source = "namespace c10 { void gone(); } void call() { c10::gone(); }"
    paths = [str(tmp_path / f"libaddon_torch{each}-cpu.so") for each in (28, 29)]
    for path in paths:
        compile_library(path, source, f"-L{folder}", "-ltorch")
    torch = inspection.Torch(version, "12.8", str(tmp_path))
    report = inspection.inspect("ext", "1", paths, torch, is_ours=False)
    assert (report["mismatch"] is None) == fits
