"""Read --with and requirements files, with the meaning that pip gives each line."""

import optparse
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NoReturn
from urllib.parse import unquote

import msgspec
from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement

from wslcuda.catalog import cuda, packages
from wslcuda.inputs.declared import Declared, FileIndex, Line, TorchIndex
from wslcuda.inputs.reader import Reader
from wslcuda.results import UsageError
from wslcuda.target.base import distributions, layout, user_files
from wslcuda.target.envs import extra_packages
from wslcuda.target.installers import torch_index

_MAX_FILES = 50
MAX_LINES = 2000
_MAX_LINE_LENGTH = 2000
# Those that pip takes in a file. The last rows are none of a resolver's concern, or its default.
_VALUED = (
    "--requirement -r",
    "--constraint -c",
    "--editable -e",
    "--index-url -i --pypi-url",
    "--extra-index-url",
    "--find-links -f",
    "--no-binary",
    "--only-binary",
    "--all-releases",
    "--hash",
    "--config-settings -C",
    "--trusted-host",
    "--only-final",
    "--use-feature",
)
_SWITCHES = ("--pre", "--no-index", "--require-hashes", "--prefer-binary", "--no-build-isolation")
_INDEX_KINDS: dict[str, Literal["extra", "default", "flat"]] = {
    "--index-url": "default",
    "--extra-index-url": "extra",
    "--find-links": "flat",
}
EVERY = ":all:"
_ARCHIVE = r"(?i).*\.(whl|zip|tar|tar\.gz|tgz|tar\.bz2|tar\.xz)(\[.*\])?"
_PYTORCH_PATH = (
    r"/whl(/nightly|/test|/lts/[\d.]+)?(?:/(cu\d{2,3}|cpu))?(?:/(?:torch\w*(?:\.html|/)?)?)?"
)
# A freeze of a conda environment names the folders in which its packages were built.
_BUILD_LEFTOVER = r"([\w.-]+) @ file:///\S*(/work|/(croot|conda-bld|feedstock_root|ci\w*)/\S*)"


