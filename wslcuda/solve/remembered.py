"""Fill what the constraints leave open from the user's record, which ranks below them all."""

import itertools
import os
import posixpath
import re
from dataclasses import replace
from typing import Any

from wslcuda.catalog import cuda, torch
from wslcuda.inputs.declared import EARLIER, Declared
from wslcuda.machine.model import Machine, Remembered
from wslcuda.settings import values
from wslcuda.settings.request import REMEMBERED_BY_A_PROJECT, REMEMBERED_MIRRORS, SETTINGS, Request
from wslcuda.solve import toolkits
from wslcuda.solve.constraints import Constraints
from wslcuda.target import Problem
from wslcuda.target.base import distributions, shell, user_files
from wslcuda.target.toolchain import store

_RECORD = "the record of earlier runs"


def locate_default_venv(series: str | None, machine: Machine) -> str:
    return machine.resolve_in_home(f"~/.venvs/cuda-{series}" if series else "~/.venvs/mps")


def find_last(request: Request, machine: Machine) -> tuple[str | None, str | None]:
    """Return the last run's series and environment. An `up` for the machine skips projects'."""
    record = machine.record
    is_for_machine = request.verb == "up" and not (request.path or request.project_root)
    if not (is_for_machine and record.venv and _lies_in_project(record.venv, machine)):
        return record.cuda, record.venv
    for path, asked in reversed(record.environments.items()):
        if not _lies_in_project(path, machine):
            return asked.cuda, path
    return None, None


def find_venv(request: Request, machine: Machine) -> str | None:
    """Return the environment that the request names, or else the last one."""
    return machine.resolve_in_home(request.venv) if request.venv else find_last(request, machine)[1]


def _lies_in_project(venv: str, machine: Machine) -> bool:
    return machine.find_project(venv) == posixpath.dirname(venv) != machine.owner.home


def find_series(request: Request, constraints: Constraints, machine: Machine) -> str | None:
    """Return the series that the constraints name or an earlier run implies, if there is one."""
    named = cuda.narrow(constraints.cuda, values.find_torch_series(constraints.torch))
    if named and not cuda.is_major(named):
        return named
    if constraints.cpu or constraints.uv_project or (named and request.upgrade):
        return None
    record = machine.record
    last_series, last_venv = find_last(request, machine)
    known = [last_series]
    if is_other_projects_venv(last_venv, request, machine):
        known = [record.environments[path].cuda for path in _list_project_venvs(request, machine)]
    if request.path:  # Another project's series says nothing of this one.
        known = []
    if constraints.venv:
        path = machine.resolve_in_home(constraints.venv)
        installed = machine.get_venv_state(path).get("torch_cuda")
        recorded = record.environments.get(path, Remembered()).cuda
        if request.path and machine.get_venv_state(path)["state"] == "absent":
            recorded = None  # It was of whichever project was here before.
        known = [recorded, installed if installed in cuda.load_releases() else None, *known]
    return next((series for series in known if series and cuda.is_admitted(named, series)), None)


def add_mirrors(request: Request, machine: Machine) -> Request:
    """Fill in the mirrors of an earlier run. Root takes no server on another user's word."""
    if request.before_relay or not machine.owner.is_caller:
        return request
    given = [name for name in REMEMBERED_MIRRORS if getattr(request, name)]
    kept: dict[str, Any] = _drop_mirrors(machine, [*given, *request.forgotten])
    return replace(request, **{name: kept[name] for name in kept if not getattr(request, name)})


def update_mirrors(request: Request, machine: Machine) -> dict[str, str]:
    """Return the mirrors to keep. A stored setting needs no keeping, and may be taken out again."""
    if request.before_relay or not machine.owner.is_caller:
        return machine.record.mirrors
    typed = {name: getattr(request, name) for name in REMEMBERED_MIRRORS if name in request.typed}
    urls = {name: url for name, url in typed.items() if url and "://" in url}
    key = {"cuda_key": request.cuda_key} if "cuda_mirror" in urls and request.cuda_key else {}
    return _drop_mirrors(machine, [*urls, *request.forgotten]) | urls | key


