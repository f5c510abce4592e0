"""Check the packages that the user asked for: that they agree with each other, and import."""

import os
import re
from functools import partial
from typing import Dict, List, Optional, Set

from ..base import background, distributions, shell, system_packages
from ..base.distributions import Distribution
from ..envs import resolution_note
from .torch_checks import CheckResult, Failed, NotRun, run_check

_LIMIT_S = 600
_IMPORT = "import importlib, sys; importlib.import_module(sys.argv[1])"
# A bare extension module finds torch's libraries only once they are loaded.
_LACKS_TORCH = r"lib(c10|torch)\w*\.so: cannot open"
# Wheels ship these by accident.
_STRAY = re.compile(r"(tests?|docs?|examples?|benchmarks?|scripts?|setup|build|tools)(\.|$)|_")
_NEEDS_A_GPU = (
    r"libcuda\.so|libnvidia-ml|[Nn]o (NVIDIA driver|CUDA|active drivers)|0 active drivers"
)


def run(
    python: List[str],
    venv: str,
    names: List[str],
    to_import: List[str],
    has_gpu: bool,
    env: Dict[str, str],
) -> List[CheckResult]:
    installed = distributions.list_installed(venv)

    def check_import(name: str) -> CheckResult:
        check = partial(_import, python, installed.get(name), name, has_gpu, env)
        return run_check("import " + name, check)

    agree = partial(_require_consistent, python, installed, names, env)
    return [
        run_check("requirements agree", agree),
        *background.map_in_threads(check_import, to_import),
    ]


def find_module(package: Distribution, name: str) -> Optional[str]:
    """Return the module that a package is imported by: its namesake, or else its largest."""
    site = os.path.dirname(package.folder) + "/"
    paths = [path[len(site) :] for path in package.list_paths() if path.startswith(site)]
    pattern = re.compile(r"((?:\w+/)*\w+)/__init__\.py|(\w+)(?:\.py|(?:\.[\w-]+)?\.(?:so|pyd))")
    found = {match.group(1) or match.group(2) for match in map(pattern.fullmatch, paths) if match}
    # Within a namespace such as google, the package is the first folder that has an __init__.py.
    tops = [module for module in found if not found & set(_list_parents(module))]
    # Some have nothing but an extension in a bare folder, as simple_knn/_C.
    bare = (re.fullmatch(r"([\w/]+)\.(?:cpython-[\w-]+|abi3)\.so", path) for path in paths)
    tops = tops or [match.group(1) for match in bare if match]
    tops = [module for module in tops if not _STRAY.match(module.replace("/", "."))]

    def rank(module: str) -> List[int]:
        is_namesake = distributions.normalize_name(module.replace("/", "-")) == name
        return [is_namesake, sum(path.startswith(module + "/") for path in paths)]

    return max(sorted(tops), key=rank).replace("/", ".") if tops else None


def _list_parents(module: str) -> List[str]:
    return [module[:place] for place, letter in enumerate(module) if letter == "/"]


def _import(
    python: List[str],
    package: Optional[Distribution],
    name: str,
    has_gpu: bool,
    env: Dict[str, str],
) -> str:
    if package is None:
        raise Failed("it is not installed")
    module = find_module(package, name)
    if module is None:
        raise NotRun(f"{package.version} has no module of its own")
    result = shell.run([*python, "-c", _IMPORT, module], env, _LIMIT_S)
    if result.status and re.search(_LACKS_TORCH, result.err):
        result = shell.run([*python, "-c", "import torch; " + _IMPORT, module], env, _LIMIT_S)
    if result.status == 0:
        return package.version + (
            "" if distributions.normalize_name(module) == name else f", as {module}"
        )
    reason = find_reason(result)
    if not has_gpu and needs_a_gpu(reason):
        raise NotRun("it needs a GPU, and GPU checks are off")
    raise Failed(reason + suggest_remedy(result.err))


def needs_a_gpu(error: str) -> bool:
    return bool(re.search(_NEEDS_A_GPU, error))


def find_reason(result: shell.Result) -> str:
    """Return the last exception of a Python that has failed."""
    errors: List[str] = re.findall(r"(?m)^[\w.]*(?:Error|Exception)\b.*", result.err)
    return (errors or result.err.splitlines() or [f"Python ended with {result.status}"])[-1][:300]


def suggest_remedy(output: str) -> str:
    missing = system_packages.find(output)
    if missing:
        return f". Install it with: sudo apt-get install {missing[1]}"
    if "No module named 'pkg_resources'" in output:
        return ". Add --with 'setuptools<81', which has it"
    return ""


def _require_consistent(
    python: List[str], installed: Dict[str, Distribution], names: List[str], env: Dict[str, str]
) -> str:
    if "pip" not in installed:
        raise NotRun("there is no pip")
    needed = list_needed(installed, [*names, "torch"])
    result = shell.run([*python, "-m", "pip", "check"], env, _LIMIT_S)
    if result.status not in (0, 1) or "Traceback" in result.err:
        raise NotRun("this pip cannot check them")
    note = resolution_note.read(installed["pip"].root)
    overridden = note.get("overridden", []) if note else []
    complaints = [
        line.rstrip(".")
        for line in result.out.splitlines()
        if re.search(" (has requirement|requires) ", line)
        and distributions.normalize_name(line.split()[0]) in needed
        and distributions.normalize_name("".join(re.findall(r"has requirement ([\w.-]+)", line)))
        not in overridden
    ]
    if complaints:
        raise Failed("; ".join(complaints[:3]))
    return f"{len(needed)} packages, by pip check"


def list_needed(installed: Dict[str, Distribution], names: List[str]) -> Set[str]:
    """Return those packages with all that they need. The user's others are not ours to judge."""
    waiting = list(names)
    for name in waiting:  # It grows meanwhile.
        if name in installed:
            waiting += set(installed[name].list_requirements()) - set(waiting)
    return set(waiting) & set(installed)
