"""Read the settings from each place where they can be given, and merge them by precedence."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from wslcuda import lockfile, stored
from wslcuda.results import UsageError
from wslcuda.settings import combinations, locations
from wslcuda.settings.request import (
    SETTINGS,
    Request,
    Verb,
    format_flag,
    format_key,
    list_settings,
    list_values,
)
from wslcuda.target import Problem
from wslcuda.target.base import user_files

FILE_NAME = "wslcuda.yml"
FILE_FORMAT = "1"
_MAX_FILE_BYTES = 64 * 1024
_MAX_LEVELS = 10
_FOLDER = r"(?:(?:-e|--editable)[ =]*)?(?:file://)?(.*?)(?:\[.*\])?$"

Config = str | os.PathLike[str] | None
Layer = dict[str, object]
Spelling = Callable[[str], str]


def gather(
    given: Mapping[str, object],
    config: Config = None,
    verb: Verb = "up",
    host_variables: Mapping[str, object] | None = None,
    host: str = "",
) -> Request:
    """Return the request for `given`, which are flags or a library call's keywords."""
    typed = _parse_layer(given, format_flag, Path())
    for name in typed:
        if name not in list_settings(verb):
            raise UsageError(f"{format_flag(name)} is only for {SETTINGS[name].verbs[0]}")
    variables = {name: os.environ.get(_format_variable(name)) or None for name in _list_storable()}
    environment = _parse_layer(variables, _format_variable, Path())
    inventory = _read_inventory_layer(host_variables or {}, f" of {host}")
    try:
        named, project, user_layer = _read_file_layers(config, verb, _find_project_folder(typed))
    except Problem as problem:
        raise UsageError(problem.message, problem.hint) from None
    layers = [environment, inventory, named, project, user_layer]
    if "path" in typed:  # The user's usual environment is not this project's.
        for layer in (environment, user_layer):
            layer.pop("venv", None)
    if verb == "doctor":
        # A stored version is for a new environment, and what is typed outranks either.
        unwanted = {"python", "venv"} if {"python", "venv"} & set(typed) else {"python"}
        layers = [{name: layer[name] for name in layer if name not in unwanted} for layer in layers]
    is_remote = host_variables is not None and host_variables.get("ansible_connection") != "local"
    request = _merge([typed, *layers], tuple(typed), verb, is_remote)
    outranking = {*typed, *environment, *inventory, *named}
    from_project_file = tuple(name for name in project if name not in outranking)
    return _add_project_root(replace(request, from_project_file=from_project_file))


@contextlib.contextmanager
def name_keywords_in_errors() -> Iterator[None]:
    """Make a UsageError's own text name the library's keywords in place of flags.

    Its `error`, which the CLI prints, keeps the flags. So does the hint, which may be a command.
    """
    try:
        yield
    except UsageError as error:
        message = error.error.message
        with_keywords = re.sub(r"(?<!\S)(?<!the flag )(--\w[\w-]*|-[Hi]\b)", _to_keyword, message)
        error.args = (str(error).replace(message, with_keywords, 1),)
        raise


def _to_keyword(flag: re.Match[str]) -> str:
    for name, setting in SETTINGS.items():
        if flag[0] in (format_flag(name), setting.short):
            return f"`{name}`"
    return f"`{flag[0].lstrip('-').replace('-', '_')}`"


def _find_project_folder(typed: Layer) -> Path:
    """Return the folder whose wslcuda.yml counts: PATH, if that is on this machine."""
    is_here = "path" in typed and not ("host" in typed or "inventory" in typed)
    return Path(user_files.expand_home(str(typed["path"]))) if is_here else Path()


