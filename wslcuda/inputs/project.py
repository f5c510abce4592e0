"""Find a project's files, and read them and --with into what is declared."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING
from urllib.parse import unquote

import msgspec
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wslcuda import lockfile
from wslcuda.catalog import modules, packages
from wslcuda.inputs import conda_files, gaps, lock_files, locked_lines, reader, specs
from wslcuda.inputs.declared import EARLIER, Declared, Line, Package
from wslcuda.inputs.gaps import Reading
from wslcuda.inputs.reader import Reader
from wslcuda.inputs.requirements_txt import EVERY, Parser
from wslcuda.inputs.tree import Tree
from wslcuda.results import UsageError
from wslcuda.settings.request import Request
from wslcuda.target import Problem
from wslcuda.target.addons import folders, known
from wslcuda.target.base import distributions, layout, user_files
from wslcuda.target.envs.venv_state import MATCHED_SET

if TYPE_CHECKING:
    from wslcuda.target.state.project_files import Listing

_PACKAGE_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
# In the order in which they are taken.
_USUAL_FILES = (
    "uv.lock",
    "poetry.lock",
    "requirements.txt",
    *_PACKAGE_FILES,
    "environment.yml",
    "environment.yaml",
)
# These lock whichever file is taken, and the first of them that is there counts.
_LOCKS = (lockfile.NAME, "pylock.toml")
_OTHER_FILES = r".*requirements.*\.(txt|in)|(.*/)?[\w.-]*(conda|env)[\w.-]*\.ya?ml"
_FOLDERS_OF_LISTS = r"|requirements|conda|envs?|environments?|docker|install|setup"
_FOR_SOMETHING_ELSE = r".*(?<![a-z])(dev|tests?|docs?|lint|ci|mac|macos|win|windows|cpu|rocm)\b.*"
# The folders that setuptools' discovery of a flat layout ignores.
_NO_PACKAGE = (
    r"_.*|(doc|(unit_)?test|example|util|benchmark|exercise)s?|ci|bin|debian|documentation|manpages"
    r"|news(fragments)?|changelog|scripts|tools|python|build|dist|v?env|requirements|tasks|fabfile"
    r"|site_scons|htmlcov"
)
_MAX_FOLDERS = 50


def read(request: Request, project_reader: Reader | None = None) -> Declared:
    """Return what the request's PATH, -r and --with ask for. -r stands in for PATH's own files."""
    here, there = Reader(), project_reader or Reader()
    declared = Declared()
    listing = there.list_folder(request.path) if request.path else None
    parser = Parser(declared, here, listing["path"] if listing else "", request.torch_mirror)
    is_typed = "with_" not in request.from_project_file
    for spec in request.with_:
        (replace(parser, folder="") if is_typed else parser).add_line(
            " ".join(spec.split()), EARLIER if spec in request.earlier_with else "--with"
        )
    offered: set[str] = set()
    for path in map(user_files.expand_home, request.requirement):
        offered |= _add_file(parser, path, request.extra, "requirement" in request.typed)
    if listing and request.path:
        folder = _shorten(listing["path"]) if project_reader is None else listing["path"]
        parser = replace(parser, reader=there)
        offered |= _add_project(parser, listing, folder, request)
    _require_offered(request.extra, offered)
    if project_reader or not (request.host or request.inventory):
        _expand_folders(replace(parser, reader=there))
        _read_sources(declared, there)
    return _settle(declared, request)


def _add_project(parser: Parser, listing: "Listing", folder: str, request: Request) -> set[str]:
    """Add all that PATH says, and return the extras that its files offer."""
    names, declared, offered = listing["names"], parser.declared, set[str]()
    if names is None:
        raise UsageError(f"{request.path} is not a folder", "A file goes with -r.")
    tree = Tree(listing["path"], folder, parser.reader.survey(listing["path"]), parser.reader)
    named = os.path.dirname(layout.make_absolute("".join(request.requirement[:1])))
    reading = gaps.read_project(
        tree,
        request.entry,
        named.partition(listing["path"] + "/")[2] if request.requirement else "",
    )
    locks = [tree.show(name) for name in _LOCKS if name in names]
    if not request.requirement:
        offered = _add_found_files(parser, reading, names, request, locks)
    # Beside a uv.lock, a pylock.toml is only its export.
    if locks and not request.lock and not (declared.lock and lockfile.is_pylock(locks[0])):
        declared.lock = lock_files.parse(locks[0], parser.reader.read_text(locks[0]))
        declared.files += {locks[0]} - set(declared.files)
    if "uv.toml" in names:
        from wslcuda.inputs import pyproject_toml

        path = tree.show("uv.toml")
        pyproject_toml.parse(path, parser.reader.read_text(path)).add_settings(parser)
        declared.files.append(path)
    if ".python-version" in names:
        _add_python_version(parser, tree.show(".python-version"))
    gaps.add_folders(parser, reading, with_itself=not request.requirement)
    _expand_folders(parser)
    gaps.fill(declared, reading, request)
    if not (declared.files or request.with_ or request.lock):
        message = f"{folder or '.'} has no dependency file, and no script that tells what it needs"
        raise UsageError(
            message, "Name a file with -r, a script with --entry, or packages with --with."
        )
    return offered


def _find_package_file(parser: Parser, paths: list[str]) -> str | None:
    """Of a folder's package files, return the one with its list, or else one that builds it."""
    parsed = {path: _parse_package(path, parser.reader.read_text(path)) for path in paths}
    has_setup_py = any(parsed[path].is_built for path in paths if path.endswith(".py"))
    listing = (path for path in paths if parsed[path].requires is not None or parsed[path].extras)
    built = (
        path for path in paths if parsed[path].is_built and (parsed[path].name or has_setup_py)
    )
    computed = (path for path in paths if path.endswith(".py") and parsed[path].requires is None)
    with_list = (path for path in paths if parsed[path].requires)
    return next(chain(with_list, computed if has_setup_py else (), built, listing), None)


