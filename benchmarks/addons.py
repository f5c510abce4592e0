"""Time builds against pip's, a second environment against the first, and a rebuild."""

import statistics
from collections.abc import Callable, Iterator

from benchmarks import measuring
from benchmarks.measuring import WSLCUDA, Result
from tests.lab.host import Host

_UP = (
    f"{WSLCUDA} up --rootless --cuda 13.0 --torch-mirror pypi --packages torch --yes --no-verify"
    " --addon-mirror none --venv"
)
_PIP = "pip install --no-cache-dir --no-build-isolation"
# The first is the list that torch itself is published with for CUDA 13.0.
_LISTS = {"published": "7.5;8.0;8.6;9.0;10.0;12.0+PTX", "same": "8.9"}
_SETUP = """
from glob import glob
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="six-files", cmdclass={"build_ext": BuildExtension},
      ext_modules=[CUDAExtension("six_files", sorted(glob("*.cu")) + ["bind.cpp"])])
"""
_KERNEL = """
#include <torch/types.h>
__global__ void scale{0}(float *values) {{ values[threadIdx.x] *= {0}; }}
void run{0}(torch::Tensor values) {{ scale{0}<<<1, values.numel()>>>(values.data_ptr<float>()); }}
"""
_BINDING = """
#include <torch/extension.h>
void run1(torch::Tensor);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("run", run1); }
"""


def measure(rounds: int) -> Iterator[Result]:
    return _measure_pairs(rounds, _time_rebuild, _time_conv1d)


def measure_scatter(rounds: int) -> Iterator[Result]:
    return _measure_pairs(rounds, _time_scatter)


def _measure_pairs(rounds: int, *pairs: Callable[[Host], Iterator[Result]]) -> Iterator[Result]:
    with Host.start() as host:
        measuring.install(host)
        host.run("""sed -i 's/, "no_build_deps": true//' ~/.config/wslcuda/wslcuda.yml""")
        for pair in pairs:
            for results in zip(*(list(pair(host)) for _ in range(rounds)), strict=True):
                ours = statistics.median(each.ours for each in results)
                theirs = statistics.median(each.theirs for each in results)
                yield Result(results[0].work, ours, theirs, results[0].most)


def _start_anew(host: Host, *names: str) -> None:
    """Each environment has its torch before the clock starts."""
    host.run(f"rm -rf {' '.join(names)} ~/.cache/wslcuda/wheels ~/.cache/wslcuda/objects")
    for name in names:
        host.run(f"{_UP} ./{name}")


def _time_rebuild(host: Host) -> Iterator[Result]:
    _start_anew(host, "first")
    host.run("rm -rf six; mkdir six")
    kernels = {f"kernel{number}.cu": _KERNEL.format(number) for number in range(1, 6)}
    for name, text in {"setup.py": _SETUP, "bind.cpp": _BINDING, **kernels}.items():
        host.run(f"cat > six/{name}", stdin=text)
    first = measuring.time_script(host, f"{_UP} ./first --with ./six")
    host.run("sed -i 's/\\*= 3/*= 33/' six/kernel3.cu")
    again = measuring.time_script(host, f"{_UP} ./first --with ./six")
    yield Result("rebuild after one edit of six files", again, first, 0.3)


def _time_conv1d(host: Host) -> Iterator[Result]:
    _start_anew(host, "first", "pips")
    host.run("pips/bin/pip install packaging wheel")
    jobs, spec = "export MAX_JOBS=$(nproc);", "causal-conv1d==1.7.0"
    ours = measuring.time_script(host, f"{jobs} {_UP} ./first --with {spec}")
    theirs = f"{jobs} . pips/bin/activate; CAUSAL_CONV1D_FORCE_BUILD=TRUE {_PIP} {spec}"
    yield Result("causal-conv1d against pip", ours, measuring.time_script(host, theirs), 0.4)


def _time_scatter(host: Host) -> Iterator[Result]:
    spec = "torch-scatter==2.1.2"
    _start_anew(host, "first", "second", *_LISTS)
    scripts = [f"{_UP} ./{name} --with {spec}" for name in ("first", "second")] + [
        f". {name}/bin/activate; TORCH_CUDA_ARCH_LIST='{gpus}' FORCE_CUDA=1 {_PIP} {spec}"
        for name, gpus in _LISTS.items()
    ]
    first, second, published, same = (measuring.time_script(host, script) for script in scripts)
    yield Result("torch-scatter; pip has the usual GPUs", first, published, 0.5)
    yield Result("torch-scatter; pip has the same GPU", first, same, 1)
    yield Result("second environment against the first", second, first, 0.05)
