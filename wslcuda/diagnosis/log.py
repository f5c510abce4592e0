"""Read a pasted error or log, and the packages, libraries and versions that it names."""

import contextlib
import re
from functools import cached_property
from typing import TYPE_CHECKING

from wslcuda.catalog import gpus, torch
from wslcuda.catalog.torch import Build
from wslcuda.diagnosis import parties
from wslcuda.diagnosis.surroundings import Surroundings

if TYPE_CHECKING:
    from packaging.version import Version

    from wslcuda.diagnosis.moved_names import Lack
    from wslcuda.solve.joint.releases import PackageIndex

_VERSION = r"(\d{1,2}\.\d{1,2}(?:\.\d{1,2})?(?:\.dev\d{8})?(?:\+(?:cu\d{2,3}|cpu))?)"


class Log:
    def __init__(self, text: str, surroundings: Surroundings) -> None:
        self.surroundings = surroundings
        words = text.split()
        # A pattern would try each place in a very long word against all the rest of it.
        self.shown = " ".join(
            word if len(word) < 400 else word[:200] + word[-200:] for word in words
        )
        # Only ASCII is lowered, so that places in the two agree.
        self.text = self.shown.encode(errors="replace").lower().decode()
        self._matches: dict[str, re.Match[str] | None] = {}

    def find(self, pattern: str) -> str | None:
        """Return the first match's first non-empty group, or else the whole match."""
        match = self.search(pattern)
        if match is None:
            return None
        return next((group for group in match.groups() if group), match.group())

    def search(self, pattern: str) -> re.Match[str] | None:
        """Search the text, once for each pattern."""
        if pattern not in self._matches:
            self._matches[pattern] = re.search(pattern, self.text)
        return self._matches[pattern]

    def find_version(self, name: str) -> "Version | None":
        """Return a package's installed version, or else the one that the text gives it."""
        from packaging.version import InvalidVersion, Version

        spelled = re.escape(name).replace(r"\-", "[-_]")
        stated = (
            rf"(?<![\w-]){spelled}(?:\.__version__| version)?(?:[ :-]{{1,3}}| ?==? ?)v?{_VERSION}"
        )
        version = self.surroundings.versions.get(name) or self.find(stated)
        if name == "python":
            version = self.python
        with contextlib.suppress(InvalidVersion):
            return Version(version.partition("+")[0]) if version else None
        return None

    @cached_property
    def index(self) -> "PackageIndex | None":
        return self.surroundings.open_index()

    @cached_property
    def lack(self) -> "Lack | None":
        from wslcuda.diagnosis import moved_names  # It imports the solver, which is slow.

        return moved_names.read(self)

    @cached_property
    def library(self) -> parties.Library | None:
        """Return the library of CUDA's that could not be loaded."""
        match = self.search(parties.MISSING_LIBRARY)
        return parties.parse_library(self.shown[match.start() : match.end()]) if match else None

    @cached_property
    def package(self) -> str | None:
        """Return the package that has failed."""
        match = self.search(parties.MISSING_LIBRARY)
        return parties.find_package(self.text, match.start() if match else None)

    @cached_property
    def interpreter(self) -> parties.Interpreter | None:
        return parties.find_interpreter(self.shown)

    @cached_property
    def torch(self) -> str | None:
        """Return the version of torch that was asked for, or else the first that is named."""
        asked = rf"(?:requirement|found for|version of|distribution) '?torch ?===? ?{_VERSION}"
        return self.find(asked) or self.find(
            rf"\b(?:py)?torch(?:\.__version__| version)?[ :=-]{{1,4}}v?{_VERSION}"
        )

    @cached_property
    def variant(self) -> str | None:
        return (self.torch or "").partition("+")[2] or self.find(
            r"/whl/(?:nightly/)?(cu\d{2,3}|cpu)\b"
        )

    @cached_property
    def python(self) -> str | None:
        minor = self.find(
            r"(?:cpython|python)(?: version)?[ :@-]{0,2}3\.?(\d{1,2})\b|\(?'cp3(\d{1,2})'\)"
        )
        return f"3.{minor}" if minor else self.surroundings.python

    @cached_property
    def os(self) -> str | None:
        marks = {
            "windows": r"\b[c-f]:\\|winerror|\.dll\b|platform \('win|\\site-packages",
            "macos": r"macos|darwin|\.dylib|/opt/homebrew",
            "linux": r"linux|/usr/|/home/|\.so\b",
        }
        return next((name for name, pattern in marks.items() if self.find(pattern)), None)

    @cached_property
    def is_wsl(self) -> bool:
        return self.surroundings.is_wsl or bool(self.find(r"\bwsl2?\b|microsoft-standard|/mnt/c/"))

    @cached_property
    def capability(self) -> str | None:
        stated = self.find(r"(?:with|of|has) (?:cuda|compute) capability (?:sm_)?(\d{1,2}\.?\d)\b")
        if stated:
            return stated if "." in stated else f"{stated[:-1]}.{stated[-1]}"
        name = self.find(
            r"\b((?:rtx|gtx|tesla|quadro|titan) ?[a-z]{0,4} ?\d{2,4}(?: ti| ada)?|[ahbv][12]00)\b"
        )
        return gpus.find_by_name(name) if name else None

    @cached_property
    def builds(self) -> list[Build]:
        """Return the catalog's builds of the torch that is named."""
        platform = torch.USUAL_PLATFORMS.get(self.os or "", "linux-x86_64")
        return [
            build
            for build in torch.load_builds(platform)
            if torch.is_match(build.torch, self.torch)
        ]

    @cached_property
    def kernels(self) -> tuple[str, ...]:
        listed = self.find(r"capabilities((?: sm_\d{2,3}a?,?){1,30})") or ""
        if targets := re.findall(r"sm_(\d+)(\d)", listed):
            return tuple(f"{major}.{minor}" for major, minor in targets)
        if span := re.search(
            r"(?:minimum and maximum|supported).{0,80}\((\d+\.\d)\) - \((\d+\.\d)\)", self.text
        ):
            return span.groups()
        same = [build for build in self.builds if self.torch and build.variant == self.variant]
        return same[-1].kernels if same else ()

    @cached_property
    def offered(self) -> list[str] | None:
        """Return the versions that pip says an index has."""
        listed = self.find(r"requirement torch\S{0,60} \(from versions: ([^)]{0,4000})\)")
        return None if listed is None else re.findall(r"\d[\w.+]*", listed)
