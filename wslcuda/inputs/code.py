"""Follow a project's imports from its entry scripts, and list what they need of other packages.

Only what is certain to run counts: a module's own body and its classes' bodies, and in an entry
script also the functions that it goes on to call. What is under `if` or `try` may be optional. The
files are parsed, and never run.
"""

import ast
import contextlib
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wslcuda.catalog import packages
from wslcuda.inputs import commands
from wslcuda.inputs.tree import Tree, join, list_upwards

if TYPE_CHECKING:
    from wslcuda.target.checks.project_checks import Need

_MAX_FILES = 600
_MAX_DEPTH = 60
# An old project's Python has these, though ours may not.
_STANDARD = sys.stdlib_module_names | {
    *("__main__", "imp", "distutils", "cgi", "imghdr", "audioop", "pipes", "lib2to3", "asyncore"),
    *("telnetlib", "crypt", "aifc", "chunk", "sndhdr", "uu", "formatter", "parser", "tomllib"),
}
_CONDITIONAL = (ast.If, ast.IfExp, ast.BoolOp, ast.Try, ast.While, ast.For, ast.Match, ast.Lambda)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass
class Walk:
    """This follows one entry after another, and reads no file twice."""

    tree: Tree
    installed_folders: list[str]
    """Python finds what is in these from anywhere."""
    needs: dict[tuple[str, str], "Need"] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    """Each module of the project's own that has no file, with the place that imports it."""
    changed_uses: dict[str, str] = field(default_factory=dict)
    empty_roots: list[str] = field(default_factory=list)
    """The empty submodules that the code puts on Python's path."""
    _roots: list[str] = field(default_factory=list)
    _seen: set[str] = field(default_factory=set)
    _depth: int = 0

    def follow(self, entry: str) -> None:
        self._roots = [
            entry.rpartition("/")[0],
            *self._list_above(entry),
            "src",
            *self.installed_folders,
        ]
        self._seen.discard(entry)
        self._visit(entry, is_entry=True)

    def _visit(self, path: str, is_entry: bool = False) -> None:
        if path in self._seen:
            return
        if len(self._seen) >= _MAX_FILES or self._depth > _MAX_DEPTH:
            self.tree.unread[path] = f"it is beyond {_MAX_FILES} files, or {_MAX_DEPTH} levels"
            return
        self._seen.add(path)
        module, text = _parse(self.tree, path)
        if "sys.path" in text:
            self._roots += self._list_added_roots(module, path)
        for use, line in _list_changed_uses(module, text):
            self.changed_uses.setdefault(use, self.tree.show(path, line))
        aliases: dict[str, str] = {}
        self._depth += 1
        for node in _walk_certain(module, is_entry):
            source = self.tree.show(path, getattr(node, "lineno", None))
            if isinstance(node, ast.Import | ast.ImportFrom):
                aliases |= self._add_imports(node, path, source)
            elif isinstance(node, ast.Attribute):
                first, _, rest = ast.unparse(node).partition(".")
                if (
                    first in aliases
                    and re.fullmatch(r"[\w.]+", rest)
                    and not _is_set(first, rest, text)
                ):
                    self._add_need(aliases[first], rest, source)
            else:
                self.variables |= _read_variable(node)
        self._depth -= 1

    def _add_imports(
        self, node: ast.Import | ast.ImportFrom, path: str, source: str
    ) -> dict[str, str]:
        """Add a statement, and return the names that it gives to other packages' modules."""
        if isinstance(node, ast.Import):
            foreign = [each for each in node.names if self._add_import(each.name, [], source)]
            tops = ((each, each.name.partition(".")[0]) for each in foreign)
            return {each.asname or top: each.name if each.asname else top for each, top in tops}
        names = [each.name for each in node.names]
        if node.level:
            base = join(path, *[".."] * node.level)
            self._enter(base, (node.module or "").split("."), names, source)
        else:
            self._add_import(node.module or "", names, source)
        return {}

    def _add_import(self, module: str, names: list[str], source: str) -> bool:
        """Follow an import, and tell whether it is another package's."""
        parts = module.split(".")
        root = next((root for root in self._roots if self._has(root, parts, names)), None)
        if root is not None:
            self._enter(root, parts, names, source)
        elif parts[0] not in _STANDARD:
            for name in names or [""]:
                self._add_need(module, name.strip("*"), source)
            return True
        return False

    def _add_need(self, module: str, name: str, source: str) -> None:
        self.needs.setdefault((module, name), {"module": module, "name": name, "source": source})

    def _has(self, root: str, parts: list[str], names: list[str]) -> bool:
        """Tell whether Python would find the module there. A bare folder loses to any package."""
        top, files = join(root, parts[0]), self.tree.files
        if f"{top}.py" in files or f"{top}/__init__.py" in files:
            return True
        inner = [join(top, name) for name in parts[1:2] or names]
        is_in_it = any(path + ".py" in files or path in self.tree.folders for path in inner)
        is_submodule = top in self.tree.survey["empty_submodules"]
        return is_in_it or is_submodule

    def _enter(self, base: str, parts: list[str], names: list[str], source: str) -> None:
        path = base
        for part in parts:
            path = join(path, part)
            if not self._visit_module(path):
                self.absent.setdefault(path, source)
                return
        if self.tree.find_empty_submodule(path):
            self.absent.setdefault(path, source)
        for name in names:
            self._visit_module(join(path, name))

    def _visit_module(self, path: str) -> bool:
        for name in (join(path, "__init__.py"), path + ".py"):
            if name in self.tree.files:
                self._visit(name)
                return True
        return path in self.tree.folders

    def _list_added_roots(self, module: ast.Module, path: str) -> list[str]:
        """List what a file may put on sys.path: its parents, and each folder that it names."""
        above = list_upwards(path.rpartition("/")[0])
        texts = {
            node.value
            for node in ast.walk(module)
            if isinstance(node, ast.Constant)
            and isinstance(node.value, str)
            and len(node.value) < 99
        }
        named = (join(folder, text.lstrip("/")) for text in sorted(texts) for folder in above)
        found = [folder for folder in dict.fromkeys(named) if folder in self.tree.folders]
        self.empty_roots += filter(self.tree.find_empty_submodule, found)
        return [*found, *self._list_above(path)]

    def _list_above(self, path: str) -> list[str]:
        """List the folders from which a file may be run. A package's inside is none of them."""
        above = list_upwards(path.rpartition("/")[0])
        return [each for each in above if not each or f"{each}/__init__.py" not in self.tree.files]


