"""Stand for the real servers: fetch for the hosts, and point each index's links at the relay.

A host may ask for three kinds of URL, and each kind has its own rule for logins:

- one under a mirror gets the controller's login for that mirror;
- one that a mirror's page has linked to gets that login only on the mirror's own server;
- one under a host's apt source gets no login but that which the host has sent.
"""

import contextlib
import ipaddress
import re
import socket
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from wslcuda.relay import content
from wslcuda.relay.content import Absent, Content, Wish
from wslcuda.relay.store import Store, StoredFile
from wslcuda.target.net import http_client, network, pages

_MAX_PAGE_BYTES = 64 << 20
# An index of Python packages, or uv's list of Pythons.
_PAGE = re.compile(r"/$|\.html$|(?<!repodata)\.json$")


class Upstream:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._mirrors: set[str] = set()
        self._apt_sources: set[str] = set()
        self._linked: dict[str, str] = {}
        """The page that has linked to each URL."""
        self._served: dict[str, StoredFile] = {}
        self.relay_url = ""

    def allow(self, url: str) -> None:
        self._mirrors.add(_normalize(url).rstrip("/"))

    def allow_apt_source(self, url: str) -> None:
        source = _normalize(url).rstrip("/")
        if source not in self._apt_sources and not _is_near(url):
            self._apt_sources.add(source)

    def open(self, wish: Wish) -> Content:
        url, is_page = wish.url, bool(_PAGE.search(wish.url))
        file = self._store.open(url, wish.accept if is_page else "", self._authorize(wish))
        self._served[url] = file
        if not is_page or file.size > _MAX_PAGE_BYTES or not self._is_of_mirror(url):
            return Content(file.size, file.read)
        file.finish()

        def reroute(link: str) -> str:
            target = urljoin(file.note.final_url, link)
            if not target.startswith(("http://", "https://")):
                return link
            self._linked.setdefault(_normalize(target), url)
            return network.format_relayed(self.relay_url, target)

        page = pages.replace_links(file.path.read_text("utf-8", "replace"), reroute)
        return content.from_bytes(page.encode(), file.note.kind)

    def probe(self, wish: Wish) -> Content:
        logins = self._authorize(wish)
        # A page's size changes with its links, and some servers refuse HEAD.
        size = 0 if _PAGE.search(wish.url) else self._store.fetch_size(wish.url, logins)
        return Content(size, lambda offset, count: b"") if size else self.open(wish)

    def list_served(self) -> dict[str, Path]:
        """Return each whole file that has been asked for, by its URL."""
        return {url: each.path for url, each in self._served.items() if each.note.sha256}

    def _authorize(self, wish: Wish) -> http_client.FindLogin:
        """Refuse a URL that is of none of the three kinds, and else return its logins."""
        url, plain = wish.url, _normalize(wish.url)
        page = self._linked.get(plain) or self._linked.get(plain.removesuffix(".metadata"))
        if self._is_of_mirror(url) or (page and _get_server(page) == _get_server(url)):
            login = http_client.find_login(self._store.network, page or url) or wish.login
        elif page or _is_under(url, self._apt_sources):
            login = None if page else wish.login
        else:
            raise Absent(403)
        return lambda hop: login if _get_server(hop) == _get_server(url) else None

    def _is_of_mirror(self, url: str) -> bool:
        return _is_under(url, self._mirrors)


def _normalize(url: str) -> str:
    """Spell a URL in one way: each client quotes other characters."""
    return unquote(url.partition("#")[0])


def _is_under(url: str, roots: set[str]) -> bool:
    plain = _normalize(url)
    # Servers differ in what they take for a step upwards.
    if re.search(r"(^|[/\\])(\.|%2e){2}([/\\;?#%]|$)", plain, re.IGNORECASE):
        return False
    return any(plain == root or plain.startswith(root + "/") for root in tuple(roots))


def _is_near(url: str) -> bool:
    """Tell whether a host's URL would mean this machine, or its cloud's own services."""
    with contextlib.suppress(OSError, ValueError):
        found = socket.getaddrinfo(urlsplit(url).hostname, None)
        addresses = [ipaddress.ip_address(entry[4][0]) for entry in found]
        return any(one.is_loopback or one.is_link_local or one.is_unspecified for one in addresses)
    return False  # Only a proxy may know the name.


def _get_server(url: str) -> str:
    return "/".join(url.split("/")[:3])
