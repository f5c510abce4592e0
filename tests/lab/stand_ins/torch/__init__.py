"""A stand-in for a CUDA build of torch on a machine where CUDA sees no GPU."""

from types import SimpleNamespace

from . import version

__version__ = version.__version__


def _init():
    raise RuntimeError("Found no NVIDIA driver on your system.")


tensor = list
cuda = SimpleNamespace(init=_init)
_C = SimpleNamespace(_cuda_getArchFlags=lambda: version.kernels)
