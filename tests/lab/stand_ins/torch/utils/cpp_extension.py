"""A stand-in that needs of its environment what the real module needs."""

import importlib
import os
import shutil

from torch import version

importlib.import_module("setuptools")
if version.cuda.startswith(("10", "11")):
    importlib.import_module("pkg_resources").packaging  # noqa: B018

CUDA_HOME = os.environ.get("CUDA_HOME")


def is_ninja_available():
    return shutil.which("ninja") is not None