def _add_itself(parser: Parser, path: str, extras: Sequence[str], request: Request) -> set[str]:
    """Install the project's own package, whichever file has won. That file's word stands."""
    declared, own = parser.declared, layout.to_url(parser.folder)
    if path in declared.files or any(
        re.fullmatch(rf"(-e )?{re.escape(own)}(\[.*\])?", line.text) for line in declared.lines
    ):
        return set()
    alone = Parser(Declared(), parser.reader, parser.folder, parser.torch_mirror)
    offered = _add_file(alone, path, extras, installs_itself=True)
    lines = [line for line in alone.declared.lines if not (request.lock and line.name)]
    if any(own in line.text for line in lines):
        taken = {line.name for line in declared.lines} - {None}
        declared.lines += [line for line in lines if line.name not in taken]
        declared.indexes += alone.declared.indexes
        declared.files += [name for name in alone.declared.files if name not in declared.files]
    return offered


def _settle(declared: Declared, request: Request) -> Declared:
    """Drop what is said twice or does not count, and hold each URL to the lock."""
    # A package that a folder, a URL or one index provides comes from nowhere else.
    provided = {line.provides for line in declared.lines if ";" not in line.text} - {None}
    lines = [line for line in declared.lines if not (line.is_from_index and line.name in provided)]
    tied_first = sorted(lines, key=lambda line: line.index is None)
    taken = {line.text: line for line in reversed(tied_first)}
    declared.lines[:] = [taken[text] for text in dict.fromkeys(line.text for line in lines)]
    if EVERY in declared.no_binary:  # torch and what it needs have no source.
        named = (line.name for line in declared.lines if line.name not in MATCHED_SET)
        declared.no_binary = sorted({*filter(None, named)} - set(declared.only_binary))
    if declared.no_index:
        declared.indexes = [index for index in declared.indexes if index.kind == "flat"]
    if request.lock:
        declared.lock = lock_files.from_own(str(request.locked), request.lock)
    elif request.upgrade:
        declared.lock = None
    if declared.lock:
        declared.lines[:] = locked_lines.hold_urls(declared.lines, declared.lock)
    if request.bundle:  # It holds what those indexes had, and stands for them all.
        declared.indexes, declared.no_index = [], None
        declared.lines[:] = [msgspec.structs.replace(line, index=None) for line in declared.lines]
    _require_sound(declared, request)
    return declared


