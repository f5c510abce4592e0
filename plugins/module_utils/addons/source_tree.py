"""Read what a package's source needs in order to build, without running any of it."""

import ast
import os
import re
from typing import Dict, List, NamedTuple, Optional, Tuple

from ..base import as_user, distributions, files, system
from ..base.typed import TypedDict
from . import folders, known

_IMPORT = re.compile(r"(?m)(?:^|[;:])\s*(?:from +([\w.]+) +import|import +([\w., ]+))")
_MAX_MODULES = 50


class Tree(NamedTuple):
    folder: str
    name: Optional[str]  # Where it is written out.
    build_requires: List[str]
    is_addon: bool
    compiled_files: int
    needs_nvcc: bool


class FolderFacts(TypedDict):
    name: Optional[str]
    compiled_files: int
    needs_nvcc: bool
    source: str


class Sources(TypedDict):
    """This is what a package's folder has to compile."""

    includes: Dict[str, str]  # A file and line that is certain to include each of some headers.
    needs: Optional[str]  # "nvcc" or "gcc".


def read(folder: str, url: str = "") -> Tree:
    """Read the source in `folder`, which came from `url`."""
    name, requires = _read_pyproject(folder)
    name = _find_name(folder, name) or known.find_by_url(url or folder)
    cmake = _read(folder + "/CMakeLists.txt")
    is_addon = (
        name in known.ADDONS
        or "torch" in map(distributions.parse_name, requires)
        or _imports_torch(folder)
        or bool(re.search(r"(?i)find_package *\( *torch\b", cmake))
    )
    paths = folders.walk(folder) if is_addon else ()
    compiled = [path for path in paths if path.endswith((".cu", ".cpp", ".cc"))]
    version = "".join(re.findall(r"(?m)^Version: *(\S+)", _read(folder + "/PKG-INFO"))[:1])
    needs_nvcc = known.get(name, version).has_kernels and any(
        path.endswith(".cu") for path in compiled
    )
    needs_nvcc = needs_nvcc and (name in known.ADDONS or not _has_opt_in_extensions(folder))
    # Beside torch's own extensions, as in the Gaussian rasterizer, CMake is for other uses.
    setup = _read(folder + "/setup.py")
    is_by_torch = re.search(r"\b(CUDA|Cpp)Extension\b", setup) and "cmake" not in setup.lower()
    requires += ["cmake"] if cmake and not is_by_torch else []
    return Tree(folder, name, requires, is_addon, len(compiled), needs_nvcc)


def read_sources(folder: str, headers: List[str]) -> Sources:
    found: Dict[str, str] = {}
    setup = files.read_text(folder + "/setup.py") or ""
    pattern = re.compile(rf"(?m)^[ \t]*# *include *[<\"]({'|'.join(map(re.escape, headers))})")
    for path in folders.walk(folder) if "Extension(" in setup else ():
        is_built = "glob" in setup or os.path.basename(path) in setup
        if is_built and path.endswith((".cu", ".cpp", ".cc")):
            text = files.read_text(f"{folder}/{path}") or ""
            code = re.sub(
                r"(?s)/\*.*?\*/", lambda comment: "\n" * comment.group().count("\n"), text
            )
            # After an #if, the source may have a way for each torch.
            for match in pattern.finditer(re.split(r"(?m)^\s*# *if", code)[0]):
                line = code.count("\n", 0, match.start()) + 1
                found.setdefault(match.group(1), f"{path}, line {line}")
    tree = read(folder)
    is_native = (
        tree.compiled_files
        or re.search(r"Extension\(|cythonize", setup)
        or "cmake" in tree.build_requires
    )
    return {"includes": found, "needs": "nvcc" if tree.needs_nvcc else "gcc" if is_native else None}


def read_sources_for(folder: str, headers: List[str], user: Optional[str]) -> Sources:
    return as_user.call(system.find_owner(user), read_sources, folder, headers)


def observe_folder(spec: str, user: Optional[str]) -> Optional[FolderFacts]:
    """Describe the folder that a spec names, if it holds an add-on. `user` reads it."""

    def observe() -> Optional[FolderFacts]:
        tree = read(str(folders.parse_path(spec)))
        if not tree.is_addon:
            return None
        source = folders.hash_sources(tree.folder, spec.startswith("-e "))
        return {
            "name": tree.name,
            "compiled_files": tree.compiled_files,
            "needs_nvcc": tree.needs_nvcc,
            "source": source,
        }

    return as_user.call(system.find_owner(user), observe)


def _read(path: str) -> str:
    return (files.read_bytes(path) or b"").decode("utf-8-sig", "replace")


def _find_name(folder: str, declared: Optional[str]) -> Optional[str]:
    published = re.findall(r"(?m)^Name: *([\w.-]+)", _read(folder + "/PKG-INFO"))
    given = re.findall(
        r"""\bsetup\(\s*name *= *["']([\w.-]+)["']\s*[,)]""", _read(folder + "/setup.py")
    )
    return next(
        map(distributions.normalize_name, filter(None, [*published, declared, *given])), None
    )


def _read_pyproject(folder: str) -> Tuple[Optional[str], List[str]]:
    """Return the project's name, and what its build requires."""
    from .. import tomli  # An idle run does without it.

    try:
        document = tomli.loads(_read(folder + "/pyproject.toml"))
        requires = document.get("build-system", {}).get("requires", [])
        name = str(document.get("project", {}).get("name", ""))
        return name, [line for line in requires if distributions.parse_name(line)]
    except (tomli.TOMLDecodeError, TypeError, AttributeError, RecursionError):
        return None, []  # The build itself will say what is wrong with it.


def _has_opt_in_extensions(folder: str) -> bool:
    """Tell whether setup.py builds no extension unless it is asked to.

    One that only looks whether CUDA is there does not count: it would quietly build for the CPU.
    """
    try:
        nodes = list(ast.walk(ast.parse(_read(folder + "/setup.py"))))
    except (SyntaxError, ValueError, RecursionError):
        return False
    return any(
        isinstance(statement, ast.Assign)
        and getattr(statement.targets[0], "id", "") == "ext_modules"
        and getattr(statement.value, "elts", None) == []
        for node in nodes
        if isinstance(node, ast.If) and not re.search("is_available|CUDA_HOME", ast.dump(node.test))
        for statement in node.orelse
    )


def _imports_torch(folder: str) -> bool:
    """Tell whether setup.py imports torch, itself or through a module beside it."""
    paths = [folder + "/setup.py"]
    for path in paths:  # It grows meanwhile.
        text = _read(path)
        lists = (first or rest for first, rest in _IMPORT.findall(text))
        modules = [part.split()[0] for each in lists for part in each.split(",") if part.strip()]
        if any(module.partition(".")[0] == "torch" for module in modules):
            return True
        for module in modules:
            start = os.path.dirname(path) if module.startswith(".") else folder
            stem = f"{start}/{module.strip('.').replace('.', '/')}"
            own = filter(os.path.isfile, (stem + ".py", stem + "/__init__.py"))
            paths += [each for each in own if each not in paths and len(paths) < _MAX_MODULES]
    return False