def has_imports(tree: Tree, path: str) -> bool:
    nodes = ast.walk(_parse(tree, path)[0])
    return any(isinstance(node, ast.Import | ast.ImportFrom) for node in nodes)


def _parse(tree: Tree, path: str) -> tuple[ast.Module, str]:
    if path.endswith(".ipynb"):
        content = re.sub(
            r"(?m)^(\s*)[%!].*", r"\1pass", commands.read_notebook(tree, path)
        ).encode()
    else:
        content = tree.read_bytes(path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Such as of an old file's escapes.
            return ast.parse(content), content.decode(errors="replace")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = getattr(error, "lineno", None)
        tree.unread[path] = (
            f"{f'line {line}' if line else 'it'} is not Python 3 in a known encoding"
        )
        return ast.Module([], []), ""


def _walk_certain(module: ast.Module, is_entry: bool) -> Iterator[ast.AST]:
    """Yield, in order, the imports, assignments, calls and attributes that are certain to run."""
    functions = {node.name: node for node in module.body if isinstance(node, _FUNCTIONS)}
    waiting: list[ast.AST] = list(reversed(module.body))
    while waiting:
        node = waiting.pop()
        inner: list[ast.AST] = []
        if isinstance(node, ast.Name) and is_entry and node.id in functions:
            inner += functions.pop(node.id).body
        elif isinstance(node, ast.If) and is_entry and "__name__" in ast.unparse(node.test):
            inner += node.body
        elif isinstance(node, _FUNCTIONS):
            inner += node.decorator_list
        elif isinstance(node, ast.AnnAssign):  # An annotation may never be evaluated.
            inner += filter(None, [node.value])
        elif not isinstance(node, _CONDITIONAL):
            if isinstance(
                node, ast.Import | ast.ImportFrom | ast.Attribute | ast.Assign | ast.Call
            ):
                yield node
            inner += ast.iter_child_nodes(node)
        waiting += reversed(inner)


def _list_changed_uses(module: ast.Module, text: str) -> Iterator[tuple[str, int]]:
    """Yield each use of a name that the catalog knows to have changed, with its line."""
    uses = {use for change in packages.load_corrections().changes for use in change.uses}
    endings = {use.rpartition(".")[2] for use in uses}
    if "weights_only" in text:
        uses.discard("torch.load")
    if not re.search(rf"\b(np|numpy|Image|torch)\.({'|'.join(endings)})\b", text):
        return
    aliases: dict[str, str] = {}
    for node in ast.walk(module):  # By depth, so a file's imports come before their uses.
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            aliases |= {each.asname or each.name: start + each.name for each in node.names}
        elif isinstance(node, ast.Attribute) and node.attr in endings:
            first = ast.unparse(node.value)
            use = f"{aliases.get(first)}.{node.attr}"
            if use in uses and not _is_set(re.escape(first), node.attr, text):
                yield use, node.lineno


def _is_set(alias: str, attribute: str, text: str) -> bool:
    """Tell whether the file gives that name or attribute a value of its own, or tests for it."""
    assigned = rf"(\b{alias}\.{re.escape(attribute)}|^ *{alias}) *=[^=]"
    tested = rf"attr\(.*[\"']{attribute.rpartition('.')[2]}[\"']"
    return bool(re.search(f"(?m){assigned}|{tested}", text))


def _read_variable(node: ast.AST) -> dict[str, str]:
    """Read os.environ[NAME] = VALUE and os.environ.setdefault(NAME, VALUE), of literals."""
    pair: list[ast.expr] = []
    if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Subscript):
        pair = [target.slice, node.value] if ast.unparse(target.value) == "os.environ" else []
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "setdefault":
        pair = node.args if ast.unparse(node.func) == "os.environ.setdefault" else []
    with contextlib.suppress(ValueError, TypeError):
        name, value = map(ast.literal_eval, pair)
        if isinstance(name, str) and isinstance(value, str) and name != "CUDA_VISIBLE_DEVICES":
            return {name: value}
    return {}