def _require_sound(declared: Declared, request: Request) -> None:
    for line in declared.lines:
        if line.name == "torch" and line.index and not request.torch_mirror:
            hint = "If that is a copy of PyTorch's index, name it with --torch-mirror."
            raise UsageError(f"{line.source}: torch is tied to {line.index}", hint)
        is_exact = line.hashes or re.search("@[0-9a-f]{40}|#sha256=", line.text)
        if declared.requires_hashes and not (is_exact or line.is_typed or line.is_expanded):
            evidence = [f"{line} has none.", f"{declared.requires_hashes} asks for them."]
            hint = "uv pip compile --generate-hashes writes a file that has them all."
            raise Problem("no-hash", "a package has no hash", evidence, hint)


def _shorten(path: str) -> str:
    """Name a folder as the user would: from the working folder, if it is in there."""
    start = layout.make_absolute(".").rstrip("/") + "/"
    return (path + "/")[len(start) : -1] if (path + "/").startswith(start) else path


def _add_found_files(
    parser: Parser, reading: Reading, names: list[str], request: Request, locks: list[str]
) -> set[str]:
    """Add the file that describes the environment, and the project itself if it is a package."""
    tree, found = reading.tree, {name.lower(): name for name in names}
    package = _find_package_file(
        parser, [tree.show(found[n]) for n in _PACKAGE_FILES if n in found]
    )
    usual = [
        tree.show(found[name])
        for name in _USUAL_FILES
        if name in found
        and (name not in _PACKAGE_FILES or tree.show(found[name]) == package)
        and ("pyproject.toml" in found or not lock_files.is_lock(name))
    ]
    others = [tree.show(path) for path in tree.files if _is_other_file(path, reading)]
    if request.extra:  # Only a package has those.
        usual.sort(key=lambda path: path.lower().endswith(".txt"))
    best = _rank_files(parser, usual, others, reading, bool(request.extra))
    if len(best) == 1 and not (request.entry or reading.said.scripts):
        best += _list_twins(tree, best[0])
    if len(best) > 1 and not (locks or request.lock):
        message = f"several files name this project's packages: {', '.join(best[:8])}"
        hint = "Choose a file, such as: " + request.format_command(requirement=(best[0],))
        raise UsageError(message, hint)
    fallbacks = [] if request.lock else [*locks, *(path for path in usual if path != package)]
    chosen = best[0] if len(best) == 1 else next(iter(fallbacks), package)
    extras = request.extra or ([] if request.lock else reading.list_extras())
    offered = _add_file(parser, chosen, extras, installs_itself=True) if chosen else set()
    offered |= _add_itself(parser, package, extras, request) if package else set()
    if package and _is_unbuildable(tree, package):  # Its scripts run from the clone.
        own = "-e " + layout.to_url(parser.folder)
        parser.declared.lines[:] = [line for line in parser.declared.lines if line.text != own]
    for path in [*usual, *(path for path in others if os.path.dirname(path) == tree.shown_root)][
        :_MAX_FOLDERS
    ]:
        if (
            path not in parser.declared.files
            and not lock_files.is_lock(path)
            and (clash := _compare(parser, path))
        ):
            command = request.format_command(requirement=(path,))
            parser.declared.warnings.append(f"{clash} To go by that file, try: {command}")
    return offered


def _is_unbuildable(tree: Tree, package: str) -> bool:
    """Tell whether setuptools would refuse with "Multiple top-level packages discovered"."""
    from wslcuda.inputs import pyproject_toml

    tops = {path.partition("/")[0] for path in tree.files if "/" in path and path.endswith(".py")}
    if not package.endswith(".toml") or {"setup.py", "setup.cfg", "src"} & {*tree.files, *tops}:
        return False
    guessed = [top for top in tops if top.isidentifier() and not re.fullmatch(_NO_PACKAGE, top)]
    pyproject = pyproject_toml.parse(package, tree.reader.read_text(package))
    return len(guessed) > 1 and pyproject.is_left_to_discovery()


def _list_twins(tree: Tree, shown: str) -> list[str]:
    """List the files of that name in the folders beside its own: each is then a project."""
    own = next((path for path in tree.files if tree.show(path) == shown), "")
    folder, _, name = own.partition("/")
    twins = (path for path in tree.files if path.partition("/")[2] == name and path != own)
    is_part = name and not re.fullmatch(_FOLDERS_OF_LISTS, folder.lower())
    own_kind = (path for path in twins if not re.fullmatch(_FOR_SOMETHING_ELSE, path.lower()))
    return [tree.show(path) for path in own_kind if is_part and "/" not in name]


