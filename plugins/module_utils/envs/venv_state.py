"""Read what an environment holds without running it, and compare that with what is wanted."""

import contextlib
import glob
import os
import re
import shlex
from typing import Dict, List, NamedTuple, Optional, Tuple

from ..addons import addon_notes
from ..base import as_user, distributions, files, image_hook, layout, system
from ..base.problem import Problem
from ..base.system import parse_version
from ..installers import pythons, wheel_names
from ..nvidia import compiler, cudnn_links
from ..toolchain import store
from . import extra_packages, layer, leftovers, neighbours, resolution_note, venv_backup, venv_files
from . import image as images
from .states import Damage, VenvState
from .venv_options import Contents, Target

MATCHED_SET = images.MATCHED_SET


class Drift(NamedTuple):
    create: bool
    packages: Dict[str, Tuple[Optional[str], Optional[str]]]  # name: (old, new)
    extras: List[str]
    additions: List[str]
    files: List[str]
    links: List[str]
    is_cut_short: bool
    addons: Dict[str, str]  # Why each has to be made again.
    damage: Damage
    unasked: List[str]
    changes_layer: bool

    @property
    def needs_uv(self) -> bool:
        missing = self.packages or self.extras or self.additions or self.addons or self.unasked
        is_unsound = self.is_cut_short or self.damage["broken"] or self.changes_layer
        return bool(self.create or missing or is_unsound)


def observe(path: str) -> VenvState:
    existing = files.find_nearest_existing(path)
    state: VenvState = {
        "path": path,
        "state": _classify(path),
        "uid": os.stat(existing).st_uid,
        "writable": os.path.isdir(existing) and os.access(existing, os.W_OK | os.X_OK),
        "is_noexec": system.IS_LINUX and bool(os.statvfs(existing).f_flag & os.ST_NOEXEC),
    }
    if state["state"] != "venv":
        return {**state, "is_conda": os.path.isdir(path + "/conda-meta")}
    python = _read_python_version(path) or ""
    site = f"{path}/{layout.get_site_packages(path, python)}"
    constraints = files.read_text(f"{path}/{venv_files.CONSTRAINTS}") or ""
    _, variables = read_activation(path, python) or ([], {})
    layered = layer.observe(path)
    if layered:
        state["layer"] = layered
    if venv_files.CONDA_PREFIX in variables:
        state["conda_prefix"] = variables[venv_files.CONDA_PREFIX]
    version_py = (
        files.read_text((image_hook.find_site(path, "torch") or site) + "/torch/version.py") or ""
    )
    note = resolution_note.read(path)
    if note:
        state["resolution"] = note
    addons = addon_notes.observe(path)
    if addons:
        state["addons"] = addons
    return {
        **state,
        "python": python,
        "toolkit": variables.get("CUDA_HOME"),
        "has_headers": pythons.has_headers(layout.get_python(path), python),
        "moved_from": _find_original_path(path),
        "packages": _read_packages(path, site, layered["names"] if layered else []),
        "additions": extra_packages.observe(path),
        "is_cut_short": venv_backup.read_interrupted_run(path) is not None,
        "torch_cuda": wheel_names.parse_cuda_series(version_py),
        "pins": dict(re.findall(r"(?m)^(\w+)==(\S+)$", constraints)),
        "digests": {
            name: _hash_text(files.read_text(f"{path}/{name}"), path)
            for name in venv_files.list_owned_paths(path, python)
        },
        "unhooked": sorted(render_shared_files(path)),
        "missing_links": sorted(
            [*cudnn_links.find_missing(path), *neighbours.find_missing_links(path)]
        ),
        "compiler_links": {
            name: files.read_link(f"{path}/{venv_files.COMPILERS}/{name}")
            for name in compiler.build_links(0)
        },
    }


def list_versions(path: str, user: Optional[str]) -> Dict[str, str]:
    return as_user.call(system.find_owner(user), observe, path).get("packages", {})


def read_activation(path: str, python: str) -> Optional[Tuple[List[str], Dict[str, str]]]:
    """Return the folders for PATH and the variables that our start-up module sets there."""
    site = layout.get_site_packages(path, python)
    startup = files.read_text(f"{path}/{site}/{venv_files.STARTUP_MODULE}.py")
    return venv_files.parse_activation(startup) if startup else None


def select_matched_set(versions: Dict[str, str]) -> Dict[str, str]:
    return {name: versions[name] for name in MATCHED_SET if name in versions}


