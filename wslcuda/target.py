"""The code that runs on targets, importable here too.

The planner asks the very functions that the roles ask, which is why the two agree.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from wslcuda.collection import TARGET_CODE

if TYPE_CHECKING:
    from plugins.module_utils import (
        additions,
        background,
        causes,
        command_line,
        compiler,
        conda,
        conflicts,
        cudnn,
        cudnn_links,
        distributions,
        driver,
        driver_state,
        entry,
        files,
        host_lock,
        journal,
        known_limits,
        layout,
        libtorch,
        network,
        nvidia_smi,
        package_names,
        packages,
        pins,
        problem,
        projects,
        repository,
        shell,
        sudo,
        system,
        temporary,
        toolkit,
        toolkit_state,
        toolkit_users,
        torch_checks,
        torch_index,
        user_files,
        venv_files,
        venv_state,
        watcher,
        web,
        wheel_text,
    )

    __all__ = [
        "Json",
        "Problem",
        "additions",
        "background",
        "causes",
        "command_line",
        "compiler",
        "conda",
        "conflicts",
        "cudnn",
        "cudnn_links",
        "distributions",
        "driver",
        "driver_state",
        "entry",
        "files",
        "host_lock",
        "journal",
        "known_limits",
        "layout",
        "libtorch",
        "network",
        "numbers",
        "nvidia_smi",
        "package_names",
        "packages",
        "pins",
        "problem",
        "projects",
        "repository",
        "shell",
        "sudo",
        "system",
        "temporary",
        "toolkit",
        "toolkit_state",
        "toolkit_users",
        "torch_checks",
        "torch_index",
        "user_files",
        "venv_files",
        "venv_state",
        "watcher",
        "web",
        "wheel_text",
    ]
else:
    # That folder is a part of the collection, not of this package; this makes it our submodules.
    __path__ = [str(TARGET_CODE)]
    problem = import_module(__name__ + ".problem")
    system = import_module(__name__ + ".system")

Json = problem.Json
Problem = problem.Problem
numbers = system.numbers
