"""Ask uv what a set of requirements resolves to. It runs nobody's code, and installs nothing."""

import contextlib
import json
import os
import re
import shutil
import tempfile
import zipfile
from typing import Dict, Iterator, List, Optional

from ..base import (
    as_user,
    background,
    distributions,
    failure_hints,
    files,
    layout,
    shell,
    system,
    tempfiles,
)
from ..base.problem import Problem
from ..base.typed import TypedDict
from ..net import network
from ..tomli import loads
from . import index_config, install_failure, source_archives, uv, uv_download
from .installer_options import InstallerOptions, LockedWheel, Sources
from .uv import ANY_INDEX, NEWEST_OF_BOTH, Uv, build_source_arguments

_LIMIT_S = 600
# Each round learns of at least one source archive, or of one package that is newer than the date.
_MAX_ROUNDS = 80


class Workspace(TypedDict):
    folder: str
    cache: str
    options: InstallerOptions


class _Rare(Sources, total=False):
    extra_index: Optional[str]  # It is searched beside PyPI, and the newer version wins.


class Question(_Rare):
    python: str
    platform: str  # As for uv's --python-platform. Empty for this machine.
    requirements: List[str]
    constraints: List[str]
    excluded: List[str]
    preferred: Dict[str, str]
    with_dependencies: bool
    # By NAME==VERSION, the requirements of packages that no index is asked about.
    given: Dict[str, List[str]]
    torch_index: Optional[str]
    from_torch_index: List[str]
    tied: Dict[str, str]  # The one index of each of these packages. An empty one is PyPI.


class Answer(TypedDict):
    versions: Dict[str, str]
    builds: List[str]
    undated: List[str]  # The further packages that had to be newer than the date.
    conflict: str  # uv's reasons, if there is no solution.
    bytes: int  # Of the files that are not installed, as far as their index says.


class Origin(TypedDict):
    index: str
    sha256: List[str]  # Of each file of that version there.


def open_workspace(
    options: InstallerOptions, user: Optional[str], cache: Optional[str]
) -> Workspace:
    """Make a temporary folder with a uv. Without `cache`, closing it leaves nothing behind."""
    home = uv_download.find_trusted_home(system.find_owner(user))
    folder = tempfiles.make_workspace()
    try:
        program = uv_download.find(home, options["uv"])
        if not (program or system.IS_LINUX):
            raise Problem("uv-unavailable", "there is no uv here")
        program = program or uv_download.download(folder + "/uv", options["pypi_mirror"])
        source_archives.create_guard(program, folder + "/guard")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    options = {**options, "uv": program}
    return {"folder": folder, "cache": cache or folder + "/cache", "options": options}


def close_workspace(workspace: Workspace) -> None:
    shutil.rmtree(workspace["folder"], ignore_errors=True)


@contextlib.contextmanager
def borrow_workspace(options: InstallerOptions, user: Optional[str]) -> Iterator[Workspace]:
    workspace = open_workspace(options, user, None)
    try:
        yield workspace
    finally:
        close_workspace(workspace)


def build_question(python: str, requirements: List[str], platform: str = "") -> Question:
    """Return a question to PyPI alone."""
    return {
        "python": python,
        "platform": platform,
        "requirements": requirements,
        "constraints": [],
        "excluded": [],
        "preferred": {},
        "with_dependencies": True,
        "given": {},
        "torch_index": None,
        "from_torch_index": [],
        "tied": {},
    }


def find_default_index(workspace: Workspace) -> str:
    return uv.find_default_index(str(workspace["options"]["uv"]))


def read_requirements(venv: str, names: List[str], user: Optional[str]) -> Dict[str, List[str]]:
    """Return what each of those installed packages needs."""

    def read() -> Dict[str, List[str]]:
        installed = distributions.list_installed(venv)
        return {
            name: installed[name].read_requirement_lines() for name in names if name in installed
        }

    return as_user.call(system.find_owner(user), read)


def answer(workspace: Workspace, questions: List[Question]) -> List[Answer]:
    waits = [background.start(_Compiler(workspace, question).answer) for question in questions]
    return [wait() for wait in waits]


def export(workspace: Workspace, question: Question) -> str:
    """Return the answer as the text of a pylock.toml."""
    compiler = _Compiler(workspace, question)
    conflict = compiler.answer()["conflict"]
    if conflict:
        raise Problem("no-solution", "uv cannot resolve the wheels", conflict.splitlines()[:6])
    return shell.redact(files.read_text(compiler.output) or "")


def hash_wheels(workspace: Workspace, question: Question) -> Dict[str, LockedWheel]:
    """Return the answer with the hashes of each package's files."""
    return parse_wheels(export(workspace, question))


def parse_wheels(pylock: str) -> Dict[str, LockedWheel]:
    wheels: Dict[str, LockedWheel] = {}
    for package in loads(pylock).get("packages", []):
        listed = [*package.get("wheels", []), package.get("sdist", {})]
        digests = filter(None, (file.get("hashes", {}).get("sha256") for file in listed))
        wheels[package["name"]] = {"version": package["version"], "sha256": sorted(digests)}
    return wheels


