"""Run a project's imports of other packages, and none of the project's own Python."""

import glob
import json
import os
import re
import tempfile
from functools import partial
from typing import Dict, List, Optional

from ..base import as_user, distributions, files, layout, shell, system
from ..base.typed import TypedDict
from ..envs import activation
from . import package_checks
from .torch_checks import CheckResult, Failed, NotRun, run_check

IMPORTS = "the project's imports"
_LIMIT_S = 900
_COMMAND_LIMIT_S = 3600
_SHOWN = 5

# It notes each need before it tries that, so that a crash has its culprit.
_WORKER = """
import importlib, json, os, sys, traceback, types
project, out = json.load(open(sys.argv[1])), open(sys.argv[2], "w")
os.environ.update(project["variables"])
sys.argv, failed = [""], set()
for place, need in enumerate(project["needs"]):
    if need["module"].partition(".")[0] in failed:
        continue
    print(json.dumps({"place": place}), file=out, flush=True)
    try:
        found = importlib.import_module(need["module"])
        for name in filter(None, need["name"].split(".")):
            if not isinstance(found, types.ModuleType):
                break
            if not hasattr(found, name) and hasattr(found, "__path__"):
                __import__(found.__name__, fromlist=[name])
            found = getattr(found, name)
    except BaseException as error:
        failed.add(need["module"].partition(".")[0])
        while error.__cause__:  # A lazy module wraps the error that tells.
            error = error.__cause__
        frames = [frame[0] for frame in traceback.extract_tb(error.__traceback__)]
        said = "%s: %s" % (type(error).__name__, " ".join(str(error).split())[:400])
        print(json.dumps({"place": place, "error": said, "frames": frames}), file=out, flush=True)
print("{}", file=out, flush=True)
os._exit(0)
"""


class Need(TypedDict):
    module: str
    name: str  # What is taken from it, with dots. Empty for the module alone.
    source: str


class Project(TypedDict):
    folder: str
    needs: List[Need]
    variables: Dict[str, str]  # What its scripts set before they import.
    generated: Dict[str, str]  # Each module that its build has to write, with a complaint.
    builds: List[List[str]]  # Each a folder, and the setup.py that is run there to write them.
    command: List[str]
    packages: List[str]  # Those that it asks for.


class Failure(TypedDict):
    need: Need
    error: str
    frames: List[str]  # The files of the traceback.
    packages: List[str]  # Those that the traceback goes through, the innermost last.
    lacking: Optional[List[str]]  # A module and the name that it lacks, or a module and "".
    provider: Optional[str]  # The installed package that has that module's top.


def run(
    project: Project, python: List[str], venv: str, has_gpu: bool, env: Dict[str, str]
) -> List[CheckResult]:
    builds = [
        run_check("build " + step[1], partial(_build_in_place, project, step, venv, env))
        for step in project.get("builds", [])
        if _list_ungenerated(project)
    ]
    failures = _try_imports(project, python, venv, env)
    real = [each for each in failures if has_gpu or not package_checks.needs_a_gpu(each["error"])]
    problems = [
        f"{each['need']['source']}: import {each['need']['module']}: {each['error']}"
        + package_checks.suggest_remedy(each["error"])
        for each in real
    ]
    problems += _list_ungenerated(project)

    def report() -> str:
        if problems:
            more = f"; and {len(problems) - _SHOWN} more" if problems[_SHOWN:] else ""
            raise Failed("; ".join(problems[:_SHOWN]) + more)
        if failures:
            raise NotRun(f"{failures[0]['need']['module']} needs a GPU, and GPU checks are off")
        tops = {need["module"].partition(".")[0] for need in project["needs"]}
        return f"{len(project['needs'])} names of {len(tops)} packages"

    results = [*builds, *([run_check(IMPORTS, report)] if project["needs"] or problems else [])]
    if project["command"]:
        results.append(
            run_check(
                "your command",
                partial(_run_command, project["command"], project["folder"], venv, env),
            )
        )
    return results


