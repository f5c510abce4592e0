"""Read --with and requirements files, with the meaning that pip gives each line."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement

from wslcuda.catalog import cuda
from wslcuda.inputs.reader import Reader
from wslcuda.results import UsageError
from wslcuda.solve.declared import Declared, FileIndex, Line, TorchIndex
from wslcuda.target.base import distributions, layout, user_files
from wslcuda.target.envs import extra_packages
from wslcuda.target.installers import torch_index

_MAX_FILES = 50
MAX_LINES = 2000
_MAX_LINE_LENGTH = 2000
_SHORT_OPTIONS = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-i": "--index-url",
    "-f": "--find-links",
}
_SWITCHES = ("--pre", "--prefer-binary", "--require-hashes", "--no-index", "--no-build-isolation")
_WITHOUT_EFFECT = (*_SWITCHES[1:], "--only-binary", "--trusted-host", "--use-feature")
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
            raise UsageError(f"{source}: a URL has a login", "Put that in ~/.netrc on the host.")
        if len(self.declared.lines) + len(self.declared.constraints) >= MAX_LINES:
            raise UsageError(f"{source}: there are over {MAX_LINES} requirements")
        if not re.fullmatch(
            r"( --hash[= ]\w+:\w+)*", text[len(extra_packages.strip_hashes(text)) :]
        ):
            raise _build_line_error(text, source)
        if len(extra_packages.strip_hashes(text)) > _MAX_LINE_LENGTH:
            raise UsageError(f"{source}: it is longer than {_MAX_LINE_LENGTH} characters")
        text = _expand_variables(text, source)
        if text.startswith("-"):
            for option, value in _split_options(text, source):
                self._add_option(option, value, source, base)
        else:
            lines = self.declared.constraints if is_constraint else self.declared.lines
            lines.append(self._build_line(text, source))

    def add_index(self, url: str, source: str, is_flat: bool = False) -> None:
        if match := self.match_torch_index(url):
            series = cuda.parse_variant(match[2]) if match[2] not in (None, "cpu") else None
            named = TorchIndex(series, source, match[1] == "/nightly", match[2] == "cpu")
            earlier = self.declared.torch_index
            self.declared.torch_index = named if series or not earlier else earlier
            return
        if "://" not in url:
            url = layout.to_url(self._make_absolute(url))
        if not re.fullmatch(r"(https?|file)://[^\s@]+", url):
            raise UsageError(f"{source}: an index needs an http, https or file URL without a login")
        self.declared.indexes.append(FileIndex(url, source, is_flat))

    def match_torch_index(self, url: str) -> re.Match[str] | None:
        """Match a URL of PyTorch's index or of the user's mirror. Others have such paths too."""
        for server in filter(None, (torch_index.DEFAULT_MIRROR, self.torch_mirror)):
            start = re.escape(server.removesuffix("/whl").partition("://")[2])
            if match := re.fullmatch(rf"\w+://{start}{_PYTORCH_PATH}", url):
                return match
        return None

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
        elif option in ("--index-url", "--extra-index-url", "--find-links"):
            self.add_index(value, source, is_flat=option == "--find-links")
        elif option == "--pre":
            declared.allows_prereleases = True
        elif option == "--no-binary" and re.fullmatch(r"\w[\w.,-]*", value):
            declared.no_binary += map(distributions.normalize_name, filter(None, value.split(",")))
        elif option in (*_WITHOUT_EFFECT, "--no-binary"):
            if option not in ("--prefer-binary", "--require-hashes", "--no-build-isolation"):
                declared.warnings.append(f"{source}: the option {option} is not followed.")
        else:
            raise UsageError(f"{source}: the option {option} is not followed", "Take it out.")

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
        elif not extra_packages.parse_name(text):
            raise _build_line_error(text, source)
        try:
            requirement = parse_line(text)
        except InvalidRequirement:
            raise _build_line_error(text, source) from None
        name = distributions.normalize_name(requirement.name) if requirement else None
        if name == "pytorch":
            raise UsageError(f"{source}: on PyPI, PyTorch is named torch", "Write torch instead.")
        return Line(text, source, name)

    def _to_url(self, place: str) -> str:
        path, bracket, extras = place.partition("[")
        if path.startswith("file://"):
            return place
        path = unquote(path[len("file:") :]) if path.startswith("file:") else path
        return layout.to_url(self._make_absolute(path)) + bracket + extras

    def _make_absolute(self, path: str) -> str:
        return layout.make_absolute(os.path.join(self.folder, user_files.expand_home(path)))


def parse_line(line: str) -> Requirement | None:
    """Parse the text of a Line. A bare URL or path gives None."""
    if not extra_packages.parse_name(line):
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
            raise UsageError(message, "Put a login in ~/.netrc on the host.")
        if re.search(r"(?<!file)://", text[: match.start()]) and value[0] in "/~.":
            raise UsageError(f"{source}: the path in {match[1]} would be sent to a server")
        return value

    return re.sub(r"\$\{([A-Z0-9_]+)\}", expand, text)


def _split_options(text: str, source: str) -> Iterator[tuple[str, str]]:
    if editable := re.fullmatch(r"(?:-e|--editable[ =]) *([\"']?)(.+)\1", text):
        yield "--editable", editable[2]
        return
    try:
        words = iter(shlex.split(text.replace("\\", "/")))
    except ValueError:
        raise UsageError(f"{source}: a quote is not closed") from None
    for word in words:
        option, _, value = word.partition("=") if word[:2] == "--" else (word[:2], "", word[2:])
        if not word.startswith("-"):
            raise _build_line_error(text, source)
        value = "" if option in _SWITCHES else value or next(words, "")
        if not (value or option in _SWITCHES):
            raise UsageError(f"{source}: the option {option} is not followed", "Take it out.")
        yield _SHORT_OPTIONS.get(option, option), value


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
    elif re.search(r" -(-[a-z-]+|[if])[ =]", text):
        hint = "An option such as --index-url goes on a line of its own in a requirements file."
    else:
        hint = "Write it as pip takes it, such as Pillow==9.1.1; a wheel's file goes with --wheel."
    return UsageError(f"{source}: {text[:100]!r} is not a requirement", hint)
