"""Open the index that a request means. Nothing is fetched, or even imported, until it is asked."""

import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from wslcuda.index.listing import Wheel
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.target.installers import torch_index

if TYPE_CHECKING:
    from wslcuda.index.live import LiveIndex

_SMALL_WHEEL_BYTES = 50 << 20


class LazyIndex:
    def __init__(self, request: Request, platform: str) -> None:
        self._request, self._platform = request, platform
        self._opening = threading.Lock()
        self._opened: LiveIndex | None = None
        self._sizes: dict[str, int] = {}

    def gather(self, index_urls: Iterable[str]) -> None:
        self._open().gather(index_urls)

    def locate(self, index_url: str) -> torch_index.Location:
        return self._open().locate(index_url)

    def list_wheels(self, index_url: str, project: str) -> Sequence[Wheel]:
        return self._open().list_wheels(index_url, project)

    def read_torch_requirement(self, wheel: Wheel) -> str:
        return self._open().read_torch_requirement(wheel)

    def list_python_downloads(self) -> Sequence[str] | None:
        return self._open().list_python_downloads()

    def fetch_size(self, wheel: Wheel) -> int:
        if wheel.url not in self._sizes:
            self._sizes[wheel.url] = self._open().fetch_size(wheel)
        return self._sizes[wheel.url]

    def find_torch(self, index_url: str, version: str) -> Wheel | None:
        listed = self.list_wheels(index_url, "torch")
        return next((wheel for wheel in listed if wheel.version == version), None)

    def has_metadata(self, index_url: str, version: str, is_mirror: bool) -> bool:
        """Tell whether uv can learn what that torch needs, without its gigabytes."""
        wheel = self.find_torch(index_url, version)
        if wheel is None:
            return False
        # These give a part of a file. Another mirror may send it whole.
        has_ranges = wheel.url.startswith("file:") or not is_mirror
        return wheel.has_metadata or has_ranges or 0 < self.fetch_size(wheel) < _SMALL_WHEEL_BYTES

    def _open(self) -> "LiveIndex":
        from wslcuda.index.cache import Cache
        from wslcuda.index.live import LiveIndex
        from wslcuda.settings import networks

        request = self._request
        with self._opening:
            if self._opened is None:
                # `up` must know that the index answers now, and `plan` writes nothing.
                cache = Cache(may_read=not request.refresh) if request.verb == "pick" else None
                network = networks.build_local_network(request)
                self._opened = LiveIndex(self._platform, request.python_mirror, cache, network)
            return self._opened


def open_index(request: Request, machine: Machine) -> LazyIndex | None:
    return None if request.offline else LazyIndex(request, machine.system.platform)


class SharedIndexes:
    """Opens one index for all hosts of a platform, so that a fleet asks for each page once."""

    def __init__(self) -> None:
        self._known: dict[object, LazyIndex | None] = {}

    def __call__(self, request: Request, machine: Machine) -> LazyIndex | None:
        key = (
            machine.system.platform,
            request.python_mirror,
            request.offline,
            request.logins,
            request.ca_file,
        )
        return self._known.setdefault(key, open_index(request, machine))
