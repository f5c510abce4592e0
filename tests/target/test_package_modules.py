"""Which module proves that a package imports."""

import pytest
from wslcuda.target.base.distributions import Distribution
from wslcuda.target.checks import package_checks


@pytest.mark.parametrize(
    ("paths", "module"),
    [
        (["knn/_C.cpython-311-x86_64-linux-gnu.so"], "knn._C"),
        (["knn/__init__.py", "knn/_C.abi3.so"], "knn"),
        (["google/knn/__init__.py", "tests/__init__.py"], "google.knn"),
        (["nvidia/knn/lib/libknn.so"], None),
    ],
)
def test_the_module_of_a_package(tmp_path, paths, module):
    folder = tmp_path / "site/knn-1.dist-info"
    folder.mkdir(parents=True)
    (folder / "RECORD").write_text("".join(f"{path},,\n" for path in paths))
    package = Distribution("1", str(tmp_path), "site/knn-1.dist-info")
    assert package_checks.find_module(package, "knn") == module
