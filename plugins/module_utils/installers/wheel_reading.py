"""List a package's releases on an index, and look into its wheels without downloading them."""

import io
import re
import zipfile
from typing import Dict, List, Optional
from urllib.parse import unquote, urljoin

from ..base import background
from ..base.typed import TypedDict
from ..net import http_client, network, pages

_PAGE_TYPES = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.1"}
_MAX_BYTES = 64 << 20  # Of a page, of a module, and of a wheel from a server without ranges.
_CHUNK = 256 << 10


class File(TypedDict):
    name: str
    url: str
    day: str  # Empty where the index does not say.


class Module(TypedDict):
    text: Optional[str]  # None for a compiled module, or a folder without __init__.py.
    children: List[str]


def list_files(index: str, names: List[str]) -> Dict[str, Optional[List[File]]]:
    """Return each package's files that are not yanked, or None where the index has no page."""

    def fetch(name: str) -> Optional[List[File]]:
        try:
            url = f"{index.rstrip('/')}/{name}/"
            page = http_client.fetch(network.get_active(), url, _MAX_BYTES, headers=_PAGE_TYPES)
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
    """Read a module from each wheel, given as a URL and a dotted name. None means it has none."""
    return list(background.map_in_threads(lambda pair: _read_module(*pair), wanted))


def _read_module(url: str, module: str) -> Optional[Module]:
    start = re.compile(
        r"(?:[^/]+\.data/(?:pure|plat)lib/)?" + re.escape(module.replace(".", "/")) + "([./].*)"
    )
    try:
        with zipfile.ZipFile(_RemoteFile(url)) as wheel:
            matches = filter(None, map(start.fullmatch, wheel.namelist()))
            found = {
                match.group(1): match.group(0)
                for match in matches
                if ".dist-info" not in match.group(1)
            }
            own = found.get("/__init__.py") or found.get(".py")
            is_readable = own and wheel.getinfo(own).file_size <= _MAX_BYTES
            text = wheel.read(own).decode("utf-8", "replace") if own and is_readable else None
    except (*http_client.FAILURES, zipfile.BadZipFile) as error:
        raise http_client.explain_failure("a wheel cannot be read", url, error, None) from None
    children = {re.split("[./]", rest)[1] for rest in found if rest[0] == "/"}
    return {"text": text, "children": sorted(children)} if found else None


class _RemoteFile(io.BytesIO):
    """A file that fetches only the ranges that are read. A zip's list of files is at its end."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url, self._position, self._size = url, 0, 0
        self._start, self._chunk = 0, b""
        self._fetch(f"-{_CHUNK}")

    def _fetch(self, span: str) -> None:
        headers = {"Range": "bytes=" + span}
        with http_client.open_url(network.get_active(), self._url, 30, "GET", headers) as response:
            self._chunk = response.read(_MAX_BYTES)
            given = re.match(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range") or "")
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
