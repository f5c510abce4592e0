"""Ask and drive the user's conda, mamba or micromamba, as the environment's owner."""

import contextlib
import fnmatch
import glob
import json
import os
import re
import shutil
import sys
from typing import Dict, List, Optional, Sequence, cast

from ..base import distributions, failure_hints, files, layout, notes, shell, streaming, system
from ..base.changes import Changes
from ..base.problem import Problem, require_approved
from ..base.system import Account
from ..base.typed import TypedDict
from ..installers import index_config
from ..installers.installer_options import Sources
from ..installers.pip import Pip
from ..net import network
from ..nvidia import cudnn_links
from ..state import created_folders
from . import extra_packages
from .states import CondaPackage, CondaState

_PROGRAMS = ("conda", "mamba", "micromamba")
# Over SSH and under sudo, the user's shell has not put it on PATH.
_USUAL_FOLDERS = (
    "~/miniforge3/bin",
    "~/miniconda3/bin",
    "~/anaconda3/bin",
    "~/mambaforge/bin",
    "~/.local/bin",
    "~/bin",
    "/opt/conda/bin",
)
_USUAL_ON_WINDOWS = tuple(
    f"{parent}/{name}/Scripts"
    for parent in ("~", "~/AppData/Local", "C:/ProgramData")
    for name in ("miniforge3", "miniconda3", "anaconda3")
)
_UNSOLVABLE_REASON = re.compile(
    "nothing provides|does not exist|missing on the system|but none of the providers|conflicts with"
)
_SOLVE_S = 1800
_PINNED = "conda-meta/pinned"
_GUARDED = ("pytorch", "torchvision", "torchaudio")
_SPEC = r"[a-z0-9_][\w.-]*([=<>][\w.*<>=,!+|]+)?"


class Options(TypedDict):
    """These are the options of the module `conda`."""

    prefix: str
    specs: List[str]
    cuda: Optional[str]
    approved: Optional[List[str]]
    additions: List[str]
    sources: Sources
    pypi_mirror: Optional[str]


class Transaction(TypedDict):
    program: str
    prefix: str
    specs: List[str]
    cuda: Optional[str]  # What conda is to take the driver for.


class Simulation(TypedDict, total=False):
    """A simulation has either a `failure`, or all the other keys."""

    link: Dict[str, CondaPackage]
    unlink: List[str]
    download_bytes: int
    failure: List[str]


class _Record(TypedDict, total=False):
    name: str
    version: str
    build: str
    build_string: str
    size: int


class SolverReply(TypedDict, total=False):
    """This is what we read of the JSON that conda and mamba print for a dry run."""

    success: bool
    message: Optional[str]
    solver_problems: List[str]
    packages: List[str]
    log_history: List[Dict[str, str]]
    actions: Optional[Dict[str, List[_Record]]]


def observe(name: str, owner: Account) -> CondaState:
    """Return the state of the environment that has this name or prefix."""
    program = find(owner["home"])
    prefix = system.expand_path(name, owner) if "/" in name else _find_prefix(name, program)
    existing = files.find_nearest_existing(prefix)
    return {
        "program": program,
        "path": prefix,
        "state": _classify(prefix),
        "writable": os.access(existing, os.W_OK),
        "free_bytes": shutil.disk_usage(existing).free,
        "conda_packages": _read_packages(prefix),
        "begun": _read_pending(prefix, owner["home"]),
        "pinned": (files.read_text(f"{prefix}/{_PINNED}") or "").splitlines(),
        "packages": {
            name: package.version for name, package in distributions.list_installed(prefix).items()
        },
        "additions": extra_packages.observe(prefix),
        "missing_links": sorted(cudnn_links.find_missing(prefix)),
    }