def _add_project_root(request: Request) -> Request:
    """Note whose files the request names. Of several projects, the first counts."""
    if request.path and (request.host or request.inventory):
        return replace(request, project_root=None if request.path[0] == "~" else request.path)
    paths = [request.path] if request.path else []
    paths += [FILE_NAME] if request.from_project_file else []
    paths += [path for path in request.requirement if not user_files.is_own_descriptor(path)]
    # Any other folder is one more package for the user's environment.
    if any(map(_is_this_folder, request.with_)):
        paths.append(".")
    if request.locked:
        paths.append(request.locked)
    if request.verb != "up" or not paths:
        return request
    from wslcuda.target.state import projects

    path, home = user_files.expand_home(paths[0]), user_files.expand_home("~")
    return replace(request, project_root=user_files.call(projects.find_root, path, home))


def _is_this_folder(spec: str) -> bool:
    path = user_files.expand_home(re.sub(_FOLDER, r"\1", spec, count=1))
    return bool(re.match(r"\.|.*[/\\]", path)) and user_files.call(
        _is_same_file, Path(path), Path()
    )


def _format_variable(name: str) -> str:
    return "WSLCUDA_" + format_key(name).upper()


def from_inventory(variables: Mapping[str, object]) -> Request:
    request = _merge([_read_inventory_layer(variables, "")], (), "up")
    if request.logins or request.proxy or request.ca_file:
        message = (
            "credentials in a URL, wslcuda_proxy and wslcuda_ca_file work only with wslcuda up -i"
        )
        raise UsageError(message, "For the playbook, set them up on the host.")
    return request


def _read_inventory_layer(variables: Mapping[str, object], whose: str) -> Layer:
    given = {
        name.removeprefix("wslcuda_"): value
        for name, value in variables.items()
        if name.startswith("wslcuda_")
    }
    _require_storable(given, lambda name: f"wslcuda_{name}{whose}")
    return _parse_layer(given, lambda name: f"wslcuda_{name}{whose}", None)


def _list_storable() -> list[str]:
    return [name for name, setting in SETTINGS.items() if not setting.flag_only]


def _require_storable(names: Iterable[str], spell: Spelling) -> None:
    for name in names:
        if name in ("yes", *SETTINGS) and name not in _list_storable():
            raise UsageError(f"{spell(name)} can only be given as the flag {format_flag(name)}")


def _merge(
    layers: list[Layer], typed: tuple[str, ...], verb: Verb, is_remote: bool = False
) -> Request:
    merged = {
        name: value
        for layer in reversed(layers)
        for name, value in layer.items()
        if verb in SETTINGS[name].verbs
    }
    outranked = combinations.find_outranked([name for name in typed if merged[name]])
    merged = {name: merged[name] for name in merged if name in typed or name not in outranked}
    for name, value in merged.items():
        is_relative = any(
            isinstance(item, locations.PathOfThisMachine) for item in list_values(value)
        )
        if is_remote and is_relative:
            raise UsageError(f"for another host, {format_flag(name)} must begin with / or ~")
    # A stored URL gives its login to the same URL typed without, as a suggested command has it.
    items = (item for layer in layers for value in layer.values() for item in list_values(value))
    # Each setting's own parser has given the value its field's type.
    parsed: dict[str, Any] = {name: _strip_marks(value) for name, value in merged.items()}
    request = Request(
        **parsed,
        verb=verb,
        typed=typed,
        logins=tuple(item.login for item in items if isinstance(item, locations.UrlWithLogin)),
        extra_toolkits=getattr(merged.get("cuda"), "others", ()),
    )
    request = combinations.reconcile(request)
    if not request.locked:
        return request
    path = request.locked
    if path == lockfile.NAME and request.path and not is_remote:
        path = f"{request.path}/{path}"
    try:
        return replace(request, lock=lockfile.read(path))
    except UsageError as error:
        hint = error.error.hint or "wslcuda lock writes one."
        raise UsageError("--locked: " + error.error.message, hint) from None


def _strip_marks(value: object) -> object:
    """Turn the subclasses of str, with which the parsers mark a text, into plain ones."""
    if isinstance(value, tuple):
        return tuple(map(_strip_marks, value))
    return str(value) if isinstance(value, str) else value


