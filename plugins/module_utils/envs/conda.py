"""Ask and drive the user's conda, mamba or micromamba. Runs as the environment's owner."""

import fnmatch
import glob
import json
import os
import re
import shutil
import sys
from typing import Dict, List, Optional, Sequence

from ..base import distributions, failure_hints, files, layout, shell, streaming, system
from ..base.problem import Json, Problem, require_approved
from ..installers.pip import Pip
from ..net import network
from ..nvidia import cudnn_links
from ..state import created_folders
from . import conda_pending, extra_packages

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
_WHY_NOT = re.compile(
    "nothing provides|does not exist|missing on the system|but none of the providers|conflicts with"
)
_SOLVE_S = 1800
_PINNED = "conda-meta/pinned"
_GUARDED = ("pytorch", "torchvision", "torchaudio")
_SPEC = r"[a-z0-9_][\w.-]*([=<>][\w.*<>=,!+]+)?"


def observe(name: str, owner: Json) -> Json:
    """`name` is an environment's name or its prefix."""
    program = find(owner["home"])
    prefix = system.expand_path(name, owner) if "/" in name else _find_prefix(name, program)
    is_empty = not os.path.lexists(prefix) or (os.path.isdir(prefix) and not os.listdir(prefix))
    existing = files.find_nearest_existing(prefix)
    return {
        "program": program,
        "path": prefix,
        "state": "conda"
        if os.path.isdir(prefix + "/conda-meta")
        else "absent"
        if is_empty
        else "other",
        "writable": os.access(existing, os.W_OK),
        "free_bytes": shutil.disk_usage(existing).free,
        "conda_packages": _read_packages(prefix),
        "begun": conda_pending.read(prefix, owner["home"]),
        "pinned": (files.read_text(f"{prefix}/{_PINNED}") or "").splitlines(),
        "packages": {
            name: each.version for name, each in distributions.list_installed(prefix).items()
        },
        "additions": extra_packages.observe(prefix),
        "missing_links": sorted(cudnn_links.find_missing(prefix)),
    }


def find(home: str) -> str:
    folders = [*os.environ.get("PATH", "").split(os.pathsep), *_USUAL_FOLDERS]
    suffix = ""
    if os.name == "nt":
        # Never condabin's conda.bat: cmd.exe would read the > of a spec as a redirection.
        beside = [re.sub("condabin$", "Scripts", each) for each in folders]
        folders, suffix = [*folders, *beside, *_USUAL_ON_WINDOWS], ".exe"
    path = os.pathsep.join(re.sub("^~", lambda _: home, each) for each in folders)
    named = [os.environ.get(name, "") for name in ("CONDA_EXE", "MAMBA_EXE")]
    for program in [*named, *(shutil.which(name + suffix, path=path) for name in _PROGRAMS)]:
        if program and os.path.isfile(program) and program.lower().endswith(suffix):
            return layout.to_slashes(program)
    hint = "Install Miniforge or micromamba, or name yours in CONDA_EXE."
    raise Problem("no-conda", "there is no conda, mamba or micromamba", hint=hint)


def list_unmet(specs: Sequence[str], packages: Dict[str, Json]) -> List[str]:
    """Of specs that are NAME, NAME=VERSION or NAME=VERSION=BUILD."""

    def is_met(name: str, version: str = "*", build: str = "*") -> bool:
        have = packages.get(name)
        return bool(
            have
            and (have["version"] + ".").startswith(version.rstrip(".*") + "." * (version != "*"))
            and fnmatch.fnmatchcase(have["build"], build)
        )

    return [spec for spec in specs if not is_met(*spec.split("=")[:3])]


def build_pinned_lines(lines: Sequence[str], packages: Dict[str, Json]) -> List[str]:
    """The environment's `pinned` file, such that a later install cannot swap torch."""
    theirs = [line for line in lines if re.split(r"[\s=<>]", line.strip())[0] not in _GUARDED]
    ours = [
        "{} {version} {build}".format(name, **packages[name])
        for name in _GUARDED
        if name in packages
    ]
    return theirs + ours


def simulate(wanted: Json, user: Optional[str]) -> Json:
    """What conda would `link` and `unlink`, or why it finds no solution, as its `failure`."""
    system.become(system.find_owner(user))
    return _simulate(wanted)