def _is_other_file(path: str, reading: Reading) -> bool:
    """Tell whether a file may be the project's list. A vendored folder's is not."""
    folder, name = path.rpartition("/")[0], path.lower()
    is_near = path.count("/") < 2 and (
        re.fullmatch(_FOLDERS_OF_LISTS, folder.lower())
        or not reading.entries
        or any(entry.startswith(folder + "/") for entry in reading.entries)
    )
    return bool(
        name not in _USUAL_FILES
        and (is_near or path in reading.said.files)
        and re.fullmatch(_OTHER_FILES, name)
        and not re.fullmatch(_FOR_SOMETHING_ELSE, name.replace("_", "-"))
    )


def _rank_files(
    parser: Parser, usual: list[str], others: list[str], reading: Reading, wants_extras: bool
) -> list[str]:
    """Return the file with the best evidence, or those between which nothing decides.

    A lock comes first. Then comes a file that the README installs from, one that installs the
    project itself, and one that has most of what the code imports; and then the usual order.
    """
    named = [reading.tree.show(path) for path in reading.said.files]
    installs_package = any(not folder.path for folder in reading.said.folders)
    needed, own = reading.needed, "-e " + layout.to_url(parser.folder)
    ranks: dict[str, tuple[int, ...]] = {}
    for place, path in enumerate([*usual, *others][:_MAX_FOLDERS]):
        try:
            lines = _read_alone(parser, path).lines
        except UsageError:
            if path in usual and not ranks:  # The user would have that one mended.
                raise
            continue
        is_package = os.path.basename(path).lower() in _PACKAGE_FILES
        covers = 2 * sum(any(gaps.stands_for(line, each) for line in lines) for each in needed)
        is_named = installs_package if is_package else path in named
        if lines:
            ranks[path] = (
                lock_files.is_lock(path),
                is_package and wants_extras,
                is_named and covers >= len(needed),
                any(line.text == own for line in lines),
                covers >= len(needed),
                -place
                if path in usual
                else -len(usual) - (named.index(path) if is_named else len(named)),
            )
    return [path for path in ranks if ranks[path] == max(ranks.values())]


def _read_alone(parser: Parser, path: str) -> Declared:
    """Return what one file lists. One that is about something else lists nothing."""
    alone = Parser(Declared(), parser.reader, parser.folder, parser.torch_mirror)
    text, name = parser.reader.read_text(path), os.path.basename(path).lower()
    if name in _PACKAGE_FILES:
        _add_package(alone, path, text, ())
    elif not name.endswith((".yml", ".yaml")) or conda_files.is_environment_file(text):
        _add_file(alone, path, (), installs_itself=lock_files.is_lock(path))
    return alone.declared


def _compare(parser: Parser, path: str) -> str | None:
    """Say where another file of the project disagrees with what was read, if it does."""
    try:
        other = _read_alone(parser, path)
    except UsageError:
        return None
    taken = {line.name: line for line in parser.declared.lines if line.is_from_index}
    for line in sorted(other.lines, key=lambda line: line.name != "torch"):
        if line.is_from_index and line.name in taken and specs.contradict(line, taken[line.name]):
            return f"The project's files disagree. Taken: {taken[line.name]}. Not read: {line}."
    return None


