"""Install an environment's add-ons, each from a prebuilt wheel, the store, or a build.

They come before the other packages, so that no installer ever builds one in isolation.
"""

import os
import re
import tempfile
from typing import Dict, List, NamedTuple, Optional

from ..addons import (
    addon_notes,
    build_reads,
    builder,
    download,
    folders,
    inspection,
    known,
    labels,
    prebuilt,
    source_tree,
    stand_in_compilers,
    wheel_store,
)
from ..addons.addon_options import Note, Reads
from ..addons.source_tree import Tree
from ..base import distributions, files, layout, path_lock, shell, system
from ..base.problem import Problem
from ..installers import git_dates
from ..installers.installer_choice import Installer
from ..installers.installer_options import Sources
from ..installers.pip import Pip
from . import activation, extra_packages, resolution_note, venv_files
from .bound_packages import narrow
from .states import VenvState
from .venv_options import Target


class Wanted(NamedTuple):
    spec: str
    sources: Sources
    name: Optional[str] = None  # Only for one from an index.
    version: Optional[str] = None


class _Made(NamedTuple):
    wheel: Optional[str]  # None for an editable one, which its build has installed.
    source: str
    host: Optional[str] = None
    variables: Optional[Dict[str, str]] = None
    reads: Optional[Reads] = None


