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

from tests.lab import cache, debian_archive, images, overlay, redist
from tests.lab.controller import Controller
from tests.lab.host import Host

_ONLY = "only"
_NOT_SOURCE = shutil.ignore_patterns(".git", ".venv", "__pycache__", ".*_cache")


class Image:
    """Bare Debian 12, where all states begin. `packages` are real ones that take long to install.

    The product has no part in an image, so it is kept from one test run to the next.
    """

    def __init__(self, *packages):
        self._packages = packages

    def list_layers(self):
        if not self._packages:
            return [images.debian(12)]
        name = "layer-" + "-".join(self._packages)
        return [cache.cached(name, self._install, images.__file__) / "root", images.debian(12)]

    def collect_traits(self):
        return {}

    def _install(self, folder):
        with Host.start_from([images.debian(12)], False, {}) as host:
            host.apt_install(" ".join(self._packages))
            host.root("apt-get clean")
            host.stop(save_as=folder / "root")


class State:
    """`parents` has the earlier state of each host that `change` is given, by name."""

    def __init__(self, change, parents, traits):
        self._change, self._parents, self._traits = change, parents, traits
        self._name = f"{change.__module__}.{change.__name__}"

    def start(self, part=_ONLY, name=None):
        """Return a new host in this state. `part` names one of several hosts."""
        return _start(self.list_layers(part), self.collect_traits(part), name)

    @property
    def result(self):
        """What the function returned, as JSON keeps it."""
        return json.loads((self._build() / "result.json").read_text())

    def list_layers(self, part=_ONLY):
        return [self._build() / part, *self._parents[part].list_layers()]

    def collect_traits(self, part=_ONLY):
        return self._parents[part].collect_traits() | self._traits

    def _build(self):
        folder = overlay.find_run_folder() / self._name
        folder.mkdir(exist_ok=True)
        result, failure = folder / "result.json", folder / "failure"
        with cache.locked(folder / "lock"):
            if failure.exists():
                raise RuntimeError(f"The state {self._name} has failed:\n{failure.read_text()}")
            if not result.exists():
                try:
                    result.write_text(json.dumps(self._run_change(folder)))
                except Exception:
                    failure.write_text(traceback.format_exc())
                    raise
        return folder

    def _run_change(self, folder):
        with contextlib.ExitStack() as stack:
            hosts = {
                part: stack.enter_context(_start(parent.list_layers(), self.collect_traits(part)))
                for part, parent in self._parents.items()
            }
            result = self._change(hosts.get(_ONLY, hosts))
            for part, host in hosts.items():
                host.stop(save_as=folder / part)
        return result


def state(parent, **traits):
    """Make a state of a function that takes a host in the state `parent`.

    Later states inherit the traits: `wsl`; `kind`, a subclass of Host; and `cuda`, a function that
    returns the folder of another NVIDIA repository.
    """
    return lambda change: State(change, {_ONLY: parent}, traits)


def state_of_several(parents):
    """Make a state of a function that takes several hosts by name, each in its parent state."""
    return lambda change: State(change, parents, {})


def _start(layers, traits, name=None):
    mounts = {"/src": _copy_source(), "/lab/debian": debian_archive.folder()}
    if "cuda" in traits:
        mounts["/lab/cuda"] = traits["cuda"]()
    return traits.get("kind", Host).start_from(layers, traits.get("wsl", False), mounts, name)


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


@state(Image())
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


@state(wsl_without_gcc, cuda=redist.folder)
def without_sudo(host):
    """The user has no compiler and no Python headers, and a call of sudo leaves a trace."""
    host.forbid_sudo()


@state(wsl, kind=Controller)
def wsl_controller(host):
    host.prepare()


@state(linux, kind=Controller)
def linux_controller(host):
    host.prepare()
