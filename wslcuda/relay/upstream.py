"""Stand for the real servers: fetch for the hosts, and point each index's links at the relay."""

import html
import re
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from wslcuda.relay import content
from wslcuda.relay.content import Absent, Content
from wslcuda.relay.store import Download, Store
from wslcuda.settings import networks
from wslcuda.target.net import network

_MAX_PAGE_BYTES = 64 << 20
_LINK = re.compile(r"""(href=["']|"url": ?")([^"']+)""")
# An index of Python packages, or uv's list of Pythons.
_PAGE = re.compile(r"/$|\.html$|(?<!repodata)\.json$")
_OF_APT = re.compile(r"/dists/|\.deb$|/(InRelease|Release(\.gpg)?|Packages(\.\w+)?)$")


class Upstream:
    def __init__(self, store: Store) -> None:
        self._store, self._servers = store, set[str]()
        self._served: dict[str, Download] = {}
        self.relay_url = ""

    def allow(self, url: str) -> None:
        self._servers.add(_get_server(url))

    def open(self, url: str, accept: str) -> Content:
        self._check_allowed(url)
        is_page = bool(_PAGE.search(url))
        download = self._served[url] = self._store.open(url, accept if is_page else "")
        if not is_page or download.size > _MAX_PAGE_BYTES:
            return Content(download.size, download.read)
        download.finish()
        page = self._rewrite(download.path.read_text("utf-8", "replace"), download.note.final_url)
        return content.from_bytes(page.encode(), download.note.kind)

    def probe(self, url: str, accept: str) -> Content:
        self._check_allowed(url)
        # A page's size changes with its links, and some servers refuse HEAD.
        size = 0 if _PAGE.search(url) else self._store.fetch_size(url)
        return Content(size, lambda offset, count: b"") if size else self.open(url, accept)

    def list_served(self) -> dict[str, Path]:
        """Return each whole file that has been asked for, by its URL."""
        return {url: each.path for url, each in self._served.items() if each.note.sha256}

    def _check_allowed(self, url: str) -> None:
        if _get_server(url) not in self._servers and not _may_be_apts(url):
            raise Absent(403)

    def _rewrite(self, page: str, base: str) -> str:
        def rewrite(match: re.Match[str]) -> str:
            is_html = match[1].startswith("href")
            url = urljoin(
                base, html.unescape(match[2]) if is_html else match[2].replace("\\/", "/")
            )
            if not url.startswith(("http://", "https://")):
                return match[0]
            self.allow(url)
            relayed = network.format_relayed(self.relay_url, url)
            return match[1] + (html.escape(relayed) if is_html else relayed)

        return _LINK.sub(rewrite, page)


def _may_be_apts(url: str) -> bool:
    """Tell whether a host's own sources may name it. None names the controller's loopback."""
    host = urlsplit(url).hostname or ""
    is_near = networks.is_loopback(host) or host.startswith(("169.254.", "fe80:"))
    return bool(_OF_APT.search(url)) and not is_near


def _get_server(url: str) -> str:
    return "/".join(url.split("/")[:3])
