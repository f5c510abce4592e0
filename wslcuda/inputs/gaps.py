"""Choose a project's entry scripts, and fill the gaps that its dependency file leaves."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property

from wslcuda.catalog import modules
from wslcuda.inputs import commands, instructions, locked_lines, specs
from wslcuda.inputs.code import Walk, has_imports
from wslcuda.inputs.declared import Declared, Line
from wslcuda.inputs.instructions import Instructions
from wslcuda.inputs.requirements_txt import Parser
from wslcuda.inputs.tree import Tree, join
from wslcuda.results import UsageError
from wslcuda.settings.request import Request
from wslcuda.target import Problem
from wslcuda.target.addons import known
from wslcuda.target.base import distributions, layout
from wslcuda.target.base.problem import shorten
from wslcuda.target.envs.venv_state import MATCHED_SET

_USUAL_SCRIPT = re.compile(
    r"(?:[^/]+/)?(?:\w+_)?(?:main|train|run|demo|app|infer|inference|sample|predict|generate)"
    r"(?:_\w+)?\.py"
)
_NO_ENTRY = re.compile(
    r"(?:.*/)?(?:setup|conftest|hubconf|noxfile|test_\w*)\.py|(?:tests?|docs?)/.*"
)
_PACKAGE = re.compile(r"(?:src/)?\w+/__init__\.py")
_CONSOLE_SCRIPT = re.compile(r"= *[\"']?([\w.]+):\w+")
_FOR_DEVELOPERS = re.compile(r"(?i)dev.*|tests?|testing|docs?|lint.*|quality")
_PACKAGE_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_MAX_ENTRIES = 12
_MAX_FOLDERS = 20
_UPDATE_SUBMODULES = "git submodule update --init --recursive"


@dataclass(frozen=True)
class Reading:
    """What a project says beside its dependency files."""

    tree: Tree
    said: Instructions
    entries: list[str]
    walk: Walk
    folders: list[str]
    """The packages within it that its code needs."""

    @cached_property
    def needed(self) -> dict[str, str]:
        return _list_modules(self.walk)

    def list_extras(self) -> list[str]:
        """List the extras of the first command that installs the project."""
        first = next((folder.extras for folder in self.said.folders if not folder.path), [])
        return [extra for extra in first if not _FOR_DEVELOPERS.fullmatch(extra)]


def read_project(tree: Tree, typed_entries: tuple[str, ...], within: str = "") -> Reading:
    """`within` is the folder of the dependency file that was named. Its own scripts come first."""
    shown = commands.collect(tree)
    entries = _choose_entries(tree, instructions.read(shown, tree), typed_entries)
    if within and not typed_entries:
        own = [path for path in tree.files if path.rpartition("/")[0] == within]
        scripts = [path for path in own if path.endswith(".py") and not _NO_ENTRY.fullmatch(path)]
        entries = [path for path in entries if path in own] or scripts[:_MAX_ENTRIES] or entries
    for notebook in (path for path in entries if path.endswith(".ipynb")):
        shown += commands.collect_from_notebook(tree, notebook)
    said, roots, folders = instructions.read(shown, tree), list[str](), list[str]()
    for _ in range(4):  # What is found in a further folder has imports of its own.
        walk = Walk(tree, roots)
        for entry in entries:
            walk.follow(entry)
        needed = [module for module in _list_modules(walk) if "." not in module]
        folders += filter(None, (_find_package(tree, said, module) for module in needed))
        found = [*folders, *filter(None, (_find_root(tree, module) for module in needed))]
        if not (more := [each for each in dict.fromkeys(found) if each not in roots]):
            break
        roots = [*roots, *more]
    return Reading(tree, said, entries, walk, list(dict.fromkeys(folders)))


def add_folders(parser: Parser, reading: Reading, with_itself: bool) -> None:
    """Add the packages within the project that it needs, and name the extensions that it may."""
    tree, named = (
        reading.tree,
        [each.path for each in reading.said.folders if each.path or with_itself],
    )
    optional = []
    for folder in dict.fromkeys([*reading.folders, *named, *_list_packages(tree)]):
        url = layout.to_url(f"{tree.root}/{folder}".rstrip("/"))
        setup = join(folder, "setup.py")
        is_package = setup in tree.files or join(folder, "pyproject.toml") in tree.files
        if not is_package or any(
            re.search(re.escape(url) + r"(?![\w/.-])", line.text) for line in parser.declared.lines
        ):
            continue
        compiles = setup in tree.files and "Extension(" in tree.read_text(setup)
        if folder in reading.folders or (folder in named and not (compiles and folder)):
            parser.add_line(url if compiles and folder else "-e " + url, tree.show(setup))
        elif (
            compiles and folder and setup not in (join(*step[:2]) for step in reading.said.in_place)
        ):
            optional.append(tree.show(folder))
    if optional:
        names, first = ", ".join(shorten(optional)).rstrip("."), os.path.join(".", optional[0])
        parser.declared.warnings.append(
            f"No entry script is certain to need these extensions, so they are not built: {names}. "
            f"To build one, add: --with {first}"
        )


def fill(declared: Declared, reading: Reading, request: Request) -> None:
    """Add what the commands and the code need beyond the lines, and say what was not followed."""
    tree, said, walk = reading.tree, reading.said, reading.walk
    declared.advice = _find_advice(declared, said)
    count = len(declared.lines)
    # A guess has no hash, and a project's own index may have another package of that name.
    is_strict = (
        declared.without_pypi
        or declared.requires_hashes
        or any(line.hashes for line in declared.lines)
    )
    if not (is_strict or request.lock):
        _add_instructed(declared, said, reading.needed, tree)
        _add_imported(declared, reading.needed)
    elif request.lock:  # It has the rest, but names no server.
        from_urls = Declared(lines=list(declared.lines))
        _add_instructed(from_urls, said, reading.needed, tree)
        _add_imported(from_urls, reading.needed)
        urls = ((line, locked_lines.find_url(line) or "") for line in from_urls.lines[count:])
        declared.lines += [
            line for line, url in urls if locked_lines.hash_url(url) in request.lock.urls
        ]
    declared.warnings += _require_submodules(reading, declared.unknown_modules)
    told = [line for line in declared.lines[count:] if line in said.named.lines]
    sources = [line.source.rpartition(", line")[0] for line in told]
    declared.files += dict.fromkeys(
        sources or ([] if declared.files else map(tree.show, reading.entries))
    )
    uses = tree.survey.get("uses", {})
    for kind, what in (("nvcc", "compiles at first use"), ("triton", "uses triton")):
        declared.compiles |= {kind: f"{tree.show(uses[kind])} {what}"} if kind in uses else {}
    declared.companions = [name for name in MATCHED_SET if name in uses or name in reading.needed]
    declared.entries, declared.changed_uses = reading.entries, walk.changed_uses
    declared.idle_since, declared.is_dated_by_git = (
        tree.survey["idle_since"],
        tree.survey["is_dated_by_git"],
    )
    if tree.survey.get("lacks_git") and not (request.as_of or request.lock):
        declared.warnings.append(
            "git is not installed, so the project's age is unknown. If the project is old, install "
            "git or add --as-of YYYY-MM-DD, to get the versions of its time."
        )
    needed = [
        step
        for step in said.in_place
        if any(path.startswith(join(*step[:2]).removesuffix("setup.py")) for path in walk.absent)
    ]
    declared.code = {
        "folder": tree.root,
        "needs": list(walk.needs.values()),
        "variables": walk.variables,
        "generated": {
            path: f"{source} imports {path}.py, which no build has written"
            for path, source in walk.absent.items()
        },
        "builds": [[step.folder, step.script] for step in needed],
        "command": list(request.command),
        "packages": [],
    }
    notes = {
        "These commands were not followed": said.not_followed,
        "Run these yourself if you need what they build": [
            f"{step.source} ({step.script})" for step in said.in_place if step not in needed
        ],
        "The imports of these files were not read": [
            f"{tree.show(path)} ({why})" for path, why in tree.unread.items()
        ],
    }
    declared.warnings += (
        f"{head}: {'; '.join(shorten(list(dict.fromkeys(items)), 3)).rstrip('.')}."
        for head, items in notes.items()
        if items
    )


def _list_modules(walk: Walk) -> dict[str, str]:
    """Return each module that the code needs of other packages, with the first place that does."""
    places: dict[str, str] = {}
    for need in walk.needs.values():
        places.setdefault(modules.shorten(f"{need['module']}.{need['name']}"), need["source"])
    return places


def _list_packages(tree: Tree) -> list[str]:
    paths = (path for path in tree.files if path.endswith(("/setup.py", "/pyproject.toml")))
    return list(dict.fromkeys(path.rpartition("/")[0] for path in paths))[:_MAX_FOLDERS]


def _find_package(tree: Tree, said: Instructions, module: str) -> str | None:
    """Find the package within the project that holds a module. Unless told, PyPI's comes first."""
    named = [folder.path for folder in said.folders]
    for folder in _list_packages(tree):
        setup = f"{folder}/setup.py"
        if (folder in named or not modules.find_requirement(module)) and (
            _holds(tree, folder, module)
            or (setup in tree.files and re.search(rf"[\"']{module}[\"'.]", tree.read_text(setup)))
        ):
            return folder
    return None


