"""Compile one source against an environment's own torch, for its GPUs alone."""

import glob
import os
import shutil
from typing import Dict, List, NamedTuple, Optional

from ..base import cli_socket, distributions, files, layout, shell, system, user_files
from ..base.problem import Problem
from ..installers.pip import Pip
from . import build_log, jobs, known, stand_in_compilers
from .build_reads import Watch
from .source_tree import Tree

# What a setup.py often imports without declaring it, by the module's name.
_USUAL_IMPORTS = {
    "Cython": "cython",
    "cpuinfo": "py-cpuinfo",
    "packaging": "packaging",
    "pkg_resources": "setuptools<81",
    "psutil": "psutil",
    "pybind11": "pybind11",
    "setuptools_scm": "setuptools-scm",
    "wheel": "wheel",
    "yaml": "pyyaml",
}
# These change what a compiler makes, so a stored wheel is kept under them too.
COMPILER_FLAGS = (
    "CFLAGS",
    "CPPFLAGS",
    "CXXFLAGS",
    "LDFLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_PREPEND_FLAGS",
)
_SETUPTOOLS_CONFIG = "[build]\nbuild_base = {0}/build\nforce = 1\n"


class Setting(NamedTuple):
    """This is where, and with what, an environment's add-ons are built."""

    pip: Pip
    variables: Dict[str, str]  # Those of an activated environment.
    pins: Dict[str, str]
    caps: List[str]
    log_folder: str
    config_settings: List[str]
    torch: str
    objects: Optional[str]  # Where a folder's compiled files are kept.


def list_usual_switches(name: Optional[str], arch_list: List[str]) -> Dict[str, str]:
    """Return the variables that decide what is built."""
    numbers = [arch.replace(".", "") for arch in arch_list]
    majors = dict.fromkeys(number[:-1] + "0" for number in numbers)
    words = {"archs": ";".join(numbers), "majors": ";".join(majors)}
    own = {key: value.format(**words) for key, value in (known.get(name).variables or {}).items()}
    gpus = {"TORCH_CUDA_ARCH_LIST": ";".join(arch_list), "CUDAARCHS": words["archs"]}
    return {**own, "FORCE_CUDA": "1", **(gpus if arch_list else {})}


def choose_switches(name: Optional[str], arch_list: List[str]) -> Dict[str, str]:
    """Add the user's compiler flags, and let their values replace a package's own switches."""
    keys = (*(known.get(name).variables or {}), *COMPILER_FLAGS)
    users = {key: os.environ[key] for key in keys if key in os.environ}
    return {**list_usual_switches(name, arch_list), **users}


def build(
    setting: Setting,
    tree: Tree,
    switches: Dict[str, str],
    work: str,
    watch: Watch,
    is_editable: bool = False,
) -> Optional[str]:
    """Return the wheel, which is in `work`. An editable source is built and installed in place."""
    name = tree.name or os.path.basename(tree.folder)
    count = jobs.count(tree.name, jobs.observe())
    requires = _select_missing([*tree.build_requires, *known.get(name).build_requires], setting)
    files.write(
        work + "/setup.cfg", files.encode(_SETUPTOOLS_CONFIG.format(work.replace("%", "%%")))
    )
    variables = {
        **setting.variables,
        **switches,
        **dict.fromkeys(("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"), str(count)),
        # Python's own flags ask for debug information, which is slow to write. These come later.
        "CPPFLAGS": os.environ.get("CPPFLAGS", "-g0"),
        "DIST_EXTRA_CONFIG": work + "/setup.cfg",  # No object file of another torch's is reused.
        "PATH": f"{setting.variables['PATH']}:{work}/requires/bin",
        "PYTHONPATH": work + "/requires",
        "PYTHONUNBUFFERED": "1",
        "TMPDIR": work,
    }
    if "cmake" not in tree.build_requires:  # It takes both standard and GPUs from torch and us.
        python = layout.get_python(setting.pip.root)
        variables.update(
            stand_in_compilers.set_up(
                work, variables, python, setting.torch, tree.folder, setting.objects
            )
        )
    variables = watch.add_variables(variables)
    path = f"{setting.log_folder}/build-{distributions.normalize_name(name)}.log"
    while True:
        _provide(requires, setting, work + "/requires")
        result = _run(setting, tree, variables, None if is_editable else work + "/dist", path)
        if result.status == 0:
            return next(iter(glob.glob(glob.escape(work) + "/dist/*.whl")), None)
        missing = _find_requirement(build_log.find_missing_module(result.out), setting.pins)
        if missing is None or missing in requires:
            raise build_log.explain(name, result.out, path, count, bool(system.observe()["wsl"]))
        requires.append(missing)


def require_able(name: str, lacks_nvcc: bool) -> None:
    """Refuse a build that sudo would run as root, or that has no nvcc."""
    if user_files.is_under_sudo():
        raise build_root_problem(name)
    if lacks_nvcc:
        raise build_toolkit_problem(name)


def build_toolkit_problem(name: str) -> Problem:
    message = f"{name} has to be built, and this environment has no toolkit"
    return Problem("no-nvcc", message, hint="--rootless puts one into your home.")


def build_root_problem(name: str) -> Problem:
    message = f"{name} has to be built, and sudo gives no package's code root's rights"
    hint = "Leave out --user root, or log in as root."
    return Problem("build-as-root", message, hint=hint)


def _select_missing(requires: List[str], setting: Setting) -> List[str]:
    """Leave out what the environment has: the add-on will run beside that torch and NumPy."""
    installed = distributions.list_installed(setting.pip.root)
    return [
        requirement
        for requirement in dict.fromkeys(requires)
        if distributions.parse_name(requirement) not in {"torch", "torchvision", *installed}
        or (distributions.parse_name(requirement) == "setuptools" and requirement != "setuptools")
    ]


def _find_requirement(module: Optional[str], pins: Dict[str, str]) -> Optional[str]:
    """Return the package with that module. No name is guessed: anyone may own it on PyPI."""
    name = distributions.normalize_name(module or "")
    return f"{name}=={pins[name]}" if name in pins else _USUAL_IMPORTS.get(module or "")


def _provide(requires: List[str], setting: Setting, folder: str) -> None:
    """Install the build's own requirements beside the environment, and not into it."""
    shutil.rmtree(folder, ignore_errors=True)
    if requires:
        setting.pip.install_into(folder, requires, setting.caps)
    for name in ("torch", "numpy"):  # One of them may have brought another.
        shutil.rmtree(f"{folder}/{name}", ignore_errors=True)


def _run(
    setting: Setting, tree: Tree, variables: Dict[str, str], output: Optional[str], path: str
) -> shell.Result:
    progress = build_log.Progress(tree.compiled_files)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w", 1, encoding="utf-8", errors="replace") as log:

        def follow(line: str) -> None:
            log.write(shell.redact(line) + "\n")
            progress.read(line)
            cli_socket.report(cli_socket.BUILD_LABEL, progress.fraction)

        cli_socket.report(cli_socket.BUILD_LABEL, 0)
        return setting.pip.build(tree.folder, output, variables, follow, setting.config_settings)