def _parse_layer(given: Mapping[str, object], spell: Spelling, folder: Path | None) -> Layer:
    layer: Layer = {}
    for spelled, value in given.items():
        name = "with_" if spelled == "with" else spelled
        if name not in SETTINGS:
            import difflib

            near = difflib.get_close_matches(name, SETTINGS, n=1)
            raise UsageError(
                f"{spell(name)} is not a setting", f"Did you mean {near[0]}?" if near else None
            )
        if value is None:
            continue
        try:
            layer[name] = locations.anchor_paths(SETTINGS[name].read(value), folder)
        except ValueError as error:
            raise UsageError(f"{spell(spelled)}: {error}") from None
    return layer


def _read_file_layers(config: Config, verb: Verb, folder: Path) -> tuple[Layer, Layer, Layer]:
    """Read the file that was named, the project's and the user's own."""
    project, user_file = folder / FILE_NAME, _find_user_file()
    named = _read_file_layer(Path(config)) if config else {}
    # doctor runs the environment's Python, which a cloned repository must not get to choose.
    # Not as the user: one that is closed to them is to be named, and not passed over.
    uses_project = verb != "doctor" and os.path.exists(project)
    if uses_project:
        trusted = [Path(config), user_file] if config else [user_file]
        uses_project = not any(user_files.call(_is_same_file, project, path) for path in trusted)
    return (
        named,
        _require_project_settings(_read_file_layer(project), project) if uses_project else {},
        _read_file_layer(user_file) if user_files.exists(str(user_file)) else {},
    )


def _is_same_file(one: Path, other: Path) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def _find_user_file() -> Path:
    caller = os.environ.get("SUDO_USER") if os.name == "posix" and os.geteuid() == 0 else None
    if caller:
        return Path(os.path.expanduser("~" + caller), ".config", "wslcuda", FILE_NAME)
    if sys.platform == "linux":  # As platformdirs has it, which is slow to import.
        base = os.environ.get("XDG_CONFIG_HOME", "").strip() or os.path.expanduser("~/.config")
        return Path(base, "wslcuda", FILE_NAME)
    import platformdirs

    return platformdirs.user_config_path("wslcuda") / FILE_NAME


def _require_project_settings(layer: Layer, path: Path) -> Layer:
    for name, value in layer.items():
        # A Python's path would be run, by a mere `plan` too.
        if not SETTINGS[name].in_project or (name == "python" and "/" in str(value)):
            raise UsageError(
                f"{os.path.join('.', path)} may come with a cloned repository, so it may not set "
                f"{name} to this",
                f"If you trust it, pass --config {path}.",
            )
    return layer


def _read_file_layer(path: Path) -> Layer:
    import yaml

    content = stored.read_bytes(path, _MAX_FILE_BYTES)
    try:
        # Every value stays text, so that 3.10 is not 3.1.
        _require_flat(yaml.parse(content, yaml.BaseLoader), path)
        document = yaml.load(content, yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        hint = "Save it as UTF-8." if isinstance(error, yaml.reader.ReaderError) else None
        raise UsageError(f"{path} is not valid YAML{where}", hint) from None
    if not isinstance(document, dict):
        raise UsageError(f"{path} must hold lines such as `cuda: 11.7`")
    if document.pop("format", FILE_FORMAT) != FILE_FORMAT:
        raise UsageError(f"{path} has a format other than {FILE_FORMAT}", "Upgrade wslcuda.")
    given = {name: None if value in ("", "null") else value for name, value in document.items()}
    _require_storable(given, lambda name: f"{name} in {path}")
    return _parse_layer(given, lambda name: f"{name} in {path}", path.parent)


def _require_flat(events: Iterable[object], path: Path) -> None:
    import yaml

    depth = 0
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > _MAX_LEVELS:
            raise UsageError(f"{path} is nested more than {_MAX_LEVELS} levels deep")