def render_shared_files(path: str) -> Dict[str, str]:
    """Return the new text of each file that we only add to, where it lacks our part."""
    edits = {layout.get_pip_conf(path): venv_files.guard_pip_conf}
    if not layout.is_windows(path):
        edits[venv_files.ACTIVATE] = venv_files.hook_activate
    old = {name: files.read_text(f"{path}/{name}") or "" for name in edits}
    new = {name: edit(old[name], path) for name, edit in edits.items()}
    return {name: text for name, text in new.items() if text != old[name]}


def require_usable(state: VenvState, python: Optional[str]) -> None:
    """Refuse an environment that cannot serve, since an existing one is never recreated."""
    path = state["path"]
    require_plain_path(path)
    reasons = {
        "other": f"{path} exists and is not a virtual environment",
        "broken": f"the Python of {path} is gone",
    }
    hint = "Name another folder with --venv."
    if state["state"] != "other":  # Which may be /usr.
        hint = "Name another folder with --venv, or move this one away."
    if state.get("is_conda"):
        hint = "Name it with --conda instead."
    if state["state"] in reasons:
        raise Problem("bad-environment", reasons[state["state"]], hint=hint)
    if not state["writable"]:
        raise Problem("bad-environment", f"{path} cannot be written by its owner", hint=hint)
    if state.get("is_noexec"):
        message = f"{path} is on a file system that is mounted noexec, where torch cannot load"
        raise Problem("bad-environment", message, hint="Name a folder elsewhere with --venv.")
    if state.get("moved_from"):
        message = f"{path} was moved or copied from {state['moved_from']}"
        evidence = ["Its pip, its other scripts and its activate still lead there."]
        hint = "Move it back, or name a new folder with --venv."
        raise Problem("bad-environment", message, evidence, hint)
    if python and state.get("python", python) != python:
        message = f"{path} has Python {state['python']}, not {python}"
        raise Problem("other-python", message, ["An environment is never recreated."], hint)


def require_plain_path(path: str) -> None:
    if re.search(r"[:\x00-\x1f]", path[2:] if layout.is_windows(path) else path):
        message = f"{path!r} cannot go on PATH: it has a colon or control character"
    elif re.search("[\udc80-\udcff]", path):
        message = f"{path!a} is not UTF-8, which uv and pip need"
    else:
        return
    raise Problem("bad-setting", message, hint="Rename it, or name another folder with --venv.")


def find_drift(present: VenvState, wanted: Target) -> Drift:
    image, exists = wanted.get("layered_on"), present["state"] == "venv"
    state = layer.predict(present, image)
    installed = state.get("packages", {})
    versions = {name: (installed.get(name), wanted["packages"].get(name)) for name in MATCHED_SET}
    if image:  # A companion that is not wanted is simply not taken from there.
        there = present.get("packages", {})
        versions = {name: pair for name, pair in versions.items() if pair[1] or name in there}
    if wanted.get("wheels"):
        extras = [
            f"{name} {version}" for name, version in find_missing_wheels(state, wanted).items()
        ]
    else:
        extras = [extra for extra in wanted["extras"] if not _is_met(extra, installed)]
    additions = extra_packages.list_missing(state, wanted)
    return Drift(
        create=not exists,
        packages={name: (old, new) for name, (old, new) in versions.items() if old != new},
        extras=extras,
        additions=additions or resolution_note.list_unmet_pins(state, wanted),
        is_cut_short=state.get("is_cut_short", False),
        files=_list_outdated_files(state, wanted) if exists else [],
        links=state.get("missing_links", []),
        addons=_find_stale_addons(state, wanted),
        damage=state.get("damage") or Damage(broken={}, edited={}),
        unasked=[
            name for name in wanted.get("resolution", {}).get("prune", []) if name in installed
        ],
        changes_layer=not layer.is_current(present, image),
    )


def _find_stale_addons(state: VenvState, wanted: Target) -> Dict[str, str]:
    addons, torch = wanted.get("addons", {}), wanted["packages"].get("torch", "")
    build = addons.get("build", "auto")
    specs = list_specs(wanted)
    asked = {*map(distributions.parse_name, specs), *map(addon_notes.hash_spec, specs)}
    reasons: Dict[str, Optional[str]] = {
        name: "it is a prebuilt wheel"
        for name in addons.get("sources", {})
        if build == "always" and name in state.get("packages", {})
    }
    for name, addon in state.get("addons", {}).items():
        reasons[name] = addon_notes.find_staleness(
            addon, torch, wanted["cuda"], wanted["arch_list"]
        )
        if build == "always" and {name, addon["spec_hash"]} & asked:
            reasons[name] = reasons[name] or "--build is always"
    for name in state["damage"]["broken"] if "damage" in state else ():
        if name in state.get("addons", {}):
            reasons[name] = reasons[name] or "it is damaged"
    return {name: reason for name, reason in reasons.items() if reason}


