"""Find the files of an environment that are missing, replaced or edited.

Each idle `up` asks, so a file is only read if its size is not its RECORD's, or if it is newer than
its package. People patch installed files on purpose, and such an edit stays for as long as its
package imports. It is then noted as seen, as is any difference that a fresh install has too.
"""

import contextlib
import os
import re
import stat
from typing import Dict, Iterable, Iterator, List, Optional, Sequence, Set

from ..base import as_user, background, distributions, files, layout, notes, shell, system
from ..base.distributions import Distribution
from ..state import ownership
from . import extra_packages
from .states import Damage

NOTE = "wslcuda/seen.json"
_IMPORT_LIMIT_S = 300
_TRY = """\
import importlib, sys
for path in sys.argv[2:]:
    compile(open(path, "rb").read(), path, "exec")
for module in sys.argv[1].split():
    importlib.import_module(module)
"""
# Nobody edits these in place, and they are nearly all of torch's bytes.
COMPILED = re.compile(r"\.(so(\.[\d.]+)?|a|dll|pyd|lib|dylib)$")
_LARGE_BYTES = 8 << 20


def observe(venv: str, specs: List[str], user: Optional[str]) -> Damage:
    return as_user.call(system.find_owner(user), find, venv, specs)


def find(venv: str, specs: Sequence[str]) -> Damage:
    """Return the damage in the packages that `specs` name, and in all that those need."""
    installed, seen = distributions.list_installed(venv), _read_seen(venv)
    suspects = {name: list(_list_suspects(package, seen)) for name, package in installed.items()}
    gone = set(notes.read_strings(f"{venv}/{NOTE}", "packages")) - set(installed)
    damage: Damage = {"broken": {}, "edited": {}}
    if not (gone or any(suspects.values())):
        return damage
    needed = _find_needed(venv, specs, installed)
    required = {
        name for each in needed & set(installed) for name in installed[each].list_requirements()
    }
    damage["broken"] = {name: [] for name in sorted(gone & required)}
    suspects = {name: paths for name, paths in suspects.items() if paths and name in needed}
    differing = set(ownership.select_unproven(venv, set().union(*suspects.values())))
    for name, paths in suspects.items():
        rows = installed[name].read_rows()
        changed = [path for path in paths if path in differing or not _stamp(f"{venv}/{path}")]
        broken = [path for path in changed if not _may_be_edit(f"{venv}/{path}", rows[path].size)]
        for kind, listed in (
            (damage["broken"], broken),
            (damage["edited"], set(changed) - set(broken)),
        ):
            kind.update({name: sorted(listed)} if listed else {})
    return damage


def try_edits(venv: str, damage: Damage) -> Damage:
    """Count each edit as damage that keeps its package from being imported. This runs its code."""
    broken, edited = dict(damage["broken"]), dict(damage["edited"])
    for name, paths in damage["edited"].items():
        code = [path for path in paths if path.endswith(".py") and "/site-packages/" in path]
        tops = {re.split(r"[/.]", path.partition("/site-packages/")[2])[0] for path in code}
        # A package that has lost a file may fail to import for that alone.
        modules = "" if name in broken else " ".join(sorted(tops))
        argv = [layout.get_python(venv), "-I", "-B", "-c", _TRY, modules]
        if code and shell.run([*argv, *code], timeout=_IMPORT_LIMIT_S, cwd=venv).status == 1:
            broken[name] = [*broken.get(name, []), *edited.pop(name)]
    return {"broken": broken, "edited": edited}


def accept(venv: str, names: Iterable[str]) -> None:
    """Note these packages' files as they are now, and which packages there are."""
    installed, seen = distributions.list_installed(venv), _read_seen(venv)
    for name in set(names) & set(installed):
        seen.update(
            {path: _stamp(f"{venv}/{path}") for path in _list_suspects(installed[name], {})}
        )
    notes.write_several(f"{venv}/{NOTE}", {"files": seen, "packages": sorted(installed)})
    ownership.add(venv, [NOTE])


