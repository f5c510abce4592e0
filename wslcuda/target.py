"""The code that runs on targets, importable here too.

The planner asks the very functions that the roles ask, which is why the two agree.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from wslcuda.collection import TARGET_CODE

if TYPE_CHECKING:
    from plugins.module_utils import (
        causes,
        command_line,
        compiler,
        conflicts,
        driver,
        driver_state,
        files,
        journal,
        network,
        nvidia_smi,
        package_names,
        packages,
        pins,
        problem,
        python_version,
        repository,
        shell,
        sudo,
        system,
        temporary,
        toolkit,
        toolkit_state,
        torch_checks,
        venv_state,
        watcher,
    )

    __all__ = [
        "Json",
        "Problem",
        "causes",
        "command_line",
        "compiler",
        "conflicts",
        "driver",
        "driver_state",
        "files",
        "journal",
        "network",
        "numbers",
        "nvidia_smi",
        "package_names",
        "packages",
        "pins",
        "problem",
        "python_version",
        "repository",
        "shell",
        "sudo",
        "system",
        "temporary",
        "toolkit",
        "toolkit_state",
        "torch_checks",
        "venv_state",
        "watcher",
    ]
else:
    # That folder is a part of the collection, not of this package; this makes it our submodules.
    __path__ = [str(TARGET_CODE)]
    problem = import_module(__name__ + ".problem")
    system = import_module(__name__ + ".system")

Json = problem.Json
Problem = problem.Problem
numbers = system.numbers
