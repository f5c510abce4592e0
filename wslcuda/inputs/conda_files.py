"""Read environment.yml and the lists that conda exports, and translate them for PyPI."""

import os
import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wslcuda.catalog import cuda, packages
from wslcuda.inputs import ranges, reader
from wslcuda.inputs.declared import Declared, FileIndex, Line, TorchIndex
from wslcuda.inputs.requirements_txt import MAX_LINES, Parser
from wslcuda.results import UsageError
from wslcuda.target.base import distributions
from wslcuda.target.base.problem import shorten

if TYPE_CHECKING:
    import yaml

_EXPLICIT = re.compile(r"\S+/(\w[\w.-]*)-([^-/]+)-([^-/]+)\.(?:conda|tar\.bz2)(?:#\S*)?")
_MAX_EVENTS = 10 * MAX_LINES


class _Spec(NamedTuple):
    name: str
    version: str
    """As conda's own parser spells it: 1.2.* for a series, and ==1.2 for one release."""
    build: str
    channel: str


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
    document = _compose(text, path)
    entries = _list_items(document, "dependencies", path)
    channels = (
        each
        for each in _list_items(document, "channels", path)
        if isinstance(each, yaml.ScalarNode)
    )
    parser.declared.conda_channels += [
        FileIndex(each.value, _locate(each, path))
        for each in channels
        if _is_other_channel(each.value)
    ]
    scalars = [entry for entry in entries if isinstance(entry, yaml.ScalarNode)]
    _add_specs(parser.declared, [(entry.value, _locate(entry, path)) for entry in scalars], path)
    for entry in entries:
        if isinstance(entry, yaml.SequenceNode):
            raise UsageError(f"{_locate(entry, path)}: that is a list within the list")
        for item in _list_items(entry, "pip", path):
            if not isinstance(item, yaml.ScalarNode):
                raise UsageError(f"{_locate(item, path)}: that is not a requirement")
            pip.add_line(" ".join(item.value.split()), _locate(item, path), base)
    # pip runs last, so its version of a package replaces conda's.
    by_pip = {line.name for line in parser.declared.lines if not line.conda}
    lines = parser.declared.lines
    lines[:] = [line for line in lines if not (line.conda and line.name in by_pip)]


def add_export(parser: Parser, path: str, text: str) -> None:
    parser.declared.files.append(path)
    specs = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if number > MAX_LINES:
            raise UsageError(f"{path} has over {MAX_LINES} lines")
        if line and not line.startswith(("#", "@")):
            explicit = _EXPLICIT.fullmatch(line)
            specs.append(
                ("=".join(explicit.groups()) if explicit else line, f"{path}, line {number}")
            )
    _add_specs(parser.declared, specs, path)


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
        node: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise UsageError(f"{path} is not valid YAML{where}") from None
    return node


def _list_items(node: "yaml.Node | None", key: str, path: str) -> "list[yaml.Node]":
    import yaml

    items = []
    for name, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if name.value == key and isinstance(value, yaml.SequenceNode):
            items = value.value
        elif name.value == key and value.value:
            hint = "Begin each of its lines with a dash and a space."
            raise UsageError(f"{_locate(value, path)}: what follows {key}: is no list", hint)
    if len(items) > MAX_LINES:
        raise UsageError(f"{path} has over {MAX_LINES} requirements")
    return items


def _locate(node: "yaml.Node", path: str) -> str:
    return f"{path}, line {node.start_mark.line + 1}"


def _add_specs(declared: Declared, specs: list[tuple[str, str]], path: str) -> None:
    dropped = [name for spec, source in specs if (name := add_spec(declared, spec, source))]
    if named := [name for name in dropped if name != "pip"]:
        declared.warnings.append(
            f"{path}: the system, the toolkit and the wheels take the place of "
            f"{', '.join(shorten(named)).replace(', And', ' and').rstrip('.')}."
        )