def list_specs(wanted: Contents) -> List[str]:
    """List all that is asked for, in whichever way."""
    named = [*wanted["packages"], *wanted["extras"], *wanted["files"], *wanted.get("wheels", {})]
    return [*named, *wanted["additions"]]


def find_missing_wheels(state: VenvState, wanted: Contents) -> Dict[str, str]:
    """Return the version of each locked wheel that is not installed, the matched set aside."""
    return {
        name: wheel["version"]
        for name, wheel in sorted(wanted["wheels"].items())
        if name not in MATCHED_SET
        and not resolution_note.meets(state.get("packages", {}).get(name, ""), wheel["version"])
    }


def parse_extra(requirement: str) -> Tuple[str, Optional[str]]:
    match = re.fullmatch(r"([A-Za-z0-9][\w.-]*)(?:<(\d[\d.]*))?", requirement)
    if match is None:
        raise Problem("bad-setting", f"{requirement!r} is neither NAME nor NAME<VERSION")
    return distributions.normalize_name(match.group(1)), match.group(2)


def _is_met(requirement: str, installed: Dict[str, str]) -> bool:
    name, cap = parse_extra(requirement)
    return name in installed and (
        cap is None or parse_version(installed[name]) < parse_version(cap)
    )


def _list_outdated_files(state: VenvState, wanted: Target) -> List[str]:
    texts = venv_files.render_owned_files(wanted, state["python"])
    outdated = [
        name
        for name in texts
        if state["digests"].get(name) != _hash_text(texts[name], state["path"])
    ]
    present = {name: target for name, target in state["compiler_links"].items() if target}
    if present != wanted["toolchain"]["compilers"]:
        outdated.append(venv_files.COMPILERS)
    if resolution_note.render(state, wanted):
        outdated.append(resolution_note.PATH)
    return [*outdated, *state["unhooked"]]


def _find_original_path(path: str) -> Optional[str]:
    """Return where the environment was made, if that is not where it is."""
    script = "Scripts/activate.bat" if layout.is_windows(path) else venv_files.ACTIVATE
    text = files.read_text(f"{path}/{script}") or ""
    if layout.is_windows(path):
        origins = [
            layout.to_slashes(origin) for origin in re.findall(r'VIRTUAL_ENV=(\w:[^"%\r\n]*)', text)
        ]
    else:
        origins = []
        for value in re.findall(r"(?m)^\s*(?:export )?VIRTUAL_ENV=(['\"]?/.*)", text):
            with contextlib.suppress(ValueError):
                origins += [" ".join(shlex.split(value))]
    # Not by name: a link or a bind mount may lead to the same folder.
    is_same = any(os.path.exists(origin) and os.path.samefile(origin, path) for origin in origins)
    return origins[0] if origins and not is_same else None


def _read_python_version(path: str) -> Optional[str]:
    sites = glob.glob(f"{glob.escape(path)}/{layout.get_site_packages(path, '3*')}")
    if sites and layout.is_windows(path):
        match = re.search(
            r"(?m)^version\w* *= *(3\.\d+)", files.read_text(path + "/pyvenv.cfg") or ""
        )
        return match.group(1) if match else None
    return os.path.basename(os.path.dirname(sites[0]))[len("python") :] if sites else None


def _classify(path: str) -> str:
    has_config = os.path.isfile(path + "/pyvenv.cfg")
    if has_config and _read_python_version(path) and os.path.exists(layout.get_python(path)):
        return "venv"
    try:
        is_free = not os.listdir(path) or leftovers.is_noted(path)
        return "absent" if is_free else "broken" if has_config else "other"
    except FileNotFoundError:
        return "other" if os.path.islink(path) else "absent"
    except OSError:
        return "other" if os.path.lexists(path) else "absent"


def _read_packages(path: str, site: str, layered: List[str]) -> Dict[str, str]:
    return {
        name: package.version
        for name, package in distributions.list_installed(path).items()
        # Metadata that outlived its files is not an install.
        if name not in MATCHED_SET
        or os.path.exists(f"{site}/{name}/__init__.py")
        or package.is_from_url()
        or name in layered
    }


def _hash_text(text: Optional[str], venv: str) -> Optional[str]:
    """Hash a file's text without the environment's path and the home's: a snapshot changes both."""
    if text is None:
        return None
    plain = text.replace(venv, "\0")
    plain = re.sub(r"/[^\s'\"=:]*(?=" + re.escape(store.get_root("")) + ")", "~", plain)
    return files.hash_bytes(files.encode(plain))
