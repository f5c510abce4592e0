"""Where settings come from, in order of precedence."""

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
from wslcuda.settings.request import SETTINGS, Request, Verb, format_flag, format_key, list_settings
from wslcuda.target import Problem
from wslcuda.target.base import user_files

FILE_NAME = "wslcuda.yml"
FILE_FORMAT = "1"
_MOST_FILE_BYTES = 64 * 1024
_MOST_LEVELS = 10
_THIS_FOLDER = r"((-e|--editable)[ =]*)?\.[/\\]?(\[.*\])?"

Config = str | os.PathLike[str] | None
Layer = dict[str, Any]
Spelling = Callable[[str], str]


def gather(
    given: Mapping[str, object],
    config: Config = None,
    verb: Verb = "up",
    of_host: Mapping[str, object] | None = None,
    host: str = "",
) -> Request:
    """`given` are flags, or a library call's arguments; `of_host` a host's inventory variables."""
    typed = _parse_layer(given, format_flag, Path())
    for name in typed:
        if name not in list_settings(verb):
            raise UsageError(f"{format_flag(name)} is only for {SETTINGS[name].verbs[0]}")
    variables = {name: os.environ.get(_format_variable(name)) or None for name in _list_storable()}
    environment = _parse_layer(variables, _format_variable, Path())
    inventory = _read_inventory_layer(of_host or {}, f" of {host}")
    try:
        named, of_project, own = _read_file_layers(config, verb)
    except Problem as problem:
        raise UsageError(problem.message, problem.hint) from None
    layers = [environment, inventory, named, of_project, own]
    if verb == "doctor":
        # A stored version is for a new environment, and what is typed outranks either.
        unwanted = {"python", "venv"} if {"python", "venv"} & set(typed) else {"python"}
        layers = [{k: v for k, v in each.items() if k not in unwanted} for each in layers]
    is_remote = of_host is not None and of_host.get("ansible_connection") != "local"
    request = _merge([typed, *layers], tuple(typed), verb, is_remote)
    outranking = {*typed, *environment, *inventory, *named}
    from_project_file = tuple(name for name in of_project if name not in outranking)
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


def _add_project_root(request: Request) -> Request:
    """Note whose files the request names. Of several projects, the first counts."""
    # Any other folder is one more package for the user's environment.
    has_this_folder = any(re.fullmatch(_THIS_FOLDER, each) for each in request.with_)
    paths = [
        *([FILE_NAME] if request.from_project_file else []),
        *(each for each in request.requirement if not user_files.is_own_descriptor(each)),
        *(["."] if has_this_folder else []),
        *([request.locked] if request.locked else []),
    ]
    if request.verb != "up" or not paths:
        return request
    from wslcuda.target.state import projects

    path, home = user_files.expand_home(paths[0]), user_files.expand_home("~")
    return replace(request, project_root=user_files.call(projects.find_root, path, home))


def _format_variable(name: str) -> str:
    return "WSLCUDA_" + format_key(name).upper()


def from_inventory(variables: Mapping[str, object]) -> Request:
    request = _merge([_read_inventory_layer(variables, "")], (), "up")
    if request.logins or request.proxy or request.ca_file:
        message = "a login in a URL, wslcuda_proxy and wslcuda_ca_file work only with wslcuda up -i"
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
    merged = {name: each for name, each in merged.items() if name in typed or name not in outranked}
    for name, value in merged.items():
        if is_remote and any(
            isinstance(each, locations.PathOfThisMachine) for each in _list_values(value)
        ):
            raise UsageError(f"for another host, {format_flag(name)} must begin with / or ~")
    # A stored URL lends its login to the same URL typed without, as a suggested command has it.
    found = (each for layer in layers for value in layer.values() for each in _list_values(value))
    request = Request(
        **{name: _strip_marks(value) for name, value in merged.items()},
        verb=verb,
        typed=typed,
        logins=tuple(each.login for each in found if isinstance(each, locations.UrlWithLogin)),
        extra_toolkits=getattr(merged.get("cuda"), "others", ()),
    )
    request = combinations.reconcile(request)
    if not request.locked:
        return request
    try:
        return replace(request, lock=lockfile.read(request.locked))
    except UsageError as error:
        hint = error.error.hint or "wslcuda lock writes one."
        raise UsageError("--locked: " + error.error.message, hint) from None


def _list_values(value: object) -> tuple[object, ...]:
    return value if isinstance(value, tuple) else (value,)


def _strip_marks(value: object) -> Any:
    """Without the marks that the readers put on a text."""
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


def _read_file_layers(config: Config, verb: Verb) -> tuple[Layer, Layer, Layer]:
    """Read the file that was named, the project's and the user's own."""
    project, own = Path(FILE_NAME), _find_user_file()
    named = _read_file_layer(Path(config)) if config else {}
    # doctor runs the environment's Python, which a cloned repository must not get to choose.
    # Not as the user: one that is closed to them is to be named, and not passed over.
    is_projects = verb != "doctor" and os.path.exists(project)
    if is_projects:
        trusted = [Path(config), own] if config else [own]
        is_projects = not any(user_files.call(_is_same_file, project, each) for each in trusted)
    return (
        named,
        _require_project_settings(_read_file_layer(project), project) if is_projects else {},
        _read_file_layer(own) if user_files.exists(str(own)) else {},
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
        if not SETTINGS[name].in_project or (name == "python" and "/" in value):
            raise UsageError(
                f"./{path} may come with a cloned repository, so it may not set {name} to this",
                f"If you trust it, pass --config {path}.",
            )
    return layer


def _read_file_layer(path: Path) -> Layer:
    import yaml

    content = stored.read_bytes(path, _MOST_FILE_BYTES)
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
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _MOST_LEVELS:
            raise UsageError(f"{path} is nested more than {_MOST_LEVELS} levels deep")