def add_spec(declared: Declared, text: str, source: str) -> str | None:
    """Add one of conda's specs, or return its name if that is of conda's own base."""
    spec = _parse(text, source)
    name, names = distributions.normalize_name(spec.name), packages.load_conda_names()
    is_pips, on_pypi = spec.build == "pypi_0", packages.find_on_pypi(name)
    for_conda = None if is_pips else spec.name + re.sub(r"^(?=\d)", "=", spec.version)
    if name == "python":
        minor = re.fullmatch(r"(?:==)?(3\.\d+)[\d.*]*", spec.version)
        specifier = f"=={minor[1]}.*" if minor else _translate_version(spec, declared, source)
        declared.pythons.append(Line("python" + specifier, source, name))
    elif name in names.name_the_cuda:
        in_channel = re.search(r"/label/cuda-(\d+)\.(\d)", spec.channel)
        _add_series(declared, re.match(r"(?:==)?(\d+)\.(\d)", spec.version) or in_channel, source)
    elif _is_base(name, is_pips, bool(on_pypi)):
        return spec.name
    elif for_conda and (_is_among(name, names.only_in_conda) or not on_pypi):
        declared.only_in_conda.append(
            Line(
                for_conda,
                source,
                name,
                for_conda,
                index=spec.channel if _is_other_channel(spec.channel) else None,
                is_locked=bool(spec.build) and "*" not in spec.build,
            )
        )
    else:
        wanted = name if is_pips else str(on_pypi)
        if wanted == "torch":
            _add_series(declared, re.search(r"cuda(\d\d)\.?(\d)", spec.build), source)
        specifier = _translate_version(spec, declared, source)
        if wanted.startswith("opencv-") and not is_pips:  # PyPI adds a fourth number.
            specifier = re.sub(r"^(==[\d.]*\d)$", r"\1.*", specifier)
        marker = " ; sys_platform == 'win32'" if wanted in names.for_windows else ""
        declared.lines.append(
            Line(wanted + specifier + marker, source, wanted.partition("[")[0], for_conda)
        )
    return None


def _parse(text: str, source: str) -> _Spec:
    import rattler
    from rattler.exceptions import InvalidMatchSpecError

    try:
        spec = rattler.MatchSpec(text.strip()[:300])
        name, version, build = spec.name.normalized, spec.version or "", spec.build or ""
        if not re.fullmatch(r"\w[\w.-]*", name) or " " in build:
            raise ValueError(name)
    except (InvalidMatchSpecError, ValueError, AttributeError):
        raise UsageError(f"{source}: {text[:100]!r} is not a conda package's spec") from None
    channel = spec.channel.name or "" if spec.channel else ""
    channel = spec.channel.base_url.rstrip("/") if spec.channel and "://" in text else channel
    return _Spec(name, "" if version == "*" else version, build, channel)


def _is_other_channel(channel: str) -> bool:
    """Anaconda's own channels have terms of use, and conda-forge has their packages too."""
    is_usual = re.search(r"(^|/)(conda-forge|(no)?defaults|anaconda|main|free|r)/?$", channel)
    return bool(re.fullmatch(r"\w[\w.:/-]*", channel)) and not is_usual


def _is_base(name: str, is_pips: bool, is_on_pypi: bool) -> bool:
    names = packages.load_conda_names()
    if is_pips:
        return name in ("pip", "certifi")
    return _is_among(name, names.with_the_stack) or (
        _is_among(name, names.native) and not is_on_pypi
    )


def _add_series(declared: Declared, match: re.Match[str] | None, source: str) -> None:
    if match and (series := ".".join(match.groups())) in cuda.load_releases():
        declared.torch_index = declared.torch_index or TorchIndex(series, source)


def _is_among(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _translate_version(spec: _Spec, declared: Declared, source: str) -> str:
    """Spell conda's version for pip."""
    alternatives = [re.sub(r"(?<![^,])(?=\d)", "==", part) for part in spec.version.split("|")]
    try:
        for part in alternatives:
            SpecifierSet(part)
        return ranges.join(alternatives) if alternatives[1:] else alternatives[0]
    except InvalidSpecifier:  # Such as 9e.
        declared.warnings.append(
            f"{source}: PyPI has no version like {spec.version}, so any {spec.name} will do."
        )
        return ""
