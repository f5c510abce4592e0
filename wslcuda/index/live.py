"""Read PyTorch's index, or a mirror of it, over the network."""

import io
import json
import threading
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from wslcuda.index import pages, web
from wslcuda.index.cache import Cache
from wslcuda.index.listing import PROJECTS, Wheel
from wslcuda.target import Problem
from wslcuda.target.installers import torch_index
from wslcuda.target.net import network

_FLAG = "--torch-mirror"
_PARALLEL_FETCHES = 18
_UV_PLATFORMS = {"macos-arm64": "darwin-aarch64", "macos-x86_64": "darwin-x86_64"}


class LiveIndex:
    def __init__(
        self,
        platform: str,
        python_mirror: str | None = None,
        cache: Cache | None = None,
        settings: network.Network | None = None,
    ) -> None:
        self._web = web.Client(settings or network.Network())
        self._platform, self._python_mirror, self._cache = platform, python_mirror, cache
        self._wheels: dict[tuple[str, str], list[Wheel]] = {}
        self._pages: dict[str, str | Problem] = {}
        self._locks: dict[str, threading.Lock] = {}
        self._requirements: dict[str, str] = {}
        self._pythons: list[str] | None = None

    def gather(self, index_urls: Iterable[str]) -> None:
        project_pages = [(url, project) for url in index_urls for project in PROJECTS]
        pool = ThreadPoolExecutor(_PARALLEL_FETCHES)
        try:
            list(pool.map(lambda page: self.list_wheels(*page), project_pages))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def locate(self, index_url: str) -> torch_index.Location:
        def read(location: torch_index.Location) -> str:
            try:
                return self._fetch_page_once(location.get_page_url("torch"), "torch")
            except Problem:
                if location == torch_index.Location(index_url):
                    raise
                return ""  # It was only a guess, so whatever answers there is no fault.

        return torch_index.locate(index_url, read)

    def list_wheels(self, index_url: str, project: str) -> Sequence[Wheel]:
        if (index_url, project) not in self._wheels:
            # The usual place is asked first, so that a variant's pages are fetched at once.
            wheels = self._list_wheels_at(torch_index.Location(index_url), project)
            wheels = wheels or self._list_wheels_at(self.locate(index_url), project)
            self._wheels[index_url, project] = wheels
        return self._wheels[index_url, project]

    def read_torch_requirement(self, wheel: Wheel) -> str:
        if wheel.url not in self._requirements:
            self._requirements[wheel.url] = pages.parse_torch_requirement(
                self._fetch_metadata(wheel)
            )
        return self._requirements[wheel.url]

    def list_python_downloads(self) -> Sequence[str] | None:
        if self._python_mirror and self._pythons is None:
            self._pythons = _fetch_python_downloads(self._web, self._python_mirror, self._platform)
        return self._pythons

    def fetch_size(self, wheel: Wheel) -> int:
        return self._web.fetch_size(wheel.url)

    def _list_wheels_at(self, location: torch_index.Location, project: str) -> list[Wheel]:
        url = location.get_page_url(project)
        text = self._fetch_page_once(url, "torch" if location.is_flat else project)
        wheels = pages.parse_wheels(text, url, self._platform)
        return [wheel for wheel in wheels if wheel.project == project]

    def _fetch_page_once(self, url: str, project: str) -> str:
        """Fetch a page once, however many threads ask, and keep a failure as well."""
        with self._locks.setdefault(url, threading.Lock()):
            if url not in self._pages:
                try:
                    self._pages[url] = self._fetch_page(url, project)
                except Problem as problem:
                    self._pages[url] = problem
        page = self._pages[url]
        if isinstance(page, Problem):
            raise Problem(page.code, page.message, page.evidence, page.hint)
        return page

    def _fetch_page(self, url: str, project: str) -> str:
        if url.startswith("file:"):  # No server finds the page of a folder.
            return (self._web.get(url + "index.html", _FLAG) or b"").decode(errors="replace")
        cached = self._cache.get(url) if self._cache else None
        content = (self._web.get(url, _FLAG) or b"") if cached is None else cached
        text = content.decode(errors="replace")
        if not pages.is_project_page(text, project):
            evidence = f"{url} is no list of {project}'s files; a proxy's login page, perhaps."
            hint = f"Open it in a browser, or name a mirror with {_FLAG}."
            raise Problem(
                "mirror-unreachable", "something other than the index answers", [evidence], hint
            )
        if self._cache and cached is None:
            self._cache.put(url, content)
        return text

    def _fetch_metadata(self, wheel: Wheel) -> bytes:
        content = self._cache.get(wheel.url) if self._cache else None
        if content is None:
            beside = self._web.get(wheel.url + ".metadata", _FLAG) if wheel.has_metadata else None
            content = beside or _extract_metadata(self._web, wheel)
            if self._cache:
                self._cache.put(wheel.url, content)
        return content


def _extract_metadata(client: web.Client, wheel: Wheel) -> bytes:
    """Read the metadata from a wheel that has no such file beside it. A companion is small."""
    try:
        content = client.get(wheel.url, _FLAG, web.MAX_WHEEL_BYTES) or b""
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            name = next(name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
            with archive.open(name) as file:
                return file.read(1 << 20)
    except (zipfile.BadZipFile, StopIteration, zlib.error, EOFError, RuntimeError, ValueError):
        message = f"the index lists {wheel.url}, but serves no wheel there"
        raise Problem("mirror-unreachable", message) from None


def _fetch_python_downloads(client: web.Client, mirror: str, platform: str) -> list[str]:
    platform = _UV_PLATFORMS.get(platform, platform)
    try:
        return [
            f"{entry['major']}.{entry['minor']}"
            for entry in json.loads(client.get(mirror, "--python-mirror") or b"").values()
            if (entry["name"], f"{entry['os']}-{entry['arch']['family']}") == ("cpython", platform)
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        message = f"{mirror} is not a list of Python downloads in uv's format"
        raise Problem("mirror-unreachable", message, hint="Check --python-mirror.") from None