class AddonInstall:
    """This serves one install into one environment. `before` is how that install found it."""

    def __init__(
        self,
        installer: Installer,
        wanted: Target,
        before: VenvState,
        home: str,
        pypi_mirror: Optional[str],
    ) -> None:
        self._installer, self._wanted, self._before, self._home = installer, wanted, before, home
        self._pip = Pip(wanted["path"], pypi_mirror)
        self._mode = wanted.get("addons", {}).get("build", "auto")
        self.log = ""

    def install_all(self, stale: Dict[str, str]) -> Dict[str, str]:
        """Return, by each add-on's spec, the requirement that brings in its dependencies."""
        torch = inspection.find_torch(self._wanted["path"]) if system.IS_LINUX else None
        if not (torch and torch.cuda):
            return {}
        self._torch = torch
        noted = addon_notes.read_all(self._wanted["path"])
        names = {note["spec"]: name for name, note in noted.items() if name not in stale}
        for one in self._list_wanted(stale):
            if shell.redact(one.spec) not in names:
                names.update(self._install(one))
        for name, note in addon_notes.read_all(self._wanted["path"]).items():
            if name in stale and name not in names.values():
                sources: Sources = {"indexes": note["indexes"], "find_links": note["find_links"]}
                sources["without_pypi"] = note["without_pypi"]
                names.update(self._install(_parse_spec(note["spec"], sources), name))
        return self._name_requirements(names, stale)

    def _list_wanted(self, stale: Dict[str, str]) -> List[Wanted]:
        wanted, resolution = self._wanted, self._wanted.get("resolution", {})
        installed, addons = self._before.get("packages", {}), wanted.get("addons", {})
        hashed = {distributions.parse_name(s): s for s in wanted["additions"] if " --hash" in s}
        hashed.update(resolution.get("hashed", {}).items())
        origins = resolution.get("origins", {})
        for name, wheel in wanted.get("wheels", {}).items():
            hashed[name] = " --hash=sha256:".join([f"{name}=={wheel['version']}", *wheel["sha256"]])
        listed = [
            Wanted(
                hashed.get(name, f"{name}=={version}"),
                narrow(resolution, origins.get(name)),
                name,
                version,
            )
            for name, version in addons.get("sources", {}).items()
            if name in stale or not resolution_note.meets(installed.get(name, ""), version)
        ]
        settled = {*resolution.get("pins", {}), *addons.get("sources", {}), *wanted["files"]}
        for spec in extra_packages.list_unmet_specs(self._before, wanted["additions"]):
            one = _parse_spec(
                spec, narrow(resolution, origins.get(distributions.parse_name(spec) or ""))
            )
            is_wheel = re.search(r"\.whl(?![\w.])", spec)
            is_unresolved = one.name and one.name not in settled and one.name not in installed
            if not is_wheel and (one.name is None or (is_unresolved and one.name in known.ADDONS)):
                listed.append(one)
        return listed

    def _install(self, one: Wanted, stale_name: Optional[str] = None) -> Dict[str, str]:
        """Install it if it is an add-on, and then return its name by its spec."""
        root = wheel_store.get_root(self._home)
        os.makedirs(root, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".build-", dir=root) as work:
            made = self._take_prebuilt(one, work) or self._take_source(one, work, stale_name)
        if made is None:
            return {}
        name = self._install_wheel(made.wheel) if made.wheel else self._find_editable(one.spec)
        package = distributions.list_installed(self._wanted["path"])[name]
        version = labels.strip_label(package.version)
        spec = f"{name}=={version}" if one.name else shell.redact(one.spec)
        note: Note = {
            "spec": spec,
            "indexes": one.sources.get("indexes", []),
            "find_links": one.sources.get("find_links", []),
            "without_pypi": bool(one.sources.get("without_pypi")),
            "host": made.host,
            "file": os.path.basename(made.wheel or ""),
            "source": made.source,
            "torch": self._torch.version,
            "cuda": str(self._torch.cuda),
            "arch_list": self._wanted["arch_list"],
            "variables": made.variables or {},
            "reads": made.reads,
        }
        addon_notes.write(package, note, None if one.name else _describe_origin(spec, made.source))
        return {spec: name}

    def _take_prebuilt(self, one: Wanted, work: str) -> Optional[_Made]:
        wheel = self._wanted.get("addons", {}).get("prebuilt", {}).get(one.name or "")
        may_look = self._mode != "always" and " --hash" not in one.spec
        if one.name and one.version and may_look:
            here = prebuilt.describe_platform(self._torch, self._read_python())
            wheel = prebuilt.find_in_project(one.name, one.version, one.sources, here) or wheel
        if wheel is None:
            return None
        try:
            path = prebuilt.fetch(wheel, self._home)
            misfit = prebuilt.find_misfit(path, self._torch, self._wanted["arch_list"], work)
        except Problem as problem:
            if problem.code != "mirror-unreachable":
                raise
            misfit = " ".join([problem.message + ".", *problem.evidence])
        if misfit is None:
            return _Made(path, str(files.hash_file(path)), wheel["host"])
        said = f"The prebuilt {one.name} {wheel['version']} cannot be used: {misfit}"
        if (
            self._mode == "never"
            or self._wanted.get("wheels")
            or not known.get(one.name, one.version).is_on_pypi
        ):
            raise Problem("no-prebuilt-wheel", f"no wheel of {one.name} fits", [said])
        self.log += said + "\n"
        return None

    def _take_source(self, one: Wanted, work: str, stale_name: Optional[str]) -> Optional[_Made]:
        """Return the stored or built wheel, or None for a package that is no add-on."""
        if one.name and one.version and self._mode != "always":
            pin = f"{one.name}=={one.version}"
            inputs = self._describe(one, pin, one.name)
            stored = wheel_store.find(wheel_store.get_folder(self._home, inputs), None)
            if stored:
                return _Made(stored, pin, None, inputs["variables"])
        folder = folders.parse_path(one.spec)
        if not (folder and os.path.isdir(folder)):
            folder = self._download(one, work, stale_name)
        tree = source_tree.read(folder, one.spec if "://" in one.spec else "") if folder else None
        if tree is None or not (tree.is_addon or stale_name):
            return None
        if one.spec.startswith("-e file:"):
            return self._build_in_place(tree, work)
        return self._build(one, tree._replace(name=one.name or tree.name or stale_name), work)

    def _download(self, one: Wanted, work: str, stale_name: Optional[str]) -> Optional[str]:
        is_planned = one.name in self._wanted.get("addons", {}).get("sources", {})
        sources: Sources = {**one.sources}
        if one.name and (is_planned or stale_name or self._mode == "always"):
            sources["no_binary"] = [one.name]
        try:
            spec = git_dates.hold(one.spec, self._wanted.get("resolution", {}).get("as_of"))
            return download.fetch(self._pip, re.sub("^-e ", "", spec), sources, work)
        except Problem as problem:
            if stale_name:
                problem.hint = (
                    f"To go on without it, run: {self._pip.root}/bin/pip uninstall {stale_name}"
                )
            # Of any other, the installer says what is wrong, if it fails too.
            if (
                stale_name
                or problem.code == "interrupted"
                or (is_planned and one.name in known.ADDONS)
            ):
                raise
            return None

    def _build(self, one: Wanted, tree: Tree, work: str) -> _Made:
        local = tree.folder if folders.parse_path(one.spec) == tree.folder else None
        commit = download.find_commit(tree.folder) if "git+" in one.spec else None
        pin = f"{one.name}=={one.version}" if one.name and one.version else None
        before = {} if pin or commit else folders.hash_each(tree.folder, is_editable=False)
        inputs = self._describe(one, pin or commit or folders.combine(before), tree.name)
        folder = wheel_store.get_folder(self._home, inputs)
        with path_lock.hold(folder + ".lock"):  # Another environment may be building it.
            wheel = None if self._mode == "always" else wheel_store.find(folder, local)
            if wheel is None:
                setting, watch = self._prepare(tree), build_reads.Watch(tree.folder, work)
                built = wheel_store.obtain_shared(
                    os.path.basename(folder),
                    work,
                    lambda: str(builder.build(setting, tree, inputs["variables"], work, watch)),
                )
                if local:
                    source = folders.hash_as_built(local, False, before, watch.list_written())
                    inputs = self._describe(one, source, tree.name)
                reads = self._finish(watch, before)
                folder = wheel_store.get_folder(self._home, inputs)
                wheel = wheel_store.add(folder, built, inputs, reads)
        reads_of_wheel = wheel_store.find_reads(wheel)
        return _Made(wheel, inputs["source"], None, inputs["variables"], reads_of_wheel)

    def _build_in_place(self, tree: Tree, work: str) -> _Made:
        switches = builder.choose_switches(tree.name, self._wanted["arch_list"])
        setting, watch = self._prepare(tree), build_reads.Watch(tree.folder, work)
        before = folders.hash_each(tree.folder, is_editable=True)
        builder.build(setting, tree, switches, work, watch, is_editable=True)
        source = folders.hash_as_built(tree.folder, True, before, watch.list_written())
        return _Made(None, source, None, switches, self._finish(watch, before))

    def _finish(self, watch: build_reads.Watch, before: Dict[str, str]) -> Reads:
        # A header that each build generates anew has its earlier build's digest.
        earlier = (note["reads"] for note in addon_notes.read_all(self._wanted["path"]).values())
        digests = {
            name: digest for reads in earlier if reads for name, digest in reads["files"].items()
        }
        left_out = filter(None, [self._wanted["path"], self._wanted["toolchain"]["cuda_home"]])
        return watch.finish({**digests, **before}, builder.COMPILER_FLAGS, list(left_out))

    def _prepare(self, tree: Tree) -> builder.Setting:
        """Return what a build needs, or refuse it."""
        name, wanted = tree.name or os.path.basename(tree.folder), self._wanted
        if self._mode == "never":
            raise Problem("no-prebuilt-wheel", f"{name} has to be built, and --build is never")
        builder.require_able(name, tree.needs_nvcc and not wanted["toolchain"]["cuda_home"])
        self.log += f"Building {name}.\n"
        # Only a folder of the user's is built again with a few files changed.
        is_kept = self._mode != "always" and not tree.folder.startswith(
            wheel_store.get_root(self._home)
        )
        return builder.Setting(
            self._pip,
            activation.build_compiler_variables(wanted),
            wanted.get("resolution", {}).get("pins", {}),
            venv_files.list_caps(wanted),
            system.get_cache(self._home) + "/logs",
            self._list_config_settings(name),
            self._torch.version,
            stand_in_compilers.get_objects_folder(self._home) if is_kept else None,
        )

    def _describe(self, one: Wanted, source: str, name: Optional[str]) -> wheel_store.Inputs:
        here = prebuilt.describe_platform(self._torch, self._read_python())
        version_py = files.read_bytes(self._torch.site + "/torch/version.py") or b""
        # Another index or hash may give the same name other code, and a commit has many folders.
        places = [*one.sources.get("indexes", []), *one.sources.get("find_links", [])]
        details = re.findall(r"sha256:\w+|subdirectory=[^&\s]+", one.spec)
        return {
            "source": source,
            "origin": [*(places if one.name else []), *details, *self._list_config_settings(name)],
            "torch": here["torch"],
            "cuda": here["cuda"],
            "python": here["python"],
            "arch_list": self._wanted["arch_list"],
            "torch_build": files.hash_bytes(version_py),
            "is_cxx11": here["is_cxx11"],
            "nvcc": str(self._wanted["toolchain"]["cuda_home"] and self._wanted["cuda"]),
            "system": f"{here['arch']} glibc {here['glibc']}",
            "variables": builder.choose_switches(name, self._wanted["arch_list"]),
        }

    def _list_config_settings(self, name: Optional[str]) -> List[str]:
        return self._wanted.get("resolution", {}).get("config_settings", {}).get(name or "", [])

    def _read_python(self) -> str:
        return self._before["python"]

    def _install_wheel(self, path: str) -> str:
        wheel = labels.parse(os.path.basename(path))
        assert wheel is not None
        if wheel.project in distributions.list_installed(self._wanted["path"]):
            self.log += self._installer.uninstall([wheel.project])
        self.log += self._installer.install_wheel(path, f"{wheel.project}=={wheel.version}")
        return wheel.project

    def _find_editable(self, spec: str) -> str:
        path = str(folders.parse_path(spec))
        for name, package in distributions.list_installed(self._wanted["path"]).items():
            folder = inspection.find_editable_folder(package)
            if folder and os.path.realpath(folder) == os.path.realpath(path):
                return name
        raise Problem("install-failed", f"pip has left no record of {path}", hint="Upgrade pip.")

    def _name_requirements(self, names: Dict[str, str], stale: Dict[str, str]) -> Dict[str, str]:
        installed, named = distributions.list_installed(self._wanted["path"]), {}
        for spec in self._wanted["additions"]:
            name = names.get(shell.redact(spec))
            if name and "://" in spec:
                extras = "".join(re.findall(r"\[[\w,. -]*\]", spec)[:1])
                named[spec] = f"{name}{extras}=={installed[name].version}"
        for spec, name in names.items():
            is_asked = spec in map(shell.redact, self._wanted["additions"])
            if name in stale and not is_asked:  # It may need other packages now.
                named[spec] = f"{name}=={installed[name].version}"
        return named


def _parse_spec(spec: str, sources: Sources) -> Wanted:
    if "://" in spec:
        return Wanted(spec, sources)
    version = re.match(r"[\w.-]+(?:\[.*\])? *== *([\w.+!]+)(?: |;|$)", spec)
    name = distributions.parse_name(spec)
    return Wanted(spec, sources, name, version.group(1) if version else None)


def _describe_origin(spec: str, source: str) -> object:
    """Return the direct_url.json that pip would have written."""
    path = folders.parse_path(spec)
    if path:
        return {
            "url": layout.to_url(path),
            "dir_info" if os.path.isdir(path) else "archive_info": {},
        }
    url = re.findall(r"[a-z+]+://[^\s#;]+", spec)[0]
    if url.startswith("git+"):
        repository = re.sub(r"@[^:]*$", "", url[len("git+") :])
        return {"url": repository, "vcs_info": {"vcs": "git", "commit_id": source}}
    return {"url": url, "archive_info": {}}
