"""Read PyTorch's index, or a mirror of it, over the network."""

import email.parser
import http.client
import io
import json
import re
import urllib.error
import urllib.request
import zipfile
from collections.abc import Sequence
from html.parser import HTMLParser
from urllib.parse import unquote, urldefrag, urljoin

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve.listing import Wheel
from wslcuda.target import Problem, numbers

_TIMEOUT_S = 30
_MOST_BYTES = 256 << 20
# The public index answers 403 for whatever it lacks.
_MISSING = (403, 404)


class LiveIndex:
    def __init__(self, arch: str, glibc: str, python_mirror: str | None) -> None:
        self._arch, self._glibc, self._python_mirror = arch, glibc, python_mirror
        self._pages: dict[str, list[Wheel]] = {}
        self._requirements: dict[str, str] = {}

    @classmethod
    def serving(cls, request: Request, machine: Machine) -> "LiveIndex | None":
        """Nothing is fetched until the solver asks."""
        system = machine.system
        return (
            None if request.offline else cls(system.arch, system.glibc or "", request.python_mirror)
        )

    def wheels(self, index_url: str, project: str) -> Sequence[Wheel]:
        url = f"{index_url}/{project}/"
        if url not in self._pages:
            # A file: mirror has no server to find the page of a folder.
            page = _get(url + ("index.html" if url.startswith("file:") else ""), "--torch-mirror")
            self._pages[url] = read_page(
                (page or b"").decode(errors="replace"), url, self._arch, self._glibc
            )
        return self._pages[url]

    def torch_requirement(self, wheel: Wheel) -> str:
        if wheel.url not in self._requirements:
            self._requirements[wheel.url] = _torch_requirement(_metadata(wheel))
        return self._requirements[wheel.url]

    def python_downloads(self) -> Sequence[str] | None:
        if self._python_mirror is None:
            return None
        try:
            entries = json.loads(_get(self._python_mirror, "--python-mirror") or b"").values()
            return [
                f"{each['major']}.{each['minor']}"
                for each in entries
                if (each["name"], each["os"], each["arch"]["family"])
                == ("cpython", "linux", self._arch)
            ]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            message = f"{self._python_mirror} is not a list of Python downloads in uv's format"
            raise Problem("mirror-unreachable", message, hint="Check --python-mirror.") from None

    def size(self, wheel: Wheel) -> int:
        """0 where the server does not say."""
        try:
            with _open(wheel.url, "HEAD") as response:
                return int(response.headers.get("Content-Length", 0))
        except (OSError, ValueError, http.client.HTTPException):
            return 0


def read_page(html: str, url: str, arch: str, glibc: str) -> list[Wheel]:
    """The wheels of a project's page that install on this Linux."""
    links = _Links()
    links.feed(html)
    wheels = []
    for link in links.found:
        href = urldefrag(link.get("href") or "").url
        name = unquote(href.rpartition("/")[2])
        if not name.endswith((f"{arch}.whl", "-any.whl")):
            continue
        try:
            project, version, _, tags = parse_wheel_filename(name)
        except (InvalidWheelFilename, ValueError):
            continue
        for tag in tags:
            python = re.fullmatch(r"cp3(\d+)m?(t?)", tag.abi)
            if _runs_on(tag.platform, arch, glibc) and (python or tag.abi in ("none", "abi3")):
                has_metadata = "data-core-metadata" in link or "data-dist-info-metadata" in link
                python_name = "3.{}{}".format(*python.groups()) if python else None
                wheels.append(
                    Wheel(project, str(version), python_name, urljoin(url, href), has_metadata)
                )
                break
    return wheels


def _runs_on(platform: str, arch: str, glibc: str) -> bool:
    match = re.fullmatch(rf"(?:linux|manylinux\d+|manylinux_(\d+_\d+))_{arch}", platform)
    return platform == "any" or bool(match and numbers(match.group(1) or "") <= numbers(glibc))


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[dict[str, str | None]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.found.append(dict(attrs))


def _metadata(wheel: Wheel) -> bytes:
    """Older wheels have no metadata file beside them; a companion is small enough to fetch."""
    beside = _get(wheel.url + ".metadata", "--torch-mirror") if wheel.has_metadata else None
    if beside:
        return beside
    try:
        with zipfile.ZipFile(io.BytesIO(_get(wheel.url, "--torch-mirror") or b"")) as archive:
            return archive.read(
                next(name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
            )
    except (zipfile.BadZipFile, StopIteration):
        raise Problem(
            "mirror-unreachable", f"the index lists {wheel.url}, but serves no wheel there"
        ) from None


def _torch_requirement(metadata: bytes) -> str:
    for line in email.parser.BytesHeaderParser().parsebytes(metadata).get_all("Requires-Dist", []):
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            continue
        if requirement.name == "torch" and "extra" not in str(requirement.marker):
            return str(requirement.specifier)
    return ""


def _open(url: str, method: str = "GET") -> http.client.HTTPResponse:
    # Some CDNs turn urllib's own name away with a 403, which would read as "missing".
    request = urllib.request.Request(url, headers={"User-Agent": "wslcuda"}, method=method)
    response: http.client.HTTPResponse = urllib.request.urlopen(request, timeout=_TIMEOUT_S)
    return response


def _get(url: str, flag: str) -> bytes | None:
    """None where the server has no such thing. No answer at all is never taken for that."""
    try:
        with _open(url) as response:
            return response.read(_MOST_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        reason = (
            error if isinstance(error, urllib.error.HTTPError) else getattr(error, "reason", error)
        )
        if getattr(error, "code", None) in _MISSING or isinstance(reason, FileNotFoundError):
            return None
        hint = f"Check the network, or name a mirror with {flag}."
        raise Problem(
            "mirror-unreachable", "the index does not answer", [f"{url}: {reason}"], hint
        ) from None