def _find_root(tree: Tree, module: str) -> str | None:
    """Find the folder of an unknown module. The project may put that on Python's path somehow."""
    if modules.find_requirement(module):
        return None
    return next((folder for folder in sorted(tree.folders) if _holds(tree, folder, module)), None)


def _holds(tree: Tree, folder: str, module: str) -> bool:
    return f"{folder}/{module}.py" in tree.files or f"{folder}/{module}/__init__.py" in tree.files


def _choose_entries(tree: Tree, said: Instructions, typed: tuple[str, ...]) -> list[str]:
    """Return the scripts whose imports have to work."""
    for name in typed:
        if join(name) not in tree.files or not name.endswith((".py", ".ipynb")):
            hint = "Name it from the project's folder, such as scripts/train.py."
            raise UsageError(f"--entry: the project has no script or notebook {name}", hint)
    if typed:
        return list(map(join, typed))
    texts = (tree.read_text(name) for name in _PACKAGE_FILES if name in tree.files)
    paths = (module.replace(".", "/") for text in texts for module in _CONSOLE_SCRIPT.findall(text))
    names = (name for path in paths for name in (f"{path}.py", f"{path}/__init__.py"))
    installed = filter(None, (instructions.find_script(tree, name) for name in names))
    files = [path for path in tree.files if not _NO_ENTRY.fullmatch(path)]
    usual = list(filter(_USUAL_SCRIPT.fullmatch, files))
    packages = [path for path in files if _PACKAGE.fullmatch(path)]
    tiers = (
        list(dict.fromkeys([*said.scripts, *installed])),
        [path for path in usual if "/" not in path],
        packages if tree.files.keys() & _PACKAGE_FILES else [],
        [path for path in files if path.endswith(".py") and "/" not in path],
        usual,
        [path for path in files if path.endswith(".ipynb")],
        packages,
    )
    chosen = next(filter(None, tiers), [])
    if chosen == packages:
        chosen = [path for each in packages for path in _list_public_modules(tree, each, files)]
    return chosen[:_MAX_ENTRIES]