def _drop_mirrors(machine: Machine, dropped: list[str]) -> dict[str, str]:
    """Return the record's mirrors without these. NVIDIA's takes its key with it."""
    names = {*REMEMBERED_MIRRORS} - {*dropped}
    names |= {"cuda_key"} if "cuda_mirror" in names else set()
    return {name: value for name, value in machine.record.mirrors.items() if name in names}


def add_project_settings(request: Request, machine: Machine) -> Request:
    """Fill in the files, extras and scripts that a project's last run named, and add its --with."""
    state = machine.get_venv_state(machine.resolve_in_home(request.venv or "/"))
    if not request.path or request.lock or request.bundle or "resolution" not in state:
        return request
    asked = state["resolution"].get("asked", {})
    kept: dict[str, Any] = {
        name: tuple(asked.get(name, ()))
        for name in REMEMBERED_BY_A_PROJECT
        if name not in request.forgotten and (name == "with_" or not getattr(request, name))
    }
    named = {distributions.parse_name(spec) or spec for spec in request.with_}
    earlier = tuple(
        spec
        for spec in kept.pop("with_", ())
        if (distributions.parse_name(spec) or spec) not in named
    )
    # A file may have been deleted since. Only this machine's are kept.
    for name in kept.keys() & {"requirement", "entry"}:
        folder = user_files.expand_home(request.path)
        kept[name] = tuple(
            each for each in kept[name] if os.path.exists(os.path.join(folder, each))
        )
    return replace(request, **kept, with_=(*earlier, *request.with_), earlier_with=earlier)


def list_project_settings(request: Request, declared: Declared) -> dict[str, list[str]]:
    """Return what the project's next run takes over. A URL with a login or a token is not kept."""
    is_new = "with_" in request.typed
    lines = (
        line for line in declared.lines if line.source == EARLIER or (is_new and line.is_typed)
    )
    asked = {"with_": [line.text for line in lines if shell.redact(line.text) == line.text]}
    for name in REMEMBERED_BY_A_PROJECT[1:]:
        if name not in request.from_project_file:
            asked[name] = [
                each for each in getattr(request, name) if not user_files.is_own_descriptor(each)
            ]
    return {name: items for name, items in asked.items() if items and request.path}


def was_rootless(request: Request, machine: Machine) -> bool:
    """Tell whether a request that leaves it open carries on from an `up --rootless`."""
    needs_apt = any(getattr(request, name) for name in SETTINGS if SETTINGS[name].needs_apt)
    is_settled = request.no_system or request.lock or request.extra_toolkits or needs_apt
    if request.verb != "up" or request.rootless is not None or is_settled:
        return False
    venv = find_venv(request, machine)
    if request.cuda and not request.venv:
        venv = locate_default_venv(request.cuda, machine)
    toolkit = machine.get_venv_state(venv or "").get("toolkit")
    # Where apt rejects NVIDIA's key, a run with sudo puts the toolkit into the home as well.
    if toolkit and not machine.facts["system"]["apt_rejects_sha1"]:
        return toolkit.startswith(store.get_root(machine.owner.home) + "/")
    return machine.record.rootless


def find_oldest_series(request: Request, constraints: Constraints, machine: Machine) -> str | None:
    """Return the oldest series that the solver may choose, or None if it is free to take any."""
    admitted = toolkits.list_admitted(constraints.cuda) if cuda.is_major(constraints.cuda) else []
    return find_series(request, constraints, machine) or next(iter(admitted), None)


def choose_venv(
    request: Request, constraints: Constraints, series: str | None, machine: Machine
) -> str:
    """Return the full path of the environment that a stack for `series` goes into."""
    return machine.resolve_in_home(constraints.venv or _choose_unnamed(request, series, machine))


