"""Collect the shell commands that a project shows: in its README, scripts, images and notebooks.

Nothing here runs one. A command that only a shell could make sense of is marked as unclear.
"""

import html
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from wslcuda.inputs.tree import Tree, join

_README = re.compile(r"(?i)readme(\.md|\.markdown|\.rst|\.txt)?")
_ABOUT_INSTALLING = re.compile(r"(?i)install|set.?up|get(ting)?.?started|quick.?start|environment")
_SCRIPTS = ("install.sh", "setup.sh", "scripts/install.sh", "scripts/setup.sh")
_DOCKERFILES = ("Dockerfile", "docker/Dockerfile")
_SHELLS = (
    "",
    "sh",
    "bash",
    "shell",
    "console",
    "zsh",
    "text",
    "txt",
    "cmd",
    "setup",
    "commandline",
)
_OTHER_PLATFORM = re.compile(
    r"(?i)(?!.*(linux|nvidia|wsl)).*\b(rocm|xpu|mac ?os|apple|windows|amd)\b"
)
# Such as "$ ", "(env)[folder]$ " or "root@box:/app# ".
_PROMPT = re.compile(r"^\s*(\([\w.-]+\) ?)?([$>]|\[[^\]]*\][$#]|[\w.-]+@[\w.-]+:\S*[$#]) ")
_OPENERS, _CLOSERS = ("if", "case", "for", "while", "function", "{"), ("fi", "esac", "done", "}")
_MAX_PAGES = 4
_MAX_PAGE = 300_000
_MAX_LINE = 4000


class Command(NamedTuple):
    words: list[str]
    source: str
    folder: str | None
    """Where it runs. None is outside the project, as in another clone."""
    unclear: str | None = None
    """Why it is not to be followed."""
    is_for_users: bool = False
    """Whether the README or a page of its shows it."""


class _Block(NamedTuple):
    text: str
    line: int
    heading: str = ""


def collect(tree: Tree) -> list[Command]:
    """Return the commands, those of the README first."""
    commands: list[Command] = []
    pages = [path for path in tree.files if _README.fullmatch(path)][:1]
    for page in pages:  # It grows meanwhile.
        blocks, links = _read_markdown(tree.read_text(page))
        linked = (join(page.rpartition("/")[0], link) for link in links)
        more = [path for path in dict.fromkeys(linked) if path in tree.files and path not in pages]
        pages += more[: _MAX_PAGES - len(pages)]
        commands += (each._replace(is_for_users=True) for each in _split(blocks, page, tree))
    for path in (path for path in _SCRIPTS if path in tree.files):
        commands += _split([_Block(tree.read_text(path), 1)], path, tree)
    for path in [path for path in _DOCKERFILES if path in tree.files][:1]:
        commands += _split(list(_read_dockerfile(tree.read_text(path))), path, tree)
    if "cog.yaml" in tree.files:
        commands += _split(list(_read_cog(tree.read_text("cog.yaml"))), "cog.yaml", tree)
    return commands


def collect_from_notebook(tree: Tree, path: str) -> list[Command]:
    lines = enumerate(read_notebook(tree, path).splitlines(), 1)
    blocks = [_Block(line[1:], number) for number, line in lines if line.startswith(("%", "!"))]
    return _split(blocks, path, tree)


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def read_notebook(tree: Tree, path: str) -> str:
    """Return its code cells as one text, by whose lines a place in it is named."""
    try:
        cells = msgspec.json.decode(tree.read_text(path), type=_Notebook).cells
    except (msgspec.MsgspecError, RecursionError):
        tree.unread.setdefault(path, "it is no notebook")
        return ""
    texts = ("".join(cell.source) for cell in cells if cell.cell_type == "code")
    return "\n".join(text for text in texts if not text.startswith("%%"))


def _read_markdown(text: str) -> tuple[list[_Block], list[str]]:
    """Return the code blocks and spans, and the pages about installing that it links to."""
    from markdown_it import MarkdownIt

    blocks, links, heading = [], [], ""
    tokens = MarkdownIt("commonmark").parse(text[:_MAX_PAGE])
    for before, token in zip([None, *tokens], tokens, strict=False):
        line = token.map[0] + 1 if token.map else 0
        if before and before.type == "heading_open":
            heading = token.content
        elif token.type == "code_block" or (
            token.type == "fence" and token.info.strip().lower() in _SHELLS
        ):
            blocks.append(_Block(token.content, line + (token.type == "fence"), heading))
        elif token.type in ("inline", "html_block"):
            shown = re.sub(r"(?s)<!--.{0,9999}?-->", "", token.content)
            for match in re.finditer(
                r"(?s)<(pre|code)>(?:<code>)?(.{0,9999}?)</(pre|code)>", shown
            ):
                place = line + shown.count("\n", 0, match.start())
                blocks.append(_Block(html.unescape(match[2]), place, heading))
        for child in token.children or ():
            line += child.type == "softbreak"
            target = str(child.attrs.get("href", "")).partition("#")[0]
            if child.type == "code_inline":
                blocks.append(_Block(child.content, line, heading))
            elif target.endswith(".md") and _ABOUT_INSTALLING.search(f"{target} {heading}"):
                links.append(target)
    return blocks, links