def converge(options: Json, check: bool) -> Json:
    """`options` are those of the module `conda`."""
    state = observe(options["prefix"], system.find_caller())
    require_usable(state)
    extra_packages.require_plain(options["additions"])
    prefix = state["path"]
    wanted = {**options, "program": state["program"], "prefix": state["path"]}
    lacking = list_unmet(options["specs"], state["conda_packages"])
    more = extra_packages.list_missing(state, {"additions": options["additions"], "packages": {}})
    is_guarded = state["pinned"] == build_pinned_lines(state["pinned"], state["conda_packages"])
    added = [*lacking, *more, *state["missing_links"], *[_PINNED] * (not is_guarded)]
    if check or not added:
        return {"added": added}
    had_folder = os.path.isdir(prefix)
    log = _install(wanted, state) if lacking else ""
    conda_pending.remove(prefix, system.find_caller()["home"])
    lines = build_pinned_lines(state["pinned"], _read_packages(prefix))
    files.write(f"{prefix}/{_PINNED}", files.encode("".join(line + "\n" for line in lines)))
    if more:
        present = distributions.list_installed(prefix)
        held = [
            f"{name}=={present[name].version}"
            for name in ("torch", *_GUARDED[1:])
            if name in present
        ]
        log += Pip({**options, "path": prefix}).add(options["additions"], held)
        extra_packages.write_note(prefix, options["additions"])
    cudnn_links.create(prefix)
    if state["state"] == "absent":
        created_folders.note(prefix, had_folder)
    return {"added": added, "log": log}


def require_usable(state: Json) -> None:
    hint = "Name another environment with --conda."
    if state["state"] == "other":
        raise Problem("bad-environment", f"{state['path']} exists and is not conda's", hint=hint)
    if not state["writable"]:
        raise Problem("bad-environment", f"{state['path']} cannot be written", hint=hint)


def build_base_environment() -> Dict[str, str]:
    return {
        k: v for k, v in _build_environment(None).items() if k not in ("CUDA_HOME", "CC", "CXX")
    }


def read_activated_environment(prefix: str) -> Dict[str, str]:
    """The variables after activation, by which conda-forge's nvcc finds its gcc and headers."""
    program = find(system.find_caller()["home"])
    code = "import json,os;print('wslcuda'+json.dumps(dict(os.environ)))"
    python = sys.executable if system.IS_LINUX else layout.get_python(prefix)
    env = build_base_environment()
    result = shell.run([program, "run", "--prefix", prefix, python, "-I", "-c", code], env, 300)
    _, found, rest = result.out.partition("wslcuda{")
    if not found:
        raise Problem(
            "bad-environment", f"{prefix} cannot be activated", shell.find_error_lines(result.err)
        )
    variables: Dict[str, str] = json.loads("{" + rest.splitlines()[0])
    return variables


def _install(wanted: Json, state: Json) -> str:
    if state["state"] == "conda" and wanted["approved"] is not None:
        require_approved(_simulate(wanted).get("unlink", []), wanted["approved"], "conda")
    if state["state"] == "absent" and os.path.isdir(state["path"]):
        os.rmdir(state["path"])  # micromamba refuses even an empty folder.
    conda_pending.write(state["path"], system.find_caller()["home"], wanted["specs"])
    status, log, _ = streaming.run(
        _build_argv(wanted, "--quiet"), _build_environment(wanted["cuda"])
    )
    left = list_unmet(wanted["specs"], _read_packages(state["path"]))
    if status != 0 or left:
        said = shell.find_error_lines(log) if status else [f"It lacks {', '.join(left)}."]
        raise failure_hints.explain(
            Problem("install-failed", "conda could not install torch", said, log=log)
        )
    return log