def _list_public_modules(tree: Tree, init: str, files: list[str]) -> list[str]:
    """Where an `__init__.py` imports nothing, users import the modules beside it."""
    module = re.compile(re.escape(init.removesuffix("__init__.py")) + r"[^\W_]\w*\.py")
    return ([] if has_imports(tree, init) else list(filter(module.fullmatch, files))) or [init]


@cache
def _list_names(line: Line) -> list[str]:
    """List what a line's package may be called. A URL is known by its last word."""
    url = locked_lines.find_url(line) or ""
    words = re.findall(r"/([\w.-]+?)(?:\.git)?/?(?:@[^#]*)?(?:#.*)?$", url)
    return list(filter(None, [line.name, line.provides, *map(distributions.normalize_name, words)]))


def stands_for(line: Line, module: str) -> bool:
    return any(modules.holds(name, module) for name in _list_names(line))


def _require_submodules(reading: Reading, unknown: dict[str, str]) -> list[str]:
    """Refuse a project whose imports lead into an empty submodule, and else name those."""
    tree, walk = reading.tree, reading.walk
    installed = ((folder.path, folder.source) for folder in reading.said.folders)
    for path, source in [
        *walk.absent.items(),
        *installed,
        *zip(walk.empty_roots, unknown.values(), strict=False),
    ]:
        if name := tree.find_empty_submodule(path):
            hint = f"In the project's folder, run: {_UPDATE_SUBMODULES}"
            raise Problem(
                "empty-submodule", f"the submodule {name} is empty", [f"{source} needs it."], hint
            )
    names = ", ".join(shorten(tree.survey["empty_submodules"]))
    return (
        [f"These submodules are empty: {names}. To fetch them: {_UPDATE_SUBMODULES}"]
        if names
        else []
    )