def _read_dockerfile(text: str) -> Iterator[_Block]:
    for number, line in _join_lines(text, 1):
        instruction, _, rest = line.strip().partition(" ")
        image = re.match(r"(?:docker.io/)?pytorch/pytorch:(\d[\d.]*)-", rest.strip())
        if instruction.upper() == "RUN":
            yield _Block(re.sub(r"^(\s*--\S+)+", "", rest), number)
        elif instruction.upper() == "FROM" and image:
            yield _Block(f"pip install torch=={image[1]}", number)


class _CogBuild(msgspec.Struct):
    python_version: str = ""
    python_packages: list[str] = []


class _Cog(msgspec.Struct):
    build: _CogBuild


def _read_cog(text: str) -> Iterator[_Block]:
    import yaml

    try:
        build = msgspec.convert(yaml.load(text, yaml.BaseLoader), _Cog).build
    except (yaml.YAMLError, msgspec.MsgspecError, RecursionError):
        return
    line = text[: text.find("python_")].count("\n") + 1
    if build.python_version:
        yield _Block(shlex.join(["uv", "venv", "--python", build.python_version]), line)
    yield _Block(shlex.join(["pip", "install", *build.python_packages]), line)


def _join_lines(text: str, first: int) -> Iterator[tuple[int, str]]:
    parts: list[str] = []
    for number, line in enumerate([*text.splitlines(), ""], first):
        parts.append(line.rstrip())
        if not parts[-1].endswith("\\"):
            yield number - len(parts) + 1, " ".join(part.removesuffix("\\") for part in parts)
            parts = []


def _split(blocks: list[_Block], path: str, tree: Tree) -> list[Command]:
    """Split the blocks into simple commands, and follow each block's `cd`."""
    commands: list[Command] = []
    for block in blocks:
        folder: str | None = ""
        depth = 0
        for number, line in _join_lines(block.text, block.line):
            for words, unclear in _split_line(line):
                depth = max(depth + (words[0] in _OPENERS) - (words[0] in _CLOSERS), 0)
                if _OTHER_PLATFORM.match(f"{block.heading} {line}"):
                    unclear = "it is for another platform"
                if words[0] == "cd" and words[1:]:
                    clones = [each for each in commands if each.words[:2] == ["git", "clone"]]
                    folder = _change_folder(folder, words[1], tree, clones)
                why = unclear or ("it is inside a branch" if depth else None)
                commands.append(Command(words, tree.show(path, number), folder, why))
    return commands


def _split_line(line: str) -> Iterator[tuple[list[str], str | None]]:
    # Not < and >: a README means torch>=2 as a version, though a shell would not.
    text = _PROMPT.sub("", line[:_MAX_LINE].replace("\N{NO-BREAK SPACE}", " "))
    text = re.sub(r"\b\w+=[{<\[][\w ]*[}>\]]", "", text)  # As CUDA_VISIBLE_DEVICES={GPU ID}.
    lexer = shlex.shlex(re.sub(r"(^|\s)#.*", "", text), posix=True, punctuation_chars=";&|(")
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    try:
        tokens = [*lexer, ";"]
    except ValueError:  # An open quote: it is prose.
        return
    for token in tokens:
        if token not in ("&&", ";", "(", "&"):
            is_prefix = token in ("sudo", "then", "else", "do") or re.match(r"\w+=(?!=)", token)
            words += [] if is_prefix and not words else [token]
        elif words:
            is_piped = "|" in words or "||" in words
            has_variable = any("$" in word or "`" in word for word in words)
            yield (
                words,
                "it has a pipe" if is_piped else "it has a variable" if has_variable else None,
            )
            words = []


def _change_folder(
    folder: str | None, target: str, tree: Tree, clones: list[Command]
) -> str | None:
    """Follow a `cd`. A README's first clone is the project, under whichever name."""
    names = [tree.root, *(each.words[-1].removesuffix(".git") for each in clones[:1])]
    is_own_name = folder == "" and target.partition("/")[0] in (
        each.rpartition("/")[2] for each in names
    )
    if folder is not None and not is_own_name and join(folder, target) in tree.folders:
        return join(folder, target)
    if folder is None:
        return join("elsewhere", target) if join("elsewhere", target) in tree.folders else None
    inner = join(target.partition("/")[2])
    return inner if folder == "" and not clones[1:] and inner in tree.folders else None