def _add_file(
    parser: Parser,
    path: str,
    extras: Sequence[str],
    was_typed: bool = False,
    installs_itself: bool = False,
) -> set[str]:
    """Add a file of any format, and return the extras that it offers."""
    name, folder = os.path.basename(path).lower(), os.path.dirname(path)
    text = parser.reader.read_text(path, was_typed)
    if lock_files.is_lock(path):
        return _add_lock(parser, path, text, extras, installs_itself)
    if name.endswith((".toml", ".cfg", ".py")):
        package = _add_package(parser, path, text, extras)
        if package.requires is None and not installs_itself:
            message = f"{path} does not list its requirements, and planning runs no setup.py"
            raise UsageError(message, f"To install the package itself, add: --with {folder or '.'}")
        if installs_itself and package.is_built:
            url = layout.to_url(os.path.join(parser.folder, ""))
            is_expanded = package.requires is not None
            parser.declared.lines.append(
                Line(
                    "-e " + url.rstrip("/"),
                    path,
                    is_expanded=is_expanded,
                    provides=_normalize(package.name),
                )
            )
        return set(map(distributions.normalize_name, package.extras))
    if conda_files.is_environment_file(text):
        conda_files.add_environment_file(parser, path, text)
    elif conda_files.is_export(text):
        conda_files.add_export(parser, path, text)
    elif name.endswith((".yml", ".yaml")):
        raise UsageError(f"{path} has no list of dependencies")
    else:
        parser.add_file(path, text)
    return set()


def _add_lock(
    parser: Parser, path: str, text: str, extras: Sequence[str], installs_itself: bool
) -> set[str]:
    """Add a lock file. uv's and Poetry's hold the versions of what pyproject.toml asks for."""
    from wslcuda.inputs import pyproject_toml

    name, folder = os.path.basename(path).lower(), os.path.dirname(path)
    parser.declared.files.append(path)
    parser.declared.lock = lock = lock_files.parse(path, text)
    if name not in ("uv.lock", "poetry.lock"):
        own = replace(parser, folder=os.path.abspath(folder))
        for line in locked_lines.list_own_lines(lock):
            own.add_line(line, path)
        return set()
    path = os.path.join(folder, "pyproject.toml")
    if name == "uv.lock":
        pyproject = pyproject_toml.parse(path, parser.reader.read_text(path))
        extras = [*extras, *pyproject.list_default_groups()]
    return _add_file(parser, path, extras, installs_itself=installs_itself)


def _normalize(name: str | None) -> str | None:
    return distributions.normalize_name(name) if name else None


def _parse_package(path: str, text: str) -> Package:
    from wslcuda.inputs import pyproject_toml, setup_files

    if path.lower().endswith(".toml"):
        return pyproject_toml.parse(path, text).read_package()
    if path.lower().endswith(".cfg"):
        return setup_files.parse_setup_cfg(path, text)
    return setup_files.parse_setup_py(text)


def _add_package(parser: Parser, path: str, text: str, extras: Sequence[str]) -> Package:
    """Add the requirements of a package, with those of `extras`."""
    from wslcuda.inputs import pyproject_toml

    folder, package = os.path.dirname(path), _parse_package(path, text)
    own = replace(parser, folder=folder if os.path.isabs(folder) else os.path.abspath(folder))
    if pyproject := pyproject_toml.parse(path, text) if path.lower().endswith(".toml") else None:
        pyproject.add_settings(own)
    parser.declared.files.append(path)
    wanted = _list_requirements(package, extras)
    plain = ((spec, reader.locate(text, path, re.escape(spec))) for spec in wanted)
    for line, source in pyproject.list_lines(wanted, extras, own) if pyproject else plain:
        own.add_line(line, source, folder)
    if package.python:
        source = reader.locate(text, path, "requires-python", "python_requires", "^python *=")
        _add_python(parser.declared, package.python, source)
    return package


def _list_requirements(package: Package, extras: Sequence[str]) -> Iterator[str]:
    """Yield the requirements. One on the package itself stands for further extras."""
    offered = {distributions.normalize_name(name): lines for name, lines in package.extras.items()}
    chosen = list(dict.fromkeys(map(distributions.normalize_name, extras)))
    waiting = [
        *(package.requires or []),
        *(spec for name in chosen for spec in offered.get(name, [])),
    ]
    for spec in waiting:
        own = re.match(r"([\w.-]+) *\[(.*)\]", spec)
        if not own or distributions.normalize_name(own[1]) != distributions.normalize_name(
            package.name or ""
        ):
            yield " ".join(spec.split())
            continue
        for name in (distributions.normalize_name(word.strip()) for word in own[2].split(",")):
            if name not in chosen:
                chosen.append(name)
                waiting += offered.get(name, [])


def _add_python(declared: Declared, specifier: str, source: str) -> None:
    try:
        declared.pythons.append(Line(f"python{SpecifierSet(specifier)}", source, "python"))
    except InvalidSpecifier:
        declared.warnings.append(f"{source}: {specifier[:40]!r} is no range of Pythons.")