def add_record(
    request: Request, constraints: Constraints, series: str | None, machine: Machine
) -> Constraints:
    """Add the series, its environment's path, and what was last asked of that environment."""
    path = choose_venv(request, constraints, series, machine)
    before = machine.record.environments.get(path, Remembered())
    if before.cuda != series or (
        request.path and machine.get_venv_state(path)["state"] == "absent"
    ):
        before = Remembered()
    settled = constraints.pin("cuda", series, "the solver")
    nightly, packages = constraints.nightly, constraints.packages
    # Either of --torch and --nightly is a new answer to "which torch", and replaces both.
    if constraints.torch is None and nightly is None and not constraints.limits:
        settled, nightly = settled.pin("torch", before.torch, _RECORD), before.nightly or None
    else:
        settled = settled.pin("torch", constraints.torch_version, "--torch")
    if torch.is_nightly(settled.torch or ""):
        nightly = True
    if not constraints.python and machine.get_venv_state(path)["state"] == "absent":
        settled = settled.pin("python", before.python, _RECORD)
    if not packages and before.packages:
        packages = tuple(dict.fromkeys([*before.packages, *constraints.limits]))
    return replace(settled, venv=path, nightly=nightly, packages=packages)


def is_other_projects_venv(venv: str | None, request: Request, machine: Machine) -> bool:
    """Tell whether the request names one project's files, and `venv` serves another project."""
    if not (venv and request.project_root) or machine.get_venv_state(venv)["state"] == "absent":
        return False
    return machine.find_project(venv) not in (None, request.project_root)


def check_named_venv(request: Request, constraints: Constraints, machine: Machine) -> list[str]:
    """Refuse another project's environment if a project's file names it, and else warn."""
    venv = machine.resolve_in_home(request.venv) if request.venv else None
    if not (venv and is_other_projects_venv(venv, request, machine)):
        return []
    message = f"{venv} was last used for {machine.find_project(venv)}"
    # A project that was moved or renamed takes its own environment along.
    if "venv" in request.from_project_file and not venv.startswith(f"{request.project_root}/"):
        hint = "To use it for this project too, try: "
        hint += constraints.format_command(request, venv=venv)
        raise Problem("bad-environment", message, ["./wslcuda.yml names it."], hint)
    return [f"{message}, and now gets the packages of {request.project_root}."]


def list_series_with_torch(machine: Machine, request: Request | None = None) -> list[str]:
    """List the series whose default environment has a torch, newest first.

    Such an environment outlives a lost record.
    """
    if not machine.environments:
        return []
    venvs = {
        series: locate_default_venv(series, machine) for series in reversed(cuda.load_releases())
    }
    return [
        series
        for series, venv in venvs.items()
        if machine.get_venv_state(venv).get("torch_cuda")
        and not (request and is_other_projects_venv(venv, request, machine))
    ]


def _choose_unnamed(request: Request, series: str | None, machine: Machine) -> str:
    """Take the last environment, else this project's, else the default, but never another's."""
    record, usual = machine.record, locate_default_venv(series, machine)
    last_series, last_venv = find_last(request, machine)
    last = last_venv if last_series == series else None
    if not is_other_projects_venv(last or usual, request, machine):
        return last or usual
    folder, _, name = usual.rpartition("/")
    project = re.sub(r"[^\w.-]+", "-", (request.project_root or "").rpartition("/")[2]).strip(".-")
    earlier = [
        path
        for path in _list_project_venvs(request, machine)
        if record.environments[path].cuda == series
    ]
    numbered = (f"{folder}/{project}-{number}-{name}" for number in itertools.count(2))
    paths = itertools.chain(earlier, [usual, f"{folder}/{project or 'project'}-{name}"], numbered)
    return next(path for path in paths if not is_other_projects_venv(path, request, machine))


def _list_project_venvs(request: Request, machine: Machine) -> list[str]:
    """List the environments of the request's project, the last used first."""
    paths = reversed(machine.record.environments)
    return [path for path in paths if machine.find_project(path) == request.project_root]