@dataclass
class Parser:
    """This adds lines to `declared`. Paths count from `folder`, as from pip's working folder."""

    declared: Declared
    reader: Reader
    folder: str
    torch_mirror: str | None = None
    _opened: list[str] = field(default_factory=list)

    def add_file(self, path: str, text: str, is_constraint: bool = False) -> None:
        if os.path.abspath(path) in self._opened:
            return
        self._opened.append(os.path.abspath(path))
        if len(self._opened) > _MAX_FILES:
            raise UsageError(f"{path} is one of over {_MAX_FILES} files")
        self.declared.files.append(path)
        for number, line in _join_lines(text):
            self.add_line(line, f"{path}, line {number}", os.path.dirname(path), is_constraint)

    def add_line(self, text: str, source: str, base: str = "", is_constraint: bool = False) -> None:
        """Add a requirement or an option. A file that it includes counts from `base`."""
        if not text.isprintable():
            raise UsageError(f"{source}: it holds a character that cannot be printed")
        if re.search(r"https?://[^/\s]*@", text):
            raise UsageError(
                f"{source}: a URL has credentials", "Put that in ~/.netrc on the host."
            )
        if len(self.declared.lines) + len(self.declared.constraints) >= MAX_LINES:
            raise UsageError(f"{source}: there are over {MAX_LINES} requirements")
        if len(extra_packages.strip_hashes(text)) > _MAX_LINE_LENGTH:
            raise UsageError(f"{source}: it is longer than {_MAX_LINE_LENGTH} characters")
        text = _expand_variables(text, source)
        if text.startswith("-"):
            for option, value in _split_options(text, source):
                self._add_option(option, value, source, base)
            return
        requirement, *options = re.split(r" (?=--?[A-Za-z])", text, maxsplit=1)
        line = self._build_line(requirement, source)
        for option, value in _split_options("".join(options), source):
            line = self._add_lines_option(line, option, value)
        (self.declared.constraints if is_constraint else self.declared.lines).append(line)

    def add_index(
        self, url: str, source: str, kind: Literal["extra", "default", "flat", "explicit"] = "extra"
    ) -> str | None:
        """Add an index, and return its full URL. PyTorch's only says which build is meant."""
        declared = self.declared
        if match := match_torch_index(url, self.torch_mirror):
            series = cuda.parse_variant(match[2]) if match[2] not in (None, "cpu") else None
            named = TorchIndex(series, source, match[1] == "/nightly", match[2] == "cpu")
            declared.torch_index = (
                named if series or not declared.torch_index else declared.torch_index
            )
            return None
        if "://" not in url:
            url = layout.to_url(self._make_absolute(url))
        if not re.fullmatch(r"(https?|file)://[^\s@]+", url):
            raise UsageError(
                f"{source}: an index needs an http, https or file URL without credentials"
            )
        if kind == "default":  # The last one holds.
            declared.indexes[:] = [index for index in declared.indexes if index.kind != kind]
        if not any((index.url, index.kind) == (url, kind) for index in declared.indexes):
            declared.indexes.append(FileIndex(url, source, kind))
        return url

    def _add_option(self, option: str, value: str, source: str, base: str) -> None:
        declared = self.declared
        if option in ("--requirement", "--constraint"):
            if "://" in value:
                raise UsageError(
                    f"{source}: a file is not fetched from a URL", "Download it first."
                )
            path = os.path.join(base, user_files.expand_home(value))
            self.add_file(path, self.reader.read_text(path), option == "--constraint")
        elif option == "--editable":
            declared.lines.append(self._build_line(value, source, is_editable=True))
        elif option in _INDEX_KINDS:
            self.add_index(value, source, _INDEX_KINDS[option])
        elif option == "--no-binary":
            _choose_format(value, declared.no_binary, declared.only_binary, source)
        elif option == "--only-binary":
            _choose_format(value, declared.only_binary, declared.no_binary, source)
        else:
            self._add_switch(option, value, source)

    def _add_switch(self, option: str, value: str, source: str) -> None:
        declared = self.declared
        if option == "--pre" or (option, value) == ("--all-releases", EVERY):
            declared.allows_prereleases = True
        elif option == "--all-releases" and value != ":none:":
            for name in value.split(","):  # A bound that is a pre-release admits those.
                self.add_line(f"{name}>=0.dev0", source, is_constraint=True)
        elif option == "--no-index":
            declared.no_index = source
        elif option == "--require-hashes":
            declared.requires_hashes = source
        elif option == "--trusted-host":
            declared.warnings.append(f"{source}: {value}'s certificate is checked all the same.")

    def _add_lines_option(self, line: Line, option: str, value: str) -> Line:
        """Return the line with an option that follows it."""
        if option == "--hash":
            if not re.fullmatch(r"sha(256|384|512):\w+", value):
                raise _build_line_error(f"{line.text} --hash={value}", line.source)
            return msgspec.structs.replace(line, text=f"{line.text} --hash={value}")
        if option == "--config-settings":
            if not (line.name and "=" in value):
                hint = "Write it as NAME @ URL --config-settings KEY=VALUE."
                raise UsageError(f"{line.source}: --config-settings needs a name and a key", hint)
            self.declared.config_settings.setdefault(line.name, []).append(value)
        elif option in ("--index-url", "--extra-index-url"):
            # pip passes over it there, and would take PyPI's package of that name.
            return msgspec.structs.replace(
                line, index=self.add_index(value, line.source, "explicit")
            )
        elif option == "--find-links":
            self.add_index(value, line.source, "flat")
        return line

    def _build_line(self, text: str, source: str, is_editable: bool = False) -> Line:
        if leftover := re.fullmatch(_BUILD_LEFTOVER, text):
            self.declared.warnings.append(
                f"{source}: {leftover[1]} names a build folder, so any version will do."
            )
            text = leftover[1]
        place, marker = _split_marker(text, source)
        if named := re.fullmatch(r"([\w.-]+(?:\[.*\])?) *@ *([./~]\S*|file:(?!//)\S*)", place):
            text = f"{named[1]} @ {self._to_url(named[2])}{marker}"
        elif re.fullmatch(r"(?!file:)[a-z+]+://\S+", place):
            # uv installs no repository as editable, and a checkout in src/ is of little use.
            egg = re.search(r"[#&]egg=([A-Za-z0-9][\w.-]*(?:\[[\w,-]*\])?)(?:&|$)", place)
            text = (f"{egg[1]} @ " if egg else "") + place + marker
        elif _is_path(place, is_editable):
            text = ("-e " if is_editable else "") + self._to_url(place) + marker
        elif not distributions.parse_name(text):
            raise _build_line_error(text, source)
        try:
            requirement = parse_line(text)
        except InvalidRequirement:
            raise _build_line_error(text, source) from None
        name = distributions.normalize_name(requirement.name) if requirement else None
        if name == "pytorch":
            raise UsageError(f"{source}: on PyPI, PyTorch is named torch", "Write torch instead.")
        is_for_windows = name in packages.load_conda_names().for_windows
        if is_for_windows and source != "--with" and not marker:  # As a freeze from there has it.
            text += " ; sys_platform == 'win32'"
        return Line(text, source, name)

    def _to_url(self, place: str) -> str:
        path, bracket, extras = place.partition("[")
        if path.startswith("file://"):
            return place
        path = unquote(path[len("file:") :]) if path.startswith("file:") else path
        return layout.to_url(self._make_absolute(path)) + bracket + extras

    def _make_absolute(self, path: str) -> str:
        return layout.make_absolute(os.path.join(self.folder, user_files.expand_home(path)))


def match_torch_index(url: str, mirror: str | None) -> re.Match[str] | None:
    """Match a URL of PyTorch's index or of the user's mirror. Others have such paths too."""
    for server in filter(None, (torch_index.DEFAULT_MIRROR, mirror)):
        start = re.escape(server.removesuffix("/whl").partition("://")[2])
        if match := re.fullmatch(rf"\w+://{start}{_PYTORCH_PATH}", url):
            return match
    return None


