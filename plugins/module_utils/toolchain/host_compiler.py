"""Give nvcc a gcc from conda-forge, with an older glibc's headers, where the distro's cannot serve.

The system's toolkits get theirs in /opt/wslcuda, and a home's toolkit gets one in that home.
"""

import glob
import os
import platform
from typing import List, Optional

from ..apt import dpkg, system_journal
from ..base import files, shell, system
from ..base.changes import Changes
from ..base.typed import TypedDict
from ..nvidia import compiler, toolkit_state
from ..nvidia.nvidia_smi import WSL_LIB
from ..state import backups, ownership
from . import micromamba, staging, store
from .staging import Staging
from .store import Package, Pins

_KEY_FILES = ("bin/gcc", "bin/g++", "bin/ld")
# After the compiler's own folders, so that glibc is the sysroot's and all else is the distro's.
# Its libraries may need symbols of its newer glibc, which they find when they run.
_SPECS = """
*cpp_unique_options:
+ %{{!nostdinc:-idirafter /usr/local/include -idirafter /usr/include/{triplet} \
-idirafter /usr/include}}

*link_libgcc:
+ -L/usr/local/lib -L/usr/lib/{triplet} -L/usr/lib64 -L/usr/lib -L{wsl} --allow-shlib-undefined

"""


class Options(TypedDict):
    """These are the options of the module `host_compiler`."""

    cuda: str
    in_home: bool
    packages: List[Package]
    pins: Pins
    conda_channel: Optional[str]


def resolve(series: str, channel: Optional[str], pins: Pins) -> List[Package]:
    """Return the packages of the compiler for that series on this host. It changes nothing."""
    return micromamba.resolve(channel, list_specs(series, system.observe()), pins)


def list_specs(series: str, host: system.SystemInfo) -> List[str]:
    private = compiler.require_private(series, host)
    sysroot = f"sysroot_{micromamba.get_subdir()}={private.sysroot}"
    return [f"gxx={private.major}", sysroot, "binutils"]


def run_task(options: Options, check: bool) -> Changes:
    """Do the work of the module `host_compiler`."""
    series, host = system.require_series(options["cuda"]), system.observe()
    root = store.get_root(system.find_caller()["home"]) if options["in_home"] else store.SYSTEM
    toolkit = f"{root}/cuda-{series}" if options["in_home"] else toolkit_state.get_home(series)
    major = compiler.choose_usable(series, host, dpkg.observe()["installed"])
    added = []
    if major:
        links = compiler.build_links(major)
    else:
        path = compiler.require_private(series, host).get_path(root)
        links = compiler.build_private_links(path)
        if not store.find_whole([store.describe(path)], path, options["pins"]):
            added.append(path)
            if not check:
                _install(path, series, options)
    if options["in_home"] and not (check or os.path.isdir(toolkit)):  # It serves triton alone.
        return {"added": added}
    present = toolkit_state.read_compiler_links(toolkit)
    for link, target in toolkit_state.list_wrong_links(toolkit, present, links).items():
        added.append(f"{link} -> {target}")
        if not check and options["in_home"]:
            _link_in_home(toolkit, link[len(toolkit) + 1 :], target)
        elif not check:
            system_journal.open_backups().link(link, target)
    return {"added": added}


def _link_in_home(toolkit: str, name: str, target: str) -> None:
    link = f"{toolkit}/{name}"
    if ownership.select_unproven(toolkit, [name]):
        backups.Backups(f"{toolkit}/{ownership.SAVED}", None).move(link)
    files.link(link, target)
    ownership.add(toolkit, [name])


def _install(path: str, series: str, options: Options) -> None:
    channel = options["conda_channel"]
    packages = options["packages"] or resolve(series, channel, options["pins"])

    def fill(staged: Staging) -> None:
        micromamba.unpack(channel, packages, staged, staged.tree)
        _add_distro_folders(staged.tree)
        if system.parse_version(system.observe()["glibc"] or "") < (2, 34):
            link_with_older_library(staged.tree, _find_hosts_library())

    staging.install(path, fill, micromamba.SOURCE, packages, _KEY_FILES)


def _add_distro_folders(tree: str) -> None:
    """Let the compiler find the distro's other headers and libraries, Python's among them."""
    added = _SPECS.format(triplet=platform.machine() + "-linux-gnu", wsl=WSL_LIB)
    for folder in glob.glob(glob.escape(tree) + "/lib/gcc/*/*/libgcc.a"):
        path = os.path.dirname(folder) + "/specs"
        specs = files.read_text(path) or shell.run([tree + "/bin/gcc", "-dumpspecs"]).out
        files.write(path, files.encode(specs.rstrip("\n") + "\n" + added))


def _find_hosts_library() -> Optional[str]:
    folders = (f"/usr/lib/{platform.machine()}-linux-gnu", "/usr/lib64")
    return next(filter(os.path.exists, (each + "/libstdc++.so.6" for each in folders)), None)


def link_with_older_library(tree: str, library: Optional[str]) -> None:
    """Have gcc 11 link with the host's libstdc++, and copy in only what that lacks.

    An rpath to the compiler's own is not enough: torch has loaded the host's by then.
    """
    pattern = f"{glob.escape(tree)}/lib/gcc/*/{compiler.CXX20_GCC}.*/libstdc++.so"
    for path in glob.glob(pattern) if library else ():
        os.unlink(path)
        files.write(path, files.encode(f'INPUT("{library}" -l:libstdc++.a)\n'))
