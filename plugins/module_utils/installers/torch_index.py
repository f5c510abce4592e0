"""Find one variant's wheels on a mirror of PyTorch's index, in whichever layout that has."""

import functools
import re
from typing import Callable, List, NamedTuple

from ..net import network

DEFAULT_MIRROR = "https://download.pytorch.org/whl"
_VARIANT = re.compile(r"(/nightly)?/(cu\d+|cpu)$")
_MAX_BYTES = 64 << 20


class Location(NamedTuple):
    url: str
    is_flat: bool = False  # One page links every file, as for pip's --find-links.

    def get_page_url(self, project: str) -> str:
        return self.url + "/" if self.is_flat else f"{self.url}/{project}/"


def list_candidates(url: str) -> List[Location]:
    """List the places that MIRROR/cu117 can mean, the likeliest first."""
    if url.startswith(DEFAULT_MIRROR):
        return [Location(url)]
    # A proxy repository holds one variant, so the mirror's own URL is the index.
    urls = dict.fromkeys([url, _VARIANT.sub("", url)])
    return [Location(candidate, is_flat) for candidate in urls for is_flat in (False, True)]


def locate(url: str, read: Callable[[Location], str]) -> Location:
    """Return the first candidate that lists a torch. `read` fetches its page for torch."""
    candidates = list_candidates(url)
    if len(candidates) == 1:
        return candidates[0]
    listing = (
        location for location in candidates if re.search(r"\btorch-\d\S*\.whl", read(location))
    )
    return next(listing, candidates[0])


@functools.lru_cache(maxsize=None)
def locate_from_host(url: str) -> Location:
    """Locate the index over this host's network. If that fails, the installer will say why."""
    from ..net import http_client  # Slow to import.

    def read(location: Location) -> str:
        page = location.get_page_url("torch") + ("index.html" if url.startswith("file:") else "")
        try:
            answer = http_client.fetch(network.get_active(), page, _MAX_BYTES)
            return answer.body.decode("utf-8", "replace")
        except http_client.FAILURES as error:
            if hasattr(error, "code") or http_client.is_absent(error):
                return ""
            raise

    try:
        return locate(url, read)
    except http_client.FAILURES:
        return Location(url)
