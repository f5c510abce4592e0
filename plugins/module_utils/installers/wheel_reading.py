"""List a package's releases on an index, and look into its wheels without downloading them."""

import io
import re
import tarfile
import zipfile
from functools import lru_cache
from typing import Callable, Dict, List, NamedTuple, Optional, Tuple
from urllib.parse import unquote, urljoin

from ..base import background
from ..base.typed import TypedDict
from ..net import http_client, network, pages

_PAGE_TYPES = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.1"}
_MAX_BYTES = 64 << 20  # Of a page, and of a range.
_MAX_WHOLE = 12 << 20  # Of a source archive, and of a wheel from a server without ranges.
_MAX_MODULE = 4 << 20
_LIMIT_S = 10
_CHUNK = 256 << 10


class File(TypedDict):
    name: str
    url: str
    day: str  # Empty where the index does not say.


class Module(TypedDict):
    text: Optional[str]  # None if it is compiled, or a folder without __init__.py.
    stub: Optional[str]  # Its .pyi, where the text cannot tell.
    children: List[str]


def list_files(index: str, names: List[str]) -> Dict[str, Optional[List[File]]]:
    """Return each package's files that are not yanked, or None where the index has no page."""

    def fetch(name: str) -> Optional[List[File]]:
        try:
            url = f"{index.rstrip('/')}/{name}/"
            page = http_client.fetch(
                network.get_active(), url, _MAX_BYTES, _LIMIT_S, headers=_PAGE_TYPES
            )
            links = list(pages.list_links(page.body.decode("utf-8-sig", "replace")))
        except http_client.FAILURES:
            return None
        places = ((link.target.partition("#")[0], link.day) for link in links if not link.is_yanked)
        return [
            {
                "name": unquote(place.rpartition("/")[2]),
                "url": place if "://" in place else urljoin(page.url, place),
                "day": day,
            }
            for place, day in places
        ]

    return dict(zip(names, background.map_in_threads(fetch, names)))


def read_modules(wanted: List[List[str]]) -> List[Optional[Module]]:
    """Read a module from each file, given as a URL and a dotted name. None means it has none."""
    urls = list(dict.fromkeys(url for url, _ in wanted))

    def read_from(url: str) -> Dict[str, Optional[Module]]:
        try:
            archive = _open(url)
            return {name: _read_module(archive, name) for place, name in wanted if place == url}
        except (*http_client.FAILURES, zipfile.BadZipFile, tarfile.TarError, EOFError) as error:
            raise http_client.explain_failure("a wheel cannot be read", url, error, None) from None

    found = dict(zip(urls, background.map_in_threads(read_from, urls)))
    return [found[url][name] for url, name in wanted]


class _Archive(NamedTuple):
    members: Dict[str, Tuple[str, int]]  # By its installed path, each one's own name and size.
    read: Callable[[str], bytes]


@lru_cache(maxsize=32)
def _open(url: str) -> _Archive:
    if not url.endswith(".tar.gz"):
        wheel = zipfile.ZipFile(_RemoteFile(url))
        sizes = {each.filename: each.file_size for each in wheel.infolist()}
        return _Archive(_place(sizes, r"^[^/]+\.data/(pure|plat)lib/"), wheel.read)
    page = http_client.fetch(network.get_active(), url, _MAX_WHOLE)
    with tarfile.open(fileobj=io.BytesIO(page.body), mode="r|gz") as source:
        code = (each for each in source if each.name.endswith(".py") and each.size < _MAX_MODULE)
        streams = ((each.name, source.extractfile(each)) for each in code if each.isfile())
        texts = {name: stream.read() for name, stream in streams if stream}
    sizes = dict.fromkeys(texts, 0)
    return _Archive(_place(sizes, r"^[^/]+/((src|lib|python)/)?"), texts.__getitem__)


def _place(sizes: Dict[str, int], prefix: str) -> Dict[str, Tuple[str, int]]:
    strip = re.compile(prefix).sub
    return {strip("", name): (name, sizes[name]) for name in sizes if ".dist-info/" not in name}


def _read_module(archive: _Archive, module: str) -> Optional[Module]:
    stem = module.replace(".", "/")
    starts = (stem + "/", stem + ".")
    found = {
        path[len(stem) :]: member
        for path, member in archive.members.items()
        if path.startswith(starts)
    }

    def read(*endings: str) -> Optional[str]:
        name, size = next(filter(None, map(found.get, endings)), ("", 0))
        is_readable = name and size <= _MAX_MODULE
        return archive.read(name).decode("utf-8-sig", "replace") if is_readable else None

    text = read("/__init__.py", ".py")
    makes_names = text is None or "attach_stub" in text or "globals()[" in text
    stub = read("/__init__.pyi", ".pyi") if makes_names else None
    children = {re.split("[./]", rest)[1] for rest in found if rest[0] == "/"}
    return {"text": text, "stub": stub, "children": sorted(children)} if found else None


class _RemoteFile(io.BytesIO):
    """A file that fetches only the ranges that are read. A zip's list of files is at its end."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url, self._position, self._size = url, 0, 0
        self._start, self._chunk = 0, b""
        self._fetch(f"-{_CHUNK}")

    def _fetch(self, span: str) -> None:
        headers = {"Range": "bytes=" + span}
        active = network.get_active()
        with http_client.open_url(active, self._url, _LIMIT_S, "GET", headers) as response:
            given = re.match(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range") or "")
            if not given and int(response.headers.get("Content-Length") or 0) > _MAX_WHOLE:
                raise zipfile.BadZipFile("the server gives no ranges, and the file is large")
            self._chunk = response.read(_MAX_BYTES if given else _MAX_WHOLE)
        self._start, self._size = map(int, given.groups()) if given else (0, len(self._chunk))

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def tell(self) -> int:
        return self._position

    def read(self, size: Optional[int] = -1) -> bytes:
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        if not self._start <= self._position <= end <= self._start + len(self._chunk):
            last = min(max(end, self._position + _CHUNK), self._size) - 1
            self._fetch(f"{self._position}-{last}")
        content = self._chunk[self._position - self._start : end - self._start]
        self._position += len(content)
        return content
