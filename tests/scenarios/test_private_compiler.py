"""CUDA 11 and 12 on a distro whose own gcc or glibc cannot serve them, and --slim."""

import pytest

from tests.lab import real_nvcc, states
from tests.lab.host import HOME, USER, Host
from tests.recipes import recipe
from tests.scenarios import extension
from tests.scenarios.cli import QUICKLY, items, results, roles, settled, system_state, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.slow]

REAL_TORCH = "--torch-mirror pypi --packages torch --no-gpu-check"
PRIVATE = "/opt/wslcuda/gcc-11/bin"


def test_real_nvcc_11_8_builds_on_debian_13_with_a_downloaded_python():
    with Host.start(debian=13, key="modern", cuda=real_nvcc.repository("modern")) as host:
        words = f"up --cuda 11.8 --torch 2.0.1+cu117 --python 3.10 --no-build-deps {REAL_TORCH}"
        report = settled(host, words)
        assert "gcc 11 with the headers of glibc 2.34" in items(report, "install")
        assert results(report)["nvcc compiles"] == "passed"
        # Debian's nvcc comes without cuBLAS and cuSPARSE to link.
        assert extension.build_and_import(host, report["stack"]["venv"], libraries=()) == (
            11080,
            11,
        )

        host.write("/tmp/bare.cu", "#include <cmath>\nint main() { return __GNUC__; }\n")
        assert host.attempt("bash -lc 'nvcc -o bare /tmp/bare.cu' && ./bare").returncode == 11
        assert host.run("gcc -dumpversion") == "14\n"
        assert host.root("dpkg --verify cuda-nvcc-11-8") == ""

        host.root("rm /usr/local/cuda-11.8/nvvm/bin/g{cc,++}")
        said = host.attempt("bash -lc 'nvcc -allow-unsupported-compiler /tmp/bare.cu'").stderr
        host.write("/tmp/said", said)
        explained = host.attempt("/src/run doctor --explain /tmp/said").stdout
        assert "glibc-too-new" in explained, said
        assert roles(settled(host, words)) == ["host_compiler", "verify"]


def test_real_nvcc_12_builds_on_debian_13_whose_apt_rejects_nvidias_key():
    with Host.start(debian=13) as host:
        settings = {name: url for name, url in host.settings().items() if name != "cuda_key"}
        host.write_settings(settings)
        report = settled(host, f"up --cuda 12.6 --torch 2.7.1 --build-deps python {REAL_TORCH}")
        assert roles(report) == ["build_deps", "home_toolkit", "host_compiler", "torch", "verify"]
        assert any("rejects the key" in warning for warning in report["warnings"])
        assert report["stack"]["python"] == "3.13"
        assert extension.build_and_import(host, report["stack"]["venv"]) == (12060, 11)

        # The distro's other libraries stay within the compiler's reach.
        host.apt_install("libjpeg-dev")
        source = "#include <cstdio>\n#include <memory>\n#include <jpeglib.h>\n"
        source += (
            "int main() { return !jpeg_std_error(std::make_shared<jpeg_error_mgr>().get()); }\n"
        )
        host.write("/tmp/jpeg.cpp", source)
        host.run('eval "$(/src/run env)"; $CXX /tmp/jpeg.cpp -ljpeg; ./a.out')


def test_a_distro_without_so_old_a_gcc_gets_one_and_undo_takes_it_back(start):
    host = start(states.wsl)
    before = system_state(host)
    report = settled(host, f"up --cuda 11.1 --torch none --gpu sm_86 {QUICKLY}")
    assert roles(report)[-3:] == ["cuda_toolkit", "host_compiler", "verify"]
    assert results(report)["nvcc compiles"] == "passed"
    compiler = "/opt/wslcuda/gcc-9/bin/g++"
    exported = wslcuda(host, "env")["variables"]
    assert exported["CXX"] == exported["CUDAHOSTCXX"] == exported["NVCC_CCBIN"] == compiler
    assert host.root("find /opt/wslcuda ! -user root -o ! -type l -perm /022") == ""
    wslcuda(host, f"lock --torch none --gpu sm_86 {QUICKLY}")
    assert wslcuda(host, f"plan --locked --gpu sm_86 {QUICKLY}")["steps"] == []

    assert items(wslcuda(host, "undo --yes"), "remove folder") == ["/opt/wslcuda/gcc-9"]
    assert host.attempt("test -e /opt/wslcuda").returncode == 1
    assert system_state(host) == before


def test_slim_leaves_the_tools_out_and_stays_slim_also_through_a_lock(start):
    host, other = start(states.wsl), start(states.wsl)
    words = f"--cuda 12.4 --torch none {QUICKLY}"
    report = settled(host, recipe("Leave out the tools") + f" --torch none {QUICKLY}")
    [note] = [step["note"] for step in report["steps"] if step["action"] == "install"]
    assert "--slim saves" in note
    assert report["warnings"] == []
    assert wslcuda(host, f"up {words}")["steps"] == []
    wslcuda(host, f"lock {words}")
    other.write(f"{HOME}/wslcuda.lock", host.run("cat wslcuda.lock"), USER)
    wslcuda(other, f"up --yes --locked {QUICKLY}")
    for packages in (host.packages(), other.packages()):
        assert {"cuda-nvcc-12-4", "libcublas-dev-12-4", "cuda-cupti-12-4"} <= packages
        spared = ("nsight", "cuda-gdb", "documentation", "demo-suite")
        assert not [name for name in packages if any(word in name for word in spared)]
