"""Read setuptools' two files. setup.py is parsed and never run, so only its literals count."""

import ast
import configparser
import contextlib
import re
import warnings

import msgspec

from wslcuda.inputs.declared import Package
from wslcuda.results import UsageError

_FIELDS = {
    "name": "name",
    "install_requires": "requires",
    "extras_require": "extras",
    "python_requires": "python",
}


def parse_setup_cfg(path: str, text: str) -> Package:
    config = configparser.RawConfigParser(strict=False, inline_comment_prefixes=["#"])
    try:
        config.read_string(text, path)
    except configparser.Error as error:
        raise UsageError(f"{path} cannot be read: {str(error).splitlines()[0]}") from None
    requires = config.get("options", "install_requires", fallback=None)
    extras = dict(config).get("options.extras_require")
    return Package(
        config.get("metadata", "name", fallback=None),
        None if requires is None else _split_list(requires),
        {name: _split_list(specs) for name, specs in (extras or {}).items()},
        config.get("options", "python_requires", fallback=None),
        is_built=config.has_option("metadata", "name") or config.has_section("options"),
    )


def parse_setup_py(text: str) -> Package:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Such as of an old file's escapes.
            nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Package(is_built="setup(" in text)
    package = Package(is_built=False)
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        if getattr(call.func, "id", getattr(call.func, "attr", None)) != "setup":
            continue
        given_names = {keyword.arg for keyword in call.keywords}
        is_listless = "name" in given_names and not given_names & {None, "install_requires"}
        package = msgspec.structs.replace(
            package, is_built=True, requires=[] if is_listless else None
        )
        for keyword in call.keywords:
            if field := _FIELDS.get(keyword.arg or ""):
                with contextlib.suppress(ValueError, TypeError):
                    given = {field: ast.literal_eval(_follow_name(keyword.value, nodes))}
                    package = msgspec.convert(msgspec.structs.asdict(package) | given, Package)
    return package


def _follow_name(value: ast.expr, nodes: list[ast.AST]) -> ast.expr:
    """Return what a name stands for, if it is assigned once and used nowhere else."""
    if not isinstance(value, ast.Name):
        return value
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == value.id]
    assigned = [node for node in nodes if isinstance(node, ast.Assign) and node.targets[0] in uses]
    return assigned[0].value if len(assigned) == 1 and len(uses) == 2 else value


def _split_list(value: str) -> list[str]:
    if value.strip().startswith("file:"):
        return [f'-r "{name.strip()}"' for name in value.partition(":")[2].split(",")]
    parts = value.splitlines() if "\n" in value else re.split(r";(?! *\w+ *[<>=!])", value)
    return [part.strip() for part in parts if part.strip()]