def find(home: str) -> str:
    folders = [*os.environ.get("PATH", "").split(os.pathsep), *_USUAL_FOLDERS]
    suffix = ""
    if os.name == "nt":
        # Never condabin's conda.bat: cmd.exe would read the > of a spec as a redirection.
        beside = [re.sub("condabin$", "Scripts", folder) for folder in folders]
        folders, suffix = [*folders, *beside, *_USUAL_ON_WINDOWS], ".exe"
    path = os.pathsep.join(re.sub("^~", lambda _: home, folder) for folder in folders)
    named = [os.environ.get(name, "") for name in ("CONDA_EXE", "MAMBA_EXE")]
    for program in [*named, *(shutil.which(name + suffix, path=path) for name in _PROGRAMS)]:
        if program and os.path.isfile(program) and program.lower().endswith(suffix):
            return layout.to_slashes(program)
    hint = "Install Miniforge or micromamba, or name yours in CONDA_EXE."
    raise Problem("no-conda", "there is no conda, mamba or micromamba", hint=hint)


def list_unmet(specs: Sequence[str], packages: Dict[str, CondaPackage]) -> List[str]:
    """List the specs that `packages` do not meet. Each is NAME[=VERSION[=BUILD]]."""

    def is_met(name: str, version: str = "*", build: str = "*") -> bool:
        if name not in packages or not fnmatch.fnmatchcase(packages[name]["build"], build):
            return False
        installed = packages[name]["version"] + "."
        return version == "*" or installed.startswith(version.rstrip(".*") + ".")

    return [spec for spec in specs if not is_met(*spec.split("=")[:3])]


def build_pinned_lines(lines: Sequence[str], packages: Dict[str, CondaPackage]) -> List[str]:
    """Return the lines of a `pinned` file by which a later install cannot swap torch."""
    user_pins = [line for line in lines if re.split(r"[\s=<>]", line.strip())[0] not in _GUARDED]
    our_pins = [
        "{} {version} {build}".format(name, **packages[name])
        for name in _GUARDED
        if name in packages
    ]
    return user_pins + our_pins


def simulate(wanted: Transaction, user: Optional[str]) -> Simulation:
    """Return what conda would link and unlink, or why it finds no solution."""
    system.become(system.find_owner(user))
    return _simulate(wanted)


def converge(options: Options, check: bool) -> Changes:
    """Do the work of the module `conda`."""
    owner = system.find_caller()
    state = observe(options["prefix"], owner)
    require_usable(state)
    extra_packages.require_plain(options["additions"])
    prefix = state["path"]
    unmet = list_unmet(options["specs"], state["conda_packages"])
    unmet_additions = extra_packages.list_unmet_specs(state, options["additions"])
    added = [*unmet, *unmet_additions, *state["missing_links"]]
    if state["pinned"] != build_pinned_lines(state["pinned"], state["conda_packages"]):
        added.append(_PINNED)
    if check or not added:
        return {"added": added}
    had_folder = os.path.isdir(prefix)
    log = _install(options, state, owner["home"]) if unmet else ""
    _remove_pending(prefix, owner["home"])
    lines = build_pinned_lines(state["pinned"], _read_packages(prefix))
    files.write(f"{prefix}/{_PINNED}", files.encode("".join(line + "\n" for line in lines)))
    if unmet_additions:
        log += _add_with_pip(options, prefix)
    cudnn_links.create(prefix)
    if state["state"] == "absent":
        created_folders.note(prefix, had_folder)
    return {"added": added, "log": log}


def require_usable(state: CondaState) -> None:
    hint = "Name another environment with --conda."
    if state["state"] == "other":
        raise Problem("bad-environment", f"{state['path']} exists and is not conda's", hint=hint)
    if not state["writable"]:
        raise Problem("bad-environment", f"{state['path']} cannot be written", hint=hint)


def build_base_environment() -> Dict[str, str]:
    return {
        name: value
        for name, value in _build_environment(None).items()
        if name not in ("CUDA_HOME", "CC", "CXX")
    }


