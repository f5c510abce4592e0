"""Read environment.yml and the lists that conda exports, and translate them for PyPI."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wslcuda.catalog import cuda, packages
from wslcuda.inputs import reader
from wslcuda.inputs.requirements_txt import MAX_LINES, Parser
from wslcuda.results import UsageError
from wslcuda.solve.declared import Declared, Line, TorchIndex
from wslcuda.target.base import distributions

if TYPE_CHECKING:
    import yaml

_SPEC = re.compile(
    r"(?:[\w./-]+::)?(\w[\w.-]*?) *(?:([=<>!~ ][^ ]*?)(?:(?<=[\w*])[= ]([\w.*+]+))?)?"
)
_EXPLICIT = re.compile(r"\S+/(\w[\w.-]*)-([^-/]+)-([^-/]+)\.(?:conda|tar\.bz2)(?:#\S*)?")
_MAX_EVENTS = 10 * MAX_LINES


def is_environment_file(text: str) -> bool:
    return bool(re.search(r"(?m)^dependencies *:", text))


def is_export(text: str) -> bool:
    """Tell the output of `conda list --export` or `--explicit` from a requirements file."""
    return bool(re.search(r"(?m)^(@EXPLICIT|[\w.-]+=[\w.!+]+=[\w.+]+)\s*$", text))


def add_environment_file(parser: Parser, path: str, text: str) -> None:
    import yaml

    parser.declared.files.append(path)
    # conda runs pip in the file's folder.
    base = os.path.dirname(path)
    pip = Parser(parser.declared, parser.reader, os.path.join(parser.folder, base))
    pip.torch_mirror = parser.torch_mirror
    for entry in _list_items(_compose(text, path), "dependencies"):
        if isinstance(entry, yaml.ScalarNode):
            _add_spec(parser.declared, entry.value, _locate(entry, path))
        for item in _list_items(entry, "pip"):
            if not isinstance(item, yaml.ScalarNode):
                raise UsageError(f"{_locate(item, path)}: that is not a requirement")
            pip.add_line(" ".join(item.value.split()), _locate(item, path), base)
    # pip runs last, so its version of a package replaces conda's.
    by_pip = {line.name for line in parser.declared.lines if not line.conda}
    lines = parser.declared.lines
    lines[:] = [line for line in lines if not (line.conda and line.name in by_pip)]


def add_export(parser: Parser, path: str, text: str) -> None:
    parser.declared.files.append(path)
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if number > MAX_LINES:
            raise UsageError(f"{path} has over {MAX_LINES} lines")
        if line and not line.startswith(("#", "@")):
            explicit = _EXPLICIT.fullmatch(line)
            spec = "=".join(explicit.groups()) if explicit else line
            _add_spec(parser.declared, spec, f"{path}, line {number}")


def _compose(text: str, path: str) -> "yaml.Node | None":
    """Return the document's nodes. An alias is the very node that it names, and never a copy."""
    import yaml

    try:
        depth = 0
        for count, event in enumerate(yaml.parse(text, yaml.BaseLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > reader.MAX_LEVELS:
                raise UsageError(f"{path} is nested more than {reader.MAX_LEVELS} levels deep")
            if count > _MAX_EVENTS:
                raise UsageError(f"{path} has over {_MAX_EVENTS} entries")
            if isinstance(event, yaml.AliasEvent):
                raise UsageError(f"{path} has a YAML alias", "Write out what it stands for.")
        node: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise UsageError(f"{path} is not valid YAML{where}") from None
    return node


def _list_items(node: "yaml.Node | None", key: str) -> "Iterator[yaml.Node]":
    import yaml

    for name, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if name.value == key and isinstance(value, yaml.SequenceNode):
            yield from value.value


def _locate(node: "yaml.Node", path: str) -> str:
    return f"{path}, line {node.start_mark.line + 1}"


def _add_spec(declared: Declared, spec: str, source: str) -> None:
    tight = re.sub(r" *([,|]|[<>!~=]=|[<>]) *| +(?==)|(?<==) +", r"\1", spec.strip()[:300])
    match = _SPEC.fullmatch(tight)
    if not match:
        raise UsageError(f"{source}: {spec[:100]!r} is not a conda package's spec")
    version, build = (match[2] or "").strip(), match[3] or ""
    version = "=" + version if version[:1].isdigit() else version
    name, names = distributions.normalize_name(match[1]), packages.load_conda_names()
    for_conda = None if build == "pypi_0" else match[1].lower() + version
    if name == "python":
        minor = re.fullmatch(r"==?(3\.\d+)[\d.*]*", version)
        specifier = f"=={minor[1]}.*" if minor else _translate_version(version, False)
        declared.pythons.append(Line("python" + specifier, source, name))
    elif name in names.name_the_cuda:
        _add_series(declared, re.match(r"==?(\d+)\.(\d)", version), source)
    elif _is_among(name, names.with_the_stack) and not _is_python_library(name, build):
        return
    elif for_conda and (_is_among(name, names.only_in_conda) or _is_native(name, build)):
        declared.only_in_conda.append(Line(for_conda, source, name, for_conda))
    else:
        on_pypi = names.on_pypi.get(name, name) if for_conda else name
        if on_pypi == "torch":
            _add_series(declared, re.search(r"cuda(\d\d)\.?(\d)", build), source)
        # opencv-python adds a fourth number to OpenCV's version.
        is_exact = bool(build) and "*" not in build and on_pypi != "opencv-python"
        text = on_pypi + _translate_version(version, is_exact)
        declared.lines.append(Line(text, source, on_pypi.partition("[")[0], for_conda))


def _add_series(declared: Declared, match: re.Match[str] | None, source: str) -> None:
    if match and (series := ".".join(match.groups())) in cuda.load_releases():
        declared.torch_index = declared.torch_index or TorchIndex(series, source)


def _is_among(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _is_python_library(name: str, build: str) -> bool:
    is_pips = build == "pypi_0" and name not in ("pip", "certifi")
    return is_pips or name in packages.load_conda_names().python_libraries


def _is_native(name: str, build: str) -> bool:
    """Tell by its build that a package is not for Python. PyPI's of that name is a stranger's."""
    is_renamed = name in packages.load_conda_names().on_pypi
    return bool(re.fullmatch(r"h[0-9a-f]{7}_\d+", build)) and not is_renamed


def _translate_version(version: str, is_exact: bool) -> str:
    """Spell conda's version for pip. To conda, =1.2 takes any 1.2.x."""
    if plain := re.fullmatch(r"(==?)(\d[\w.!+]*?)(\.?\*)?", version):
        is_prefix = plain[3] or (plain[1] == "=" and not is_exact)
        is_numeric = re.fullmatch(r"[\d.]+", plain[2])
        version = f"=={plain[2]}{'.*' if is_prefix and is_numeric else ''}"
    try:
        SpecifierSet(version)
    except InvalidSpecifier:  # Such as 1.2|1.4, or 2023c.
        return ""
    return version
