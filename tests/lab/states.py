"""Saved hosts, from which a test starts in a second.

A state is a function that changes a host of an earlier state. The first test that needs it runs
it, and the changes are kept as an overlay's layer until the test run ends. So no state outlives
the code that made it. Processes and mounts are not kept.
"""

import contextlib
import functools
import json
import shutil
import traceback

from tests.lab import cache, debian_archive, images, overlay
from tests.lab.host import Host

_NOT_SOURCE = shutil.ignore_patterns(".git", ".venv", "__pycache__", ".*_cache")


class State:
    """`parents` has the earlier state of each host that `change` is given, by name."""

    def __init__(self, change, parents, traits):
        self._change, self._parents, self._traits = change, parents, traits
        self.name = f"{change.__module__.rpartition('.')[2]}.{change.__name__}"

    def start(self, part=None, kind=Host, name=None):
        """Return a new host in this state. `part` names one of several hosts."""
        return _start(self._list_layers(part), self._collect_traits(part), kind, name)

    @property
    def result(self):
        """What the function returned."""
        return json.loads((self._build() / "result.json").read_text())

    def _list_layers(self, part):
        parent = self._parents[part]
        below = parent._list_layers(None) if parent else [images.debian(12)]
        return [self._build() / (part or "host"), *below]

    def _collect_traits(self, part):
        parent = self._parents[part]
        return (parent._collect_traits(None) if parent else {}) | self._traits

    def _build(self):
        folder = overlay.find_run_folder() / self.name
        folder.mkdir(exist_ok=True)
        result, failure = folder / "result.json", folder / "failure"
        with cache.locked(folder / "lock"):
            if failure.exists():
                raise RuntimeError(f"The state {self.name} failed:\n{failure.read_text()}")
            if not result.exists():
                try:
                    result.write_text(json.dumps(self._run_change(folder)))
                except Exception:
                    failure.write_text(traceback.format_exc())
                    raise
        return folder

    def _run_change(self, folder):
        with contextlib.ExitStack() as stack:
            hosts = {}
            for part, parent in self._parents.items():
                layers = parent._list_layers(None) if parent else [images.debian(12)]
                hosts[part] = stack.enter_context(_start(layers, self._collect_traits(part)))
            result = self._change(hosts.get(None, hosts))
            for part, host in hosts.items():
                host.stop(save_as=folder / (part or "host"))
        return result


def state(parent, **traits):
    """Make a state of a function that takes a host in the state `parent`.

    Later states inherit the traits: `wsl`, and `cuda`, which returns another repository's folder.
    """
    return lambda change: State(change, {None: parent}, traits)


def state_of_several(**parents):
    """Make a state of a function that takes several hosts by name, each in its parent state."""
    return lambda change: State(change, parents, {})


def _start(layers, traits, kind=Host, name=None):
    mounts = {"/src": _copy_source(), "/lab/debian": debian_archive.folder()}
    if "cuda" in traits:
        mounts["/lab/cuda"] = traits["cuda"]()
    return kind.start_from(layers, traits.get("wsl", False), mounts, name)


@functools.cache
def _copy_source():
    """Return a copy of the checkout with bytecode, which a host could not write into its /src."""
    run = overlay.find_run_folder()
    source, partial = run / "source", run / "source.partial"
    with cache.locked(run / "lock-source"):
        if not source.exists():
            shutil.copytree(cache.CHECKOUT, partial, True, _NOT_SOURCE, dirs_exist_ok=True)
            with Host.start_from([images.debian(12)], False, {"/src": partial}) as host:
                host.root("mount -o remount,bind,rw /src; python3 -m compileall -q /src/{wsl,plu}*")
            partial.rename(source)
    return source


@state(None)
def debian(host):
    """Debian 12 as `Host.start` has it, but for the small archive, and with no driver yet."""
    host.prepare_system()
    host.write("/etc/apt/sources.list", debian_archive.SOURCE)
    host.write(
        "/etc/apt/apt.conf.d/lab-debian",
        f'Acquire::http::Proxy::deb.debian.org "{host.url}";\n'
        'Acquire::EnableSrvRecords "false";\nAcquire::Languages "none";\n',
    )


@state(debian, wsl=True)
def bare_wsl(host):
    host.add_driver(wsl=True)


@state(debian)
def bare_linux(host):
    host.add_driver(wsl=False)


@state(debian)
def set_up(host):
    """`./run` has set itself up for the user."""
    host.run("/src/run --version; rm -r ~/.cache/uv")


@state(set_up, wsl=True)
def wsl_without_gcc(host):
    host.add_driver(wsl=True)


@state(set_up)
def with_gcc(host):
    host.apt_install("build-essential")
    host.root("apt-get clean")


@state(with_gcc, wsl=True)
def wsl(host):
    host.add_driver(wsl=True)


@state(with_gcc)
def linux(host):
    host.add_driver(wsl=False)