def read_activated_environment(prefix: str) -> Dict[str, str]:
    """Return the variables after activation, by which conda-forge's nvcc finds its gcc."""
    program = find(system.find_caller()["home"])
    code = "import json,os;print('wslcuda'+json.dumps(dict(os.environ)))"
    python = sys.executable if system.IS_LINUX else layout.get_python(prefix)
    env = build_base_environment()
    result = shell.run([program, "run", "--prefix", prefix, python, "-I", "-c", code], env, 300)
    _, marker, rest = result.out.partition("wslcuda{")
    if not marker:
        raise Problem(
            "bad-environment", f"{prefix} cannot be activated", shell.find_error_lines(result.err)
        )
    variables: Dict[str, str] = json.loads("{" + rest.splitlines()[0])
    return variables


def _classify(prefix: str) -> str:
    if os.path.isdir(prefix + "/conda-meta"):
        return "conda"
    is_empty = not os.path.lexists(prefix) or (os.path.isdir(prefix) and not os.listdir(prefix))
    return "absent" if is_empty else "other"


def _install(options: Options, state: CondaState, home: str) -> str:
    prefix, specs = state["path"], options["specs"]
    transaction = Transaction(
        program=state["program"], prefix=prefix, specs=specs, cuda=options["cuda"]
    )
    if state["state"] == "conda" and options["approved"] is not None:
        require_approved(_simulate(transaction).get("unlink", []), options["approved"], "conda")
    if state["state"] == "absent" and os.path.isdir(prefix):
        os.rmdir(prefix)  # micromamba refuses even an empty folder.
    _write_pending(prefix, home, specs)
    argv = _build_argv(transaction, "--quiet")
    status, log, _ = streaming.run(argv, _build_environment(options["cuda"]))
    unmet = list_unmet(specs, _read_packages(prefix))
    if status != 0 or unmet:
        evidence = shell.find_error_lines(log) if status else [f"It lacks {', '.join(unmet)}."]
        raise failure_hints.explain(
            Problem("install-failed", "conda could not install torch", evidence, log=log)
        )
    return log


def _add_with_pip(options: Options, prefix: str) -> str:
    installed = distributions.list_installed(prefix)
    pins = [
        f"{name}=={installed[name].version}"
        for name in ("torch", *_GUARDED[1:])
        if name in installed
    ]
    sources = index_config.add_extra_indexes(
        options["sources"], system.find_caller()["home"], prefix
    )
    log = Pip(prefix, options["pypi_mirror"]).add(options["additions"], pins, sources)
    extra_packages.write_note(prefix, options["additions"])
    return log


def _simulate(transaction: Transaction) -> Simulation:
    result = shell.run(
        _build_argv(transaction, "--dry-run", "--json"),
        _build_environment(transaction["cuda"]),
        _SOLVE_S,
    )
    reply = cast(SolverReply, _parse_reply(result.out))
    if result.status != 0 or reply.get("success") is False:
        errors = reply.get("solver_problems") or shell.find_error_lines(
            reply.get("message") or result.text
        )
        is_unsolvable = re.search(
            "solver_problems|Unsatisfiable|PackagesNotFound|not solve|nothing provides", result.text
        )
        if not is_unsolvable:
            problem = Problem("mirror-unreachable", "conda cannot read conda-forge", errors[:4])
            raise failure_hints.explain(problem)
        reasons = explain_unsolvable(reply) or errors
        return {"failure": [shell.redact(str(reason))[:300] for reason in reasons[:3]]}
    actions = reply.get("actions") or {}
    return {
        "link": {record["name"]: _identify_package(record) for record in actions.get("LINK", [])},
        "unlink": sorted(record["name"] for record in actions.get("UNLINK", [])),
        "download_bytes": sum(record.get("size", 0) for record in actions.get("FETCH", [])),
    }


def explain_unsolvable(reply: SolverReply) -> List[str]:
    """Pick from a solver's JSON the lines that name what is missing or in conflict."""
    if reply.get("packages"):
        return [f"conda-forge has no {spec}." for spec in reply["packages"]]
    logged = [entry.get("message", "") for entry in reply.get("log_history", [])]
    texts = [reply.get("message") or "", *reply.get("solver_problems", []), *logged]
    # Without the dashes of a list, and the branches of a tree.
    lines = (re.sub(r"^\W+", "", line) for text in texts for line in text.splitlines())
    return list(dict.fromkeys(filter(_UNSOLVABLE_REASON.search, lines)))