def _list_ungenerated(project: Project) -> List[str]:
    return [
        complaint
        for path, complaint in project["generated"].items()
        if not glob.glob(glob.escape(f"{project['folder']}/{path}") + ".*")
    ]


def _build_in_place(project: Project, step: List[str], venv: str, env: Dict[str, str]) -> str:
    """This is what `setup.py develop` builds, and it leaves the environment as it is."""
    words = [layout.get_python(venv), step[1], "build_ext", "--inplace"]
    _run_command(words, f"{project['folder']}/{step[0]}", venv, env)
    return "in place"


def find_failures(project: Project, venv: str, user: Optional[str]) -> List[Failure]:
    python = [layout.get_python(venv), "-I"]
    return as_user.call(
        system.find_owner(user),
        lambda: _try_imports(project, python, venv, shell.build_environment()),
        limit_s=_LIMIT_S + 60,
    )


def _try_imports(
    project: Project, python: List[str], venv: str, env: Dict[str, str]
) -> List[Failure]:
    with tempfile.TemporaryDirectory(prefix="wslcuda-check-") as folder:
        files.write(folder + "/project.json", json.dumps(project).encode())
        argv = [*python, "-c", _WORKER, folder + "/project.json", folder + "/out"]
        result = shell.run(argv, env, _LIMIT_S, cwd=folder)
        notes = [json.loads(line) for line in (files.read_text(folder + "/out") or "").splitlines()]
    if project["needs"] and notes[-1:] != [{}]:
        place = notes[-1]["place"] if notes else 0
        notes.append({"place": place, "error": package_checks.find_reason(result), "frames": []})
    failed = [note for note in notes if "error" in note]
    owners = map_owners(venv) if failed else {}
    return [
        _describe(project["needs"][note["place"]], note["error"], note["frames"], owners)
        for note in failed
    ]


def map_owners(venv: str) -> Dict[str, str]:
    """Return the package of each top-level module, and of each one within a namespace."""
    owners = {}
    for name, package in distributions.list_installed(venv).items():
        for path in package.list_paths():
            parts = path.partition("site-packages/")[2].partition(".")[0].split("/")
            owners.update({parts[0]: name, ".".join(parts[:2]): name})
    return owners


def _describe(need: Need, error: str, frames: List[str], owners: Dict[str, str]) -> Failure:
    def find_owner(parts: List[str]) -> Optional[str]:
        return owners.get(".".join(parts[:2])) or owners.get(parts[0])

    inner = (frame.partition("site-packages/")[2] for frame in map(layout.to_slashes, frames))
    named = (find_owner(path.partition(".")[0].split("/")) for path in inner if path)
    lacking = parse_lacking(error)
    return {
        "need": need,
        "error": error,
        "frames": frames,
        "packages": list(dict.fromkeys(reversed(list(filter(None, named)))))[::-1],
        "lacking": lacking,
        "provider": find_owner(lacking[0].split(".")) if lacking else None,
    }


def parse_lacking(error: str) -> Optional[List[str]]:
    """Read the three forms in which Python says that a module or a name is not there."""
    for pattern in (
        r"No module named '(?P<module>[\w.]+)'(?P<name>)",
        r"cannot import name '(?P<name>\w+)' from '(?P<module>[\w.]+)'",
        r"module '?(?P<module>[\w.]+)'? has no attribute '?(?P<name>\w+)",
    ):
        match = re.search(pattern, error)
        if match:
            return [match.group("module"), match.group("name")]
    return None


def _run_command(words: List[str], folder: str, venv: str, env: Dict[str, str]) -> str:
    activated = activation.read(venv, None)
    path = os.pathsep.join([*activated["folders"], env.get("PATH", shell.SYSTEM_PATH)])
    env = {**env, **activated["variables"], "PATH": path}
    result = shell.run(words, env, _COMMAND_LIMIT_S, cwd=folder)
    if result.status:
        raise Failed(f"it ended with {result.status}: {package_checks.find_reason(result)}")
    return "".join(result.out.strip().splitlines()[-1:])[:200] or "it ended with 0"