def locate(workspace: Workspace, question: Question, with_hashes: bool) -> Dict[str, Origin]:
    """Return where each of the requirements comes from, or nothing if one is nowhere."""
    compiler = _Compiler(workspace, {**question, "with_dependencies": False, "preferred": {}})
    compiler.output = compiler.output.replace("pylock.toml", "located.txt")
    compiler.flags = ["--emit-index-annotation", "--no-annotate"]
    compiler.flags += ["--generate-hashes"] if with_hashes else []
    compiler.answer()
    entries = re.findall(r"(?m)^([\w.-]+)==.*((?:\n .*)*)", files.read_text(compiler.output) or "")
    return {
        name: {
            "index": shell.redact("".join(re.findall(r"# from (\S+)", rest)[:1])),
            "sha256": re.findall("sha256:([0-9a-f]{64})", rest),
        }
        for name, rest in entries
    }


def is_about_damage(conflict: str) -> bool:
    """Tell whether uv gave up on a damaged wheel, which a second download may mend."""
    return "invalid package format" in " ".join(conflict.split())


class _Compiler(Uv):
    def __init__(self, workspace: Workspace, question: Question) -> None:
        options = workspace["options"]
        super().__init__(str(options["uv"]), workspace["folder"] + "/guard", options)
        self._question, self._cache = question, workspace["cache"]
        self._workspace = workspace
        self.flags: List[str] = []
        self._folder = layout.to_slashes(tempfile.mkdtemp(dir=workspace["folder"]))
        self.output = self._folder + "/pylock.toml"
        self._env.setdefault("UV_CREDENTIALS_DIR", self._find_credentials())
        self._env.update(NO_COLOR="1", UV_NO_WRAP="1")

    def answer(self) -> Answer:
        inputs = self._write_inputs()
        with self._using(self._question):
            answer = self._answer(inputs)
            lacking = re.search(r"was\s+found\s+on\s+(?!\S*/given\b)", answer["conflict"])
            if lacking and self._question.get("is_lenient"):
                limits = self._write("given.txt", _limit_to_given(self._question["given"]))
                return self._answer([*inputs, *ANY_INDEX, "--constraints", limits])
        return answer

    def _answer(self, inputs: List[str]) -> Answer:
        undated: List[str] = []
        for _ in range(_MAX_ROUNDS):
            known = source_archives.read_stopped(self.root)
            result = self._compile(inputs, list(known.values()), undated)
            too_new = [
                name for name in install_failure.list_too_new(result.err) if name not in undated
            ]
            if result.status == 0:
                pylock = files.read_text(self.output) if self.output.endswith(".toml") else None
                return {**_parse(pylock or "", self._question), "undated": undated}
            undated += too_new
            if not too_new and source_archives.read_stopped(self.root) == known:
                break
        reasons = re.search(r"(?s)No solution found[^\n]*\n\W*(?:cause: )?(.*)", result.err)
        if reasons:
            conflict = shell.redact(reasons.group(1))
            return {
                "versions": {},
                "builds": [],
                "undated": undated,
                "conflict": conflict,
                "bytes": 0,
            }
        evidence = install_failure.extract_uv_error(result.text)
        if result.status == shell.TIMED_OUT or re.search(
            "Failed to fetch|Request failed", result.err
        ):
            hint = "Check the network, or name a mirror with --pypi-mirror."
            others = [*self._question.get("indexes", []), *self._question.get("find_links", [])]
            others += filter(None, self._question["tied"].values())
            who = next((url for url in others if url.rstrip("/") in result.err), None)
            problem = Problem(
                "mirror-unreachable", f"{who or 'PyPI'} does not answer", evidence, hint
            )
            problem.details["lacks_pypi"] = not who
            raise failure_hints.explain(problem)
        raise Problem("resolver-failed", "uv cannot resolve the other packages", evidence)

    def _find_credentials(self) -> str:
        """Return uv's store of logins. After a 403 it looks there, and would create that."""
        store = os.path.expanduser("~/.local/share/uv/credentials")
        return store if os.path.isdir(store) else self._folder

    def _compile(self, inputs: List[str], metadata: List[str], undated: List[str]) -> shell.Result:
        question = self._question
        given = ["[[index]]", "url = " + json.dumps(layout.to_url(self._folder + "/given"))]
        given = [*given, 'format = "flat"'] if question["given"] else []
        extra = question.get("extra_index")
        given += ["[[index]]", *self._describe_index(extra, "extra")] if extra else []
        config = self._write("uv.toml", [*given, *self._pypi_config, *metadata])
        sources: Question = {**question, "undated": [*question.get("undated", []), *undated]}
        argv = [
            self._program,
            "--config-file",
            config,
            "--cache-dir",
            self._cache,
            "pip",
            "compile",
        ]
        argv += ["--python", layout.get_python(self.root), "--no-build-isolation", "--no-header"]
        argv += ["--python-version", question["python"].rstrip("t")]
        argv += ["--python-platform", question["platform"]] if question["platform"] else []
        argv += NEWEST_OF_BOTH if extra else []
        argv += ["--no-python-downloads", "--output-file", self.output, *inputs, *self.flags]
        argv += build_source_arguments(sources)
        return shell.run(argv, self._env, _LIMIT_S, cwd=self.root)

    def _write_inputs(self) -> List[str]:
        """Write what uv reads, and return the arguments that name it."""
        question = self._question
        for pin, requires in question["given"].items():
            name, _, version = pin.partition("==")
            self._write_wheel(name, version, requires)
        # uv keeps to the versions that its output file already has.
        preferred = [
            f"[[packages]]\nname = {json.dumps(name)}\nversion = {json.dumps(version)}"
            for name, version in question["preferred"].items()
            if re.fullmatch(r"[a-z0-9][a-z0-9-]*\w?", name)
            and re.fullmatch(r"\d+(\.\d+)*(\.?(a|b|rc|post|dev)\d+)*", version)
        ]
        if preferred:
            head = ['lock-version = "1.0"', 'created-by = "wslcuda"']
            self._write("pylock.toml", [*head, *preferred])
        arguments = [self._write("requirements.txt", question["requirements"])]
        if question["torch_index"] or question["tied"]:
            arguments.append(self._write_project())
        for flag, lines in (
            ("constraints", question["constraints"]),
            ("excludes", question["excluded"]),
        ):
            if lines:
                arguments += ["--" + flag, self._write(flag + ".txt", lines)]
        if not question["with_dependencies"]:
            arguments.append("--no-deps")
        return arguments

    def _write_project(self) -> str:
        """Write a project that ties torch and others each to one index. Only a project can."""
        torchs, tied = self._question["torch_index"], self._question["tied"]
        pins = self._question["from_torch_index"] if torchs else []
        sources = {distributions.parse_name(pin): "wslcuda" for pin in pins}
        indexes = (
            ["[[tool.uv.index]]", "explicit = true", *self._describe_index(torchs)]
            if torchs
            else []
        )
        for number, url in enumerate(sorted(set(tied.values()))):
            sources.update({name: f"tied{number}" for name in tied if tied[name] == url})
            place = url or self._mirror or find_default_index(self._workspace)
            indexes += [
                "[[tool.uv.index]]",
                "explicit = true",
                *self._name_index(f"tied{number}", place),
            ]
            indexes += ['format = "flat"'] if index_config.is_folder_of_wheels(place) else []
        if any(tied.values()):
            self._env.update(network.build_netrc_without_default(self._mirror))
        lines = ["[project]", 'name = "wslcuda"', 'version = "0"']
        lines += ["dependencies = " + json.dumps([*pins, *tied]), "[tool.uv.sources]"]
        lines += [f'"{name}" = {{ index = "{index}" }}' for name, index in sorted(sources.items())]
        return self._write("project/pyproject.toml", [*lines, *indexes])

    def _write_wheel(self, name: str, version: str, requires: List[str]) -> None:
        os.makedirs(self._folder + "/given", exist_ok=True)
        stem = f"{name.replace('-', '_')}-{version}"
        about = ["Metadata-Version: 2.1", "Name: " + name, "Version: " + version]
        about += ["Requires-Dist: " + line for line in requires]
        with zipfile.ZipFile(f"{self._folder}/given/{stem}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(stem + ".dist-info/METADATA", "\n".join([*about, ""]))
            wheel.writestr(stem + ".dist-info/WHEEL", "Wheel-Version: 1.0\n")
            wheel.writestr(stem + ".dist-info/RECORD", "")

    def _write(self, name: str, lines: List[str]) -> str:
        path = f"{self._folder}/{name}"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write("\n".join([*lines, ""]))
        return path


def _limit_to_given(given: Dict[str, List[str]]) -> List[str]:
    """List the bounds that keep uv among the given releases, once it looks beyond an index."""
    versions: Dict[str, List[str]] = {}
    for pin in given:
        versions.setdefault(pin.partition("==")[0], []).append(pin.partition("==")[2].split("+")[0])
    key = system.parse_version
    return [f"{name}>={min(own, key=key)},<={max(own, key=key)}" for name, own in versions.items()]


def _parse(pylock: str, question: Question) -> Answer:
    packages = [each for each in loads(pylock).get("packages", []) if "version" in each]
    # The size of a torch from its own index is asked of that.
    skipped = {"torch"} if question["torch_index"] or question.get("extra_index") else set()
    new = (
        each.get("wheels") or [each.get("sdist", {})]
        for each in packages
        if each["name"] not in skipped
        and question["preferred"].get(each["name"]) != each["version"]
    )
    return {
        "versions": {each["name"]: each["version"] for each in packages},
        "builds": [each["name"] for each in packages if "wheels" not in each],
        "undated": [],
        "conflict": "",
        "bytes": sum(files[0].get("size", 0) for files in new),
    }
