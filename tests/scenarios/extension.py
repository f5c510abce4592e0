"""A small CUDA extension and a CMake project, as people's real ones are written."""

import shlex

from tests.lab.host import HOME, USER

_SETUP = """\
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="twice",
    version="1",
    ext_modules=[CUDAExtension("twice", ["binding.cpp", "kernel.cu"], libraries=LIBRARIES)],
    cmdclass={"build_ext": BuildExtension},
)
"""
# CUDAContext.h includes the headers of cuBLAS, cuSPARSE and cuSOLVER.
_BINDING = """\
#include <ATen/cuda/CUDAContext.h>
#include <torch/csrc/utils/pybind.h>
void launch(float *values, int count, cudaStream_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
    module.def("twice", [](at::Tensor values) {
        launch(values.data_ptr<float>(), values.numel(), at::cuda::getCurrentCUDAStream());
    });
    module.def("size", [](at::Tensor values) { return values.numel(); });
    module.def("built_with", [] { return std::make_pair(CUDART_VERSION, __GNUC__); });
}
"""
_KERNEL = """\
#include <cmath>
__global__ void twice(float *values) { values[threadIdx.x] *= 2; }
void launch(float *values, int count, cudaStream_t stream) {
    twice<<<1, count, 0, stream>>>(values);
}
"""
# It calls into torch, but includes so little of it that it compiles in seconds.
_SMALL_BINDING = """\
#include <Python.h>
#include <c10/core/DeviceType.h>
#define ANSWER 1
static PyObject *answer(PyObject *, PyObject *) {
    return PyLong_FromLong(c10::isValidDeviceType(c10::DeviceType::CUDA) ? ANSWER : 0);
}
static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "twice", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_twice() { return PyModule_Create(&module); }
"""
_CMAKE = """\
cmake_minimum_required(VERSION 3.24)
project(check LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)
add_executable(check check.cu)
target_link_libraries(check CUDA::cublas)
"""
_PROGRAM = """\
#include <cstdio>
#include <cublas_v2.h>
#include <memory>
int main() {
    auto major = std::make_shared<int>();
    cublasGetProperty(MAJOR_VERSION, major.get());
    std::printf("%d\\n", *major);
}
"""


def write(host, folder=f"{HOME}/twice", libraries=("cublas", "cusparse")):
    setup = _SETUP.replace("LIBRARIES", repr(list(libraries)))
    for name, text in {"setup.py": setup, "binding.cpp": _BINDING, "kernel.cu": _KERNEL}.items():
        host.write(f"{folder}/{name}", text, USER)


def write_small(host, name):
    setup = _SETUP.replace("LIBRARIES", "[]")
    files = {"setup.py": setup, "binding.cpp": _SMALL_BINDING, "kernel.cu": _KERNEL}
    for file, text in files.items():
        host.write(f"{HOME}/{name}/{file}", text.replace("twice", name), USER)


def build_and_import(host, venv, **how):
    """Build it in an environment that is not active. Return the CUDA and gcc that it reports."""
    write(host, **how)
    code = "import torch, twice; assert twice.size(torch.ones(3)) == 3; print(*twice.built_with())"
    host.run(f"{venv}/bin/pip install -q --no-build-isolation ./twice")
    return tuple(map(int, host.run(f"cd /; {venv}/bin/python -c {shlex.quote(code)}").split()))


def build_with_cmake(host, venv):
    """Return the major version of the cuBLAS that a CMake project links and loads."""
    host.write(f"{HOME}/project/CMakeLists.txt", _CMAKE, USER)
    host.write(f"{HOME}/project/check.cu", _PROGRAM, USER)
    script = f"""
        . {venv}/bin/activate; pip install -q cmake
        cmake -S project -B build -G Ninja -DCMAKE_CUDA_ARCHITECTURES=86 >&2
        cmake --build build >&2; LD_LIBRARY_PATH=$CUDA_HOME/lib64 build/check
    """
    return int(host.run(script))