def _list_suspects(package: Distribution, seen: Dict[str, object]) -> Iterator[str]:
    """Yield each file that may differ. This loop is what an idle run pays for, so it is bare."""
    site = layout.to_extended_path(f"{package.root}/{os.path.dirname(package.folder)}") + os.sep
    installed_at = _stamp(f"{package.root}/{package.folder}/INSTALLER")
    if not installed_at:
        return
    record = files.read_text(f"{package.root}/{package.folder}/RECORD") or ""
    latest, lstat, is_quick = installed_at[1], os.lstat, os.name == "posix"
    for line in record.splitlines():
        name, _, size = line.rsplit(",", 2) if line.count(",") > 1 else ("", "", "")
        if not size or name.endswith(".pyc"):
            continue
        try:
            status = lstat(site + name if is_quick else os.path.normpath(site + name))
            if str(status.st_size) == size and status.st_mtime_ns <= latest:
                continue
        except (OSError, ValueError):
            pass
        for path in package.parse_rows([line]):
            is_seen = path in seen and seen[path] == _stamp(f"{package.root}/{path}")
            if not is_seen and not path.startswith(package.folder + "/"):
                yield path


def _may_be_edit(path: str, size: Optional[int]) -> bool:
    """Tell a patch from another file in its place, by how much of the first there can be left."""
    stamp = _stamp(path)
    return bool(stamp and 2 * stamp[0] >= (size or 0)) and not COMPILED.search(path)


def _find_needed(venv: str, specs: Sequence[str], installed: Dict[str, Distribution]) -> Set[str]:
    names = {*filter(None, map(distributions.parse_name, specs))}
    names |= extra_packages.list_names(venv, specs)
    # Which extras were asked for is not known here, so all that are installed count.
    return names | distributions.find_dependencies(names, installed, with_extras=True)


def _read_seen(venv: str) -> Dict[str, object]:
    seen = notes.read(f"{venv}/{NOTE}", "files")
    return seen if isinstance(seen, dict) else {}


def _stamp(path: str) -> Optional[List[int]]:
    with contextlib.suppress(OSError, ValueError):
        status = os.lstat(layout.to_extended_path(path))
        return [status.st_size, status.st_mtime_ns]
    return None


def unshare(venv: str, paths: Iterable[str]) -> None:
    """Put a copy in place of each hard link. Compiled and large files become read-only instead.

    uv links only where the file system cannot clone. A link mode that the user has chosen stands.
    """
    listed = [] if os.environ.get("UV_LINK_MODE") else sorted(paths)
    half = len(listed) // 2
    first, second = ownership.SCRATCH
    wait = background.start(_unshare_each, venv, listed[:half], first)
    try:
        _unshare_each(venv, listed[half:], second)
    finally:
        wait()


def _unshare_each(venv: str, names: List[str], scratch: str) -> None:
    scratch = layout.to_extended_path(f"{venv}/{scratch}")
    with contextlib.suppress(FileNotFoundError):
        os.unlink(scratch)
    for name in names:
        path = layout.to_extended_path(f"{venv}/{name}")
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            continue
        if status.st_nlink < 2 or not stat.S_ISREG(status.st_mode):
            continue
        if status.st_size < _LARGE_BYTES and not COMPILED.search(path):
            _copy_over(path, status, scratch)
        elif os.name == "posix" and status.st_mode & 0o222:  # Windows could then not delete it.
            os.chmod(path, stat.S_IMODE(status.st_mode) & ~0o222)


def _copy_over(path: str, status: os.stat_result, scratch: str) -> None:
    """Rename a whole copy into place: uv and the compiling of bytecode may read it meanwhile."""
    with open(path, "rb", 0) as shared:
        content = shared.read()
    os.makedirs(os.path.dirname(scratch), exist_ok=True)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    with open(os.open(scratch, flags, stat.S_IMODE(status.st_mode)), "wb") as own:
        own.write(content)
    os.utime(scratch, ns=(status.st_atime_ns, status.st_mtime_ns))
    os.replace(scratch, path)