def _simulate(wanted: Json) -> Json:
    result = shell.run(
        _build_argv(wanted, "--dry-run", "--json"), _build_environment(wanted["cuda"]), _SOLVE_S
    )
    told = _parse_reply(result.out)
    if result.status != 0 or told.get("success") is False:
        said = told.get("solver_problems") or shell.find_error_lines(
            told.get("message") or result.text
        )
        is_unsolvable = re.search(
            "solver_problems|Unsatisfiable|PackagesNotFound|not solve|nothing provides", result.text
        )
        if not is_unsolvable:
            problem = Problem("mirror-unreachable", "conda cannot read conda-forge", said[:4])
            raise failure_hints.explain(problem)
        reasons = explain_unsolvable(told) or said
        return {"failure": [shell.redact(str(each))[:300] for each in reasons[:3]]}
    actions = told.get("actions") or {}
    return {
        "link": {each["name"]: _identify_package(each) for each in actions.get("LINK", [])},
        "unlink": sorted(each["name"] for each in actions.get("UNLINK", [])),
        "download_bytes": sum(each.get("size", 0) for each in actions.get("FETCH", [])),
    }


def explain_unsolvable(told: Json) -> List[str]:
    """Pick from a solver's JSON the lines that name what is missing or in conflict."""
    if told.get("packages"):
        return [f"conda-forge has no {each}." for each in told["packages"]]
    logged = [each.get("message", "") for each in told.get("log_history", [])]
    texts = [told.get("message") or "", *told.get("solver_problems", []), *logged]
    # Without the dashes of a list, and the branches of a tree.
    lines = (re.sub(r"^\W+", "", line) for text in texts for line in text.splitlines())
    return list(dict.fromkeys(filter(_WHY_NOT.search, lines)))


def _build_argv(wanted: Json, *flags: str) -> List[str]:
    for spec in wanted["specs"]:
        if not re.fullmatch(_SPEC, spec):
            raise Problem("bad-setting", f"{spec!r} is not a conda package's spec")
    exists = os.path.isdir(wanted["prefix"] + "/conda-meta")
    pinned = (files.read_text(f"{wanted['prefix']}/{_PINNED}") or "").splitlines()
    # Our own pins would hold the torch that is being replaced. The user's go along as specs.
    theirs = [each.strip() for each in build_pinned_lines(pinned, {}) if re.match(r"\s*\w", each)]
    here = _read_packages(wanted["prefix"])
    theirs = [each for each in theirs if re.split(r"[\s=<>]", each)[0] in here]
    verb = ["install", "--no-pin"] if exists else ["create"]
    source = ["--override-channels", "--channel", "conda-forge"]
    place = ["--yes", "--prefix", wanted["prefix"]]
    return [wanted["program"], *verb, *place, *source, *flags, *wanted["specs"], *theirs]


def _build_environment(cuda: Optional[str]) -> Dict[str, str]:
    # conda does not see the driver under WSL's sudo or in an image, and then takes a CPU build.
    driver = {"CONDA_OVERRIDE_CUDA": cuda} if cuda else {}
    bundle = network.write_ca_bundle()
    trust = dict.fromkeys(("CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY"), bundle) if bundle else {}
    return shell.build_environment({**network.build_ca_variables(), **trust, **driver})


def _find_prefix(name: str, program: str) -> str:
    told = _parse_reply(shell.run([program, "info", "--json"], _build_environment(None), 120).out)
    root = told.get("root_prefix") or told.get("base environment")
    if not root:
        raise Problem("no-conda", f"{program} does not say where its environments are")
    folders = told.get("envs_dirs") or told.get("envs directories") or [root + "/envs"]
    places = [root] if name == "base" else [f"{folder}/{name}" for folder in folders]
    existing = (each for each in places if os.path.isdir(each + "/conda-meta"))
    writable = (each for each in places if os.access(files.find_nearest_existing(each), os.W_OK))
    return layout.to_slashes(next(existing, None) or next(writable, places[0]))


def _parse_reply(text: str) -> Json:
    try:
        found: Json = json.JSONDecoder().raw_decode(text[text.index("{") :])[0]
    except ValueError:
        return {}
    return found


def _identify_package(record: Json) -> Json:
    return {"version": record["version"], "build": record.get("build_string") or record["build"]}


def _read_packages(prefix: str) -> Dict[str, Json]:
    paths = glob.glob(glob.escape(prefix) + "/conda-meta/*-*-*.json")
    parts = (os.path.basename(path)[: -len(".json")].rsplit("-", 2) for path in paths)
    return {name: {"version": version, "build": build} for name, version, build in parts}