def _add_instructed(
    declared: Declared, said: Instructions, needed: dict[str, str], tree: Tree
) -> None:
    """Add the packages of the commands that the code imports and no file names.

    A README also shows alternatives, optional parts, and the project's own name on PyPI. So beside
    a dependency file, a name counts only if an entry script needs it. Without a file, it is enough
    that any code imports it, or most of the names of its command: libraries load some by
    themselves. What has to be compiled or cloned is never taken on such weak evidence.
    """
    lines = [line for line in said.named.lines if line.name not in MATCHED_SET]
    own = {
        path.rpartition("/")[2]
        for path in tree.folders
        if path.count("/") <= path.startswith("src/")
    }
    has_list = any(line.is_from_index and not line.is_typed for line in declared.lines)
    imported = (
        set()
        if has_list or not lines
        else set(tree.reader.list_imported(tree.root, list(tree.files)))
    )
    is_used = {line: any(stands_for(line, module) for module in imported - own) for line in lines}
    majority = Counter[str]()
    for line in lines:
        majority[line.source] += 1 if is_used[line] else -1
    for line in lines:
        wanted = [module for module in needed if stands_for(line, module)]
        is_cheap = line.is_from_index and line.name not in known.ADDONS
        is_likely = is_cheap and (is_used[line] or majority[line.source] > 0)
        is_there = any(
            (line.name and other.name == line.name)
            or any(stands_for(other, each) for each in wanted)
            for other in declared.lines
        )
        is_own = any(stands_for(line, name) for name in own) and not wanted
        if (wanted or is_likely) and not (is_there or is_own):
            declared.lines.append(line)


def _find_advice(declared: Declared, said: Instructions) -> Declared:
    """Return the first torch, Python and CUDA of the commands, where the files leave those open."""
    torches = [line for line in said.named.lines if line.name in MATCHED_SET]
    pins = [line for line in torches if line.is_from_index and specs.has_ceiling(line)]
    own = (line for line in [*declared.lines, *declared.constraints] if line.name in MATCHED_SET)
    is_open = not any(not line.is_from_index or specs.has_ceiling(line) for line in own)
    has_python = any(specs.find_exact_version(line) for line in declared.pythons)
    return Declared(
        lines=[line for line in pins if line.name == "torch"][:1] if is_open else [],
        pythons=[] if has_python else list(filter(specs.has_ceiling, said.named.pythons))[:1],
        torch_index=None if declared.torch_index or not is_open else said.named.torch_index,
    )


def _add_imported(declared: Declared, needed: dict[str, str]) -> None:
    """Add the package of each needed module that nothing has named, or else name the module."""
    locked = (
        [Line(each.name, "", each.name) for each in declared.lock.packages] if declared.lock else []
    )
    for module, source in needed.items():
        if module in (*MATCHED_SET, "triton") or any(
            stands_for(line, module) for line in [*declared.lines, *declared.only_in_conda]
        ):
            continue
        in_lock = next((line.text for line in locked if stands_for(line, module)), None)
        if text := in_lock or modules.find_requirement(module):
            name = distributions.parse_name(text)
            is_guess = name not in known.ADDONS and "@" not in text and not in_lock
            guess = module.removeprefix("torch.utils.") if is_guess else None
            declared.lines.append(Line(text, source, name, is_inferred=True, module=guess))
        else:
            declared.unknown_modules[module] = source