def _add_python_version(parser: Parser, path: str) -> None:
    text = parser.reader.read_text(path)
    if version := re.search(r"(?mi)^\s*(?:c?python[-@]?)?(3\.\d+)", text):
        parser.declared.files.append(path)
        _add_python(parser.declared, f"=={version[1]}.*", path)


def _require_offered(extras: Sequence[str], offered: set[str]) -> None:
    for extra in extras:
        if distributions.normalize_name(extra) not in offered:
            hint = f"There are {', '.join(sorted(offered))}." if offered else None
            raise UsageError(f"--extra: the project has no extra or group {extra}", hint)


def _expand_folders(parser: Parser) -> None:
    """Add the requirements of each local package that lists them, so that they steer too."""
    lines = parser.declared.lines
    seen: set[str] = set()
    for place, line in enumerate(lines):  # It grows meanwhile.
        local = re.fullmatch(
            r"(?:-e |[\w.-]+ @ )?file://([^\s\[#]+)(?:\[(.*)\])?( ; .*)?", line.text
        )
        if not local or line.is_expanded or line.text in seen or len(seen) > _MAX_FOLDERS:
            continue
        seen.add(line.text)
        folder = unquote(re.sub("^/(?=[A-Za-z]:)", "", local[1]))
        if folder.endswith(".whl"):
            lines[place] = _replace_absent_wheel(parser, line, folder)
            continue
        names = parser.reader.list_folder(folder)["names"]
        if names is not None and not set(names) & set(_PACKAGE_FILES):
            parser.declared.warnings.append(
                f"{line.source}: {folder} has no setup.py or pyproject.toml. If it is a submodule, "
                "run: git submodule update --init --recursive"
            )
        paths = [os.path.join(_shorten(folder), n) for n in _PACKAGE_FILES if n in (names or [])]
        if path := _find_package_file(parser, paths):
            extras = [extra.strip() for extra in (local[2] or "").split(",") if extra]
            text = parser.reader.read_text(path)
            trial = replace(parser, declared=Declared(), _opened=[])
            package = _add_package(trial, path, text, extras)
            line = msgspec.structs.replace(line, provides=line.provides or _normalize(package.name))
            lines[place] = line
            if package.requires is not None and not local[3]:  # Theirs would need its marker.
                _add_package(parser, path, text, extras)
                lines[place] = msgspec.structs.replace(line, is_expanded=True)


def _read_sources(declared: Declared, there: Reader) -> None:
    """Note what each folder that is built needs: a compiler, and the headers of an older torch."""
    headers = [name for change in packages.load_corrections().changes for name in change.headers]
    paths = [folders.parse_path(line.text) for line in declared.lines if ".whl" not in line.text]
    if code := declared.code:
        paths += [os.path.dirname(os.path.join(code["folder"], *step)) for step in code["builds"]]
    for folder in filter(None, paths):
        found, shown = there.read_sources(folder, headers), _shorten(folder)
        for header, place in found["includes"].items():
            declared.dropped_headers.setdefault(header, os.path.join(shown, place))
        if found["needs"]:
            declared.compiles.setdefault(found["needs"], f"{shown or 'the project'} is built")


def _replace_absent_wheel(parser: Parser, line: Line, path: str) -> Line:
    """Take a wheel that its author had on their own disk by its name and version."""
    folder, _, file = path.rpartition("/")
    wheel = re.fullmatch(r"(\w+)-(\d[\w.]*)(\+[\w.]+)?-.*", file)
    if line.is_typed or not wheel or file in (parser.reader.list_folder(folder)["names"] or []):
        return line
    name = distributions.normalize_name(wheel[1])
    if not (name in known.ADDONS or modules.is_well_known(name)):  # It may be a private one.
        hint = f"If PyPI's {name} is the same package, name it in place of the file."
        raise UsageError(f"{line.source}: there is no {path}", hint)
    pin = f"{name}=={wheel[2]}{wheel[3] or '' if name in MATCHED_SET else ''}"
    parser.declared.warnings.append(f"{line.source}: there is no {file}, so {pin} is taken.")
    return Line(pin + "".join(line.text.partition(" ; ")[1:]), line.source, name)