def _build_argv(transaction: Transaction, *flags: str) -> List[str]:
    for spec in transaction["specs"]:
        if not re.fullmatch(_SPEC, spec):
            raise Problem("bad-setting", f"{spec!r} is not a conda package's spec")
    exists = os.path.isdir(transaction["prefix"] + "/conda-meta")
    pinned = (files.read_text(f"{transaction['prefix']}/{_PINNED}") or "").splitlines()
    # Our own pins would hold the torch that is being replaced. The user's go along as specs.
    user_pins = [
        line.strip() for line in build_pinned_lines(pinned, {}) if re.match(r"\s*\w", line)
    ]
    installed = _read_packages(transaction["prefix"])
    user_pins = [line for line in user_pins if re.split(r"[\s=<>]", line)[0] in installed]
    verb = ["install", "--no-pin"] if exists else ["create"]
    source = ["--override-channels", "--channel", "conda-forge"]
    destination = ["--yes", "--prefix", transaction["prefix"]]
    return [
        transaction["program"],
        *verb,
        *destination,
        *source,
        *flags,
        *transaction["specs"],
        *user_pins,
    ]


def _build_environment(cuda: Optional[str]) -> Dict[str, str]:
    # conda does not see the driver under WSL's sudo or in an image, and then takes a CPU build.
    driver = {"CONDA_OVERRIDE_CUDA": cuda} if cuda else {}
    bundle = network.write_ca_bundle()
    trust = dict.fromkeys(("CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY"), bundle) if bundle else {}
    return shell.build_environment({**network.build_ca_variables(), **trust, **driver})


def _find_prefix(name: str, program: str) -> str:
    info = _parse_reply(shell.run([program, "info", "--json"], _build_environment(None), 120).out)
    # conda and mamba spell the keys differently.
    root = info.get("root_prefix") or info.get("base environment")
    if not root:
        raise Problem("no-conda", f"{program} does not say where its environments are")
    listed = info.get("envs_dirs") or info.get("envs directories")
    folders = listed if isinstance(listed, list) and listed else [f"{root}/envs"]
    prefixes = [str(root)] if name == "base" else [f"{folder}/{name}" for folder in folders]
    existing = (prefix for prefix in prefixes if os.path.isdir(prefix + "/conda-meta"))
    writable = (
        prefix for prefix in prefixes if os.access(files.find_nearest_existing(prefix), os.W_OK)
    )
    return layout.to_slashes(next(existing, None) or next(writable, prefixes[0]))


def _parse_reply(text: str) -> Dict[str, object]:
    """Return the first JSON object in conda's output, or an empty one."""
    try:
        return dict(json.JSONDecoder().raw_decode(text[text.index("{") :])[0])
    except ValueError:
        return {}


def _identify_package(record: _Record) -> CondaPackage:
    return {"version": record["version"], "build": record.get("build_string") or record["build"]}


def _read_packages(prefix: str) -> Dict[str, CondaPackage]:
    paths = glob.glob(glob.escape(prefix) + "/conda-meta/*-*-*.json")
    parts = (os.path.basename(path)[: -len(".json")].rsplit("-", 2) for path in paths)
    return {name: {"version": version, "build": build} for name, version, build in parts}


# conda links one package after another. Killed after torch and before torchvision, it leaves what
# looks like an environment that was never meant to have torchvision.


def _read_pending(prefix: str, home: str) -> List[str]:
    return notes.read_strings(_get_pending_path(prefix, home), "specs")


def _write_pending(prefix: str, home: str, specs: Sequence[str]) -> None:
    notes.write(_get_pending_path(prefix, home), "specs", specs)


def _remove_pending(prefix: str, home: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(_get_pending_path(prefix, home))


def _get_pending_path(prefix: str, home: str) -> str:
    """Return a path outside the environment: conda creates one only where there is nothing."""
    return f"{home}/.local/state/wslcuda/conda-{files.hash_bytes(files.encode(prefix))[:16]}.json"
