"""Work out what a project's commands would install, and which scripts they run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from wslcuda.inputs import conda_files
from wslcuda.inputs.commands import Command
from wslcuda.inputs.declared import Declared, Line
from wslcuda.inputs.requirements_txt import Parser, match_torch_index
from wslcuda.inputs.tree import Tree, join
from wslcuda.results import UsageError

_PIP = re.compile(r"(?:python[\d.]* -m |uv )?pip[\d.]* (?:-\S+ )*install\b")
_CONDA = re.compile(r"(?:conda|mamba|micromamba) (?:env )?(?:install|create|update)\b")
_RUNNER = re.compile(r"python[\d.]*|torchrun|accelerate|deepspeed|streamlit|uv|srun|mpiexec|mpirun")
_PIN = re.compile(r"[A-Za-z][\w.-]* ?== ?\d[\w.+]*")
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url")
_PIP_VALUED = (
    *_INDEX_OPTIONS,
    *("-r", "--requirement", "-f", "--find-links", "-c", "--constraint", "-C", "--config-settings"),
    *("--trusted-host", "--no-binary", "--only-binary", "-t", "--target", "--global-option"),
    *("--timeout", "--default-timeout", "--python", "--torch-backend", "--cache-dir"),
)
_CONDA_VALUED = ("-n", "--name", "-c", "--channel", "-p", "--prefix", "-f", "--file")


class Folder(NamedTuple):
    path: str
    extras: list[str]
    source: str


class InPlace(NamedTuple):
    """This setup.py is run from another folder, or builds in place, as no installer would."""

    folder: str
    script: str
    source: str


@dataclass
class Instructions:
    named: Declared = field(default_factory=Declared)
    """The Pythons and the CUDA that they name, and their lines in order."""
    files: list[str] = field(default_factory=list)
    folders: list[Folder] = field(default_factory=list)
    scripts: list[str] = field(default_factory=list)
    not_followed: list[str] = field(default_factory=list)
    in_place: list[InPlace] = field(default_factory=list)


def read(commands: list[Command], tree: Tree) -> Instructions:
    said = Instructions()
    for command in commands:
        text = " ".join(command.words)
        installer = _PIP.match(text) or _CONDA.match(text)
        if _RUNNER.fullmatch(command.words[0]) and not installer:
            _add_python_command(said, command, tree)
        elif command.unclear and (installer or re.match(r"(curl|wget) .*\| .*sh\b", text)):
            said.not_followed.append(f"{command.source} ({command.unclear})")
        elif installer:
            words = command.words[len(installer[0].split()) :]
            (_add_pip if installer.re is _PIP else _add_conda)(said, words, command, tree)
        elif _PIN.fullmatch(text) and command.is_for_users and not command.unclear:
            _add_pip(said, [text], command, tree)
    said.scripts = list(dict.fromkeys(said.scripts))
    return said


def _pair(words: list[str], valued: tuple[str, ...]) -> Iterator[tuple[str | None, str]]:
    """Yield each option that has a value with it, and each argument with None."""
    waiting = iter(words)
    for word in waiting:
        option, equals, value = word.partition("=")
        if option in valued:
            yield option, value if equals else next(waiting, "")
        elif not word.startswith("-"):
            yield None, word


def _add_pip(said: Instructions, words: list[str], command: Command, tree: Tree) -> None:
    pairs = list(_pair(words, _PIP_VALUED))
    parser = Parser(Declared(), tree.reader, tree.root)
    for option, value in pairs:
        if option in (*_INDEX_OPTIONS, "-f", "--find-links") and match_torch_index(value, None):
            parser.add_index(value, command.source)
        elif option in _INDEX_OPTIONS:  # PyPI's package of the same name may be a stranger's.
            said.not_followed.append(f"{command.source} (it names another index)")
            return
    for option, value in pairs:
        place, _, extras = value.removesuffix("]").partition("[")
        path = join(command.folder or "", place) if command.folder is not None else None
        if option in ("-r", "--requirement") and path in tree.files:
            said.files.append(path)
        elif (
            option is None and path in tree.folders and ("/" in place or _is_editable(value, words))
        ):
            said.folders.append(Folder(path, re.findall(r"[\w.-]+", extras), command.source))
        elif option is None:
            _add_requirement(parser, value, command.source)
    _add_named(said, parser.declared)


def _is_editable(value: str, words: list[str]) -> bool:
    return value.startswith(".") or words[words.index(value) - 1] in ("-e", "--editable")


def _add_requirement(parser: Parser, text: str, source: str) -> None:
    if wheel := re.fullmatch(r"(?:.*/)?(\w+)-(\d[\w.]*)(?:(?:\+|%2B)[\w.]+)?-.*\.whl", text):
        text = f"{wheel[1]}=={wheel[2]}"  # Its file is for one Python and one torch.
    try:
        parser.add_line(text, source)
    except UsageError:  # Such as a placeholder, or a word of prose.
        return
    if "file:" in parser.declared.lines[-1].text:  # A path that this clone lacks.
        parser.declared.lines.pop()


def _add_conda(said: Instructions, words: list[str], command: Command, tree: Tree) -> None:
    declared = Declared()
    for option, value in _pair(words, _CONDA_VALUED):
        if option in ("-f", "--file") and join(command.folder or "", value) in tree.files:
            said.files.append(join(command.folder or "", value))
        elif option is None:
            try:
                conda_files.add_spec(declared, value, command.source)
            except UsageError:
                continue
    _add_named(said, declared)


def _add_named(said: Instructions, declared: Declared) -> None:
    said.named.lines += (msgspec.structs.replace(each, is_inferred=True) for each in declared.lines)
    said.named.pythons += declared.pythons
    if declared.torch_index and declared.torch_index.series:
        said.named.torch_index = said.named.torch_index or declared.torch_index


def _add_python_command(said: Instructions, command: Command, tree: Tree) -> None:
    words, folder = command.words, command.folder
    version = re.match(r"(?:uv venv .*?(?:--python|-p)[ =]|python)(3\.\d+)\b", " ".join(words))
    if version and "venv" in words and not command.unclear:
        said.named.pythons.append(Line(f"python=={version[1]}.*", command.source, "python"))
        return
    script = next((word for word in words if word.endswith(".py")), None)
    is_setup = script and script.rpartition("/")[2] == "setup.py"
    if script and is_setup and folder is not None and not command.unclear:
        if script == "setup.py" and not {"--inplace", "-i"} & set(words):
            said.folders.append(Folder(folder, [], command.source))
        elif join(folder, script) in tree.files:
            said.in_place.append(InPlace(folder, script, command.source))
    elif command.is_for_users and folder is not None and not is_setup:
        module = words[words.index("-m") + 1].replace(".", "/") if "-m" in words[:-1] else ""
        names = [script] if script else [f"{module}.py", f"{module}/__main__.py"]
        said.scripts += [path for name in names if (path := find_script(tree, name, folder))][:1]


def find_script(tree: Tree, name: str, folder: str = "") -> str | None:
    """Find a script from that folder. A README's `cd` may stand in an earlier block."""
    if join(folder, name) in tree.files:
        return join(folder, name)
    found = [path for path in tree.files if path.endswith("/" + join(name))]
    return found[0] if len(found) == 1 else None