def parse_line(line: str) -> Requirement | None:
    """Parse the text of a Line. A bare URL or path gives None."""
    if not distributions.parse_name(line):
        return None
    return Requirement(extra_packages.strip_hashes(line))


def _join_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each logical line with the number of its first."""
    parts: list[str] = []
    for number, line in enumerate([*text.splitlines(), ""], 1):
        parts.append(re.sub(r"(^|\s)#.*", "", line).rstrip())
        if parts[-1].endswith("\\"):
            parts[-1] = parts[-1][:-1]
            continue
        if whole := " ".join("".join(parts).split()):
            yield number - len(parts) + 1, whole
        parts = []


def _expand_variables(text: str, source: str) -> str:
    """Expand ${NAME} as pip does, but only to a version or a path: it may hold a secret."""

    def expand(match: re.Match[str]) -> str:
        value = os.environ.get(match[1], "")
        if not value:
            raise UsageError(f"{source}: the variable {match[1]} is not set")
        if not re.fullmatch(r"\d+(\.\d+)+[\w.+]*|cu\d+|cpu|[/~.][^\s@]*", value):
            message = f"{source}: the variable {match[1]} holds neither a version nor a path"
            raise UsageError(message, "Put credentials in ~/.netrc on the host.")
        if re.search(r"(?<!file)://", text[: match.start()]) and value[0] in "/~.":
            raise UsageError(f"{source}: the path in {match[1]} would be sent to a server")
        return value

    return re.sub(r"\$\{([A-Z0-9_]+)\}", expand, text)


class _OptionParser(optparse.OptionParser):
    """As pip's, this takes any beginning of an option that is no other's."""

    def __init__(self) -> None:
        super().__init__(add_help_option=False)
        self.found: list[tuple[str, str]] = []
        for names in (*_VALUED, *_SWITCHES):
            kind = "string" if names in _VALUED else None
            self.add_option(*names.split(), action="callback", type=kind, callback=self._note)

    def error(self, msg: str) -> NoReturn:
        raise ValueError(msg)

    def _note(self, option: optparse.Option, _spelled: str, value: str | None, _: object) -> None:
        self.found.append((option.get_opt_string(), value or ""))


def _split_options(text: str, source: str) -> list[tuple[str, str]]:
    if editable := re.fullmatch(r"(?:-e|--editable[ =]) *([\"']?)(.+)\1", text):
        return [("--editable", editable[2])]
    if not text:
        return []
    try:
        words = shlex.split(text.replace("\\", "/"))
    except ValueError:
        raise UsageError(f"{source}: a quote is not closed") from None
    parser = _OptionParser()
    try:
        rest = parser.parse_args(words)[1]
    except ValueError as error:
        if re.fullmatch(r"-{3,}( -+)*", text):
            raise _build_line_error(text, source) from None
        raise UsageError(f"{source}: {error}", "pip would not take it either.") from None
    if rest:
        raise _build_line_error(text, source)
    return parser.found


def _choose_format(value: str, chosen: list[str], other: list[str], source: str) -> None:
    """Add to --no-binary or --only-binary. As in pip, the later word holds for each package."""
    for name in filter(None, value.split(",")):
        if name in (EVERY, ":none:"):
            chosen[:] = [name] if name == EVERY else []
            other[:] = [] if name == EVERY else other
        elif re.fullmatch(r"\w[\w.-]*", name):
            chosen.append(name := distributions.normalize_name(name))
            other[:] = [each for each in other if each != name]
        else:
            raise UsageError(f"{source}: {name!r} is no package's name")


def _split_marker(text: str, source: str) -> tuple[str, str]:
    """Split a line as pip does: after a URL, only "; " begins a marker."""
    place, _, marker = text.partition("; " if "://" in text else ";")
    try:
        return place.strip(), marker and f" ; {Marker(extra_packages.strip_hashes(marker))}"
    except InvalidMarker:
        raise _build_line_error(text, source) from None


def _is_path(text: str, is_editable: bool) -> bool:
    if re.match(r"[./~]|file:|[A-Za-z]:[/\\]", text):
        return True
    return not re.search(r"[@<>=]", text) and (
        is_editable or "/" in text or bool(re.fullmatch(_ARCHIVE, text))
    )


def _build_line_error(text: str, source: str) -> UsageError:
    if re.fullmatch(r"[\w.-]+(::[\w.-]+)?=[\w.*!+]+(=\S+)?", text):
        hint = "That is conda's way to write it; pip's has ==."
    elif re.fullmatch(r"Package Version.*|-+( -+)+|[\w.-]+ \d[\w.+!]*( \S+){0,2}", text):
        hint = "That is how pip list and conda list print it. Save pip freeze or conda env export."
    else:
        hint = "Write it as pip takes it, such as Pillow==9.1.1; a wheel's file goes with --wheel."
    return UsageError(f"{source}: {text[:100]!r} is not a requirement", hint)
