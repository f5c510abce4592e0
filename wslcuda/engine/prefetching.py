"""Have a host fetch its wheels while dpkg unpacks, when the network would else be idle."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

from wslcuda.engine.work import InstallPlan
from wslcuda.hosts.link import Link
from wslcuda.target import Problem
from wslcuda.target.base import background, cli_socket
from wslcuda.target.envs import prefetch
from wslcuda.target.envs.venv_options import DownloadOptions


class Prefetch(NamedTuple):
    options: DownloadOptions
    user: str


def choose(plan: InstallPlan) -> Prefetch | None:
    """Return the wheels to fetch while apt works, if apt has anything to download before them."""
    kinds = {download.kind for change in plan.changes for download in change.downloads}
    options = next((change.prefetch for change in plan.changes if change.prefetch), None)
    if options and kinds & {"deb", "installer"}:
        return Prefetch(options, plan.machine.owner.name)
    return None


@contextlib.contextmanager
def fetch_meanwhile(
    wheels: Prefetch | None, link: Link, unpacking: threading.Event, log: Callable[[str], None]
) -> Iterator[None]:
    """Begin once `unpacking` is set, so as not to slow the debs that dpkg waits for."""
    name = link.environment[cli_socket.VARIABLE]
    if not (wheels and name):
        yield
        return
    is_called_off = False

    def fetch() -> list[str]:
        unpacking.wait()
        if is_called_off:
            return []
        return link.call(prefetch.run, wanted=wheels.options, user=wheels.user, watcher_name=name)

    wait = background.start(fetch)
    try:
        yield
    finally:
        link.unwatch()
        is_called_off = not unpacking.is_set()
        unpacking.set()
        with contextlib.suppress(Problem):  # The roles have met the same.
            if reasons := wait():
                log("\n  ".join(["The wheels were not fetched ahead of their turn:", *reasons]))
