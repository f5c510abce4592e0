"""Read the wheels that a page links to, as HTML or as the JSON of PEP 691."""

import re
from typing import Dict, List, Optional, Tuple
from urllib.parse import urljoin, urlsplit

from ..base import background
from ..base.typed import TypedDict
from ..installers import wheel_names
from ..net import http_client, network, pages
from . import labels
from .addon_options import Platform, Prebuilt

_SILENCE_S = 10
_MAX_PAGE_BYTES = 32 << 20
_ACCEPT = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.9, */*;q=0.1"}


class Listing(TypedDict):
    links: List[str]  # Each ends in #sha256=... if the page gives that.
    failure: Optional[str]


def fetch_all(urls: List[str]) -> Dict[str, Listing]:
    waits = [background.start(fetch, url) for url in urls]
    return {url: wait() for url, wait in zip(urls, waits)}


def fetch(url: str) -> Listing:
    """Read a page. A wheel's own URL lists that wheel, if it is there."""
    try:
        links = _probe_wheel(url) if url.endswith(".whl") else _fetch_links(url)
    except http_client.FAILURES as error:
        if http_client.is_absent(error):
            return {"links": [], "failure": None}
        return {
            "links": [],
            "failure": http_client.explain_failure("", url, error, None).evidence[0],
        }
    schemes = ("http", "https", urlsplit(url).scheme)
    wheels = (link for link in links if link.partition("#")[0].endswith(".whl"))
    return {"links": [link for link in wheels if urlsplit(link).scheme in schemes], "failure": None}


def _probe_wheel(url: str) -> List[str]:
    with http_client.open_url(network.get_active(), url, _SILENCE_S) as response:
        return [url] if response.read(2) == b"PK" else []  # A login page also has status 200.


def _fetch_links(url: str) -> List[str]:
    page = http_client.fetch(
        network.get_active(), url, _MAX_PAGE_BYTES, _SILENCE_S, headers=_ACCEPT
    )
    try:
        links = pages.list_links(page.body.decode("utf-8-sig", "replace"))
        return [urljoin(page.url, link.target) for link in links]
    except ValueError:
        raise OSError("its answer is no list of files") from None


def select_fitting(links: List[str], host: str, name: str, platform: Platform) -> List[Prebuilt]:
    """Return those wheels of a package that fit by their names, the best first."""
    fitting: List[Prebuilt] = []
    for link in links:
        wheel, (url, sha256) = labels.parse(wheel_names.parse_file_name(link)), _split_hash(link)
        is_plain = wheel and re.fullmatch(r"[\w.+!-]+", "-".join(wheel))  # It becomes a path.
        if wheel and is_plain and wheel.project == name and labels.fits(wheel, platform):
            fitting.append({"host": host, "url": url, "version": wheel.version, "sha256": sha256})
    return sorted(fitting, key=lambda wheel: labels.rank(wheel["version"]), reverse=True)


def _split_hash(link: str) -> Tuple[str, Optional[str]]:
    url, _, fragment = link.partition("#")
    match = re.fullmatch(r"sha256=([0-9a-f]{64})", fragment.lower())
    return url, match.group(1) if match else None
