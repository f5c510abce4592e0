"""Have uv install wheels and Pythons. `resolver` asks it which."""

import contextlib
import glob
import json
import os
import re
import sys
from typing import Dict, Iterator, List, Optional, Sequence, Tuple

from ..base import (
    cli_socket,
    distributions,
    files,
    layout,
    shell,
    streaming,
    system,
    tempfiles,
    user_files,
)
from ..base.problem import Problem
from ..net import network
from . import index_config, install_failure, torch_index, wheel_reading
from .installer_options import InstallerOptions, LockedWheel, Sources

# Any of these could make uv install something other than the plan showed, or unverified.
_IGNORED_VARIABLES = re.compile(
    r"UV_(BUILD_CONSTRAINT|CONSTRAINT|OVERRIDE|EXCLUDE\w*|INDEX|EXTRA_INDEX_URL|INDEX_STRATEGY"
    r"|FIND_LINKS|TORCH_BACKEND|PYTHON|SYSTEM_PYTHON|(NO_)?MANAGED_PYTHON|PYTHON_PREFERENCE"
    r"|CONFIG_FILE|NO_CONFIG|VENV_\w+|REQUIRE_HASHES|NO_VERIFY_HASHES|INSECURE_HOST)"
)
ANY_INDEX = ("--index-strategy", "unsafe-first-match")
# Both indexes are trusted, and torch's has stale versions of what it mirrors.
NEWEST_OF_BOTH = ("--index-strategy", "unsafe-best-match")
PYTHON_RELEASES = "https://github.com/astral-sh/python-build-standalone/releases/download"
_NEW_TOOLS = [
    f"--exclude-newer-package={name}=false"
    for name in ("setuptools", "wheel", "cython", "packaging")
]
_AMOUNT = r"([\d.]+) ?([KMG]?)i?B"
_SCALE = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
_BAR = re.compile(rf"(\S+) +-+ +{_AMOUNT}/{_AMOUNT}")
_SPINNER = re.compile(r"\s*[\u2800-\u28ff\u2588\u2591]")


class Uv:
    """This runs uv for the environment at `root`."""

    _label = "downloading"

    def __init__(
        self,
        program: str,
        root: str,
        options: InstallerOptions,
        python_version: Optional[str] = None,
    ) -> None:
        self._program = program
        self.root = root
        self._env = {
            name: value
            for name, value in shell.build_environment().items()
            if not _IGNORED_VARIABLES.fullmatch(name)
        }
        self._env.update(network.build_ca_variables(), UV_SYSTEM_CERTS="1", TERM="xterm")
        self._env.update(network.build_netrc_variables())
        self._python = str(python_version)
        self._mirror = options["pypi_mirror"]
        self._held: List[str] = []
        insert_login = network.get_active().insert_login
        self._pypi_config: List[str] = []
        if index_config.is_folder_of_wheels(options["pypi_mirror"]):
            url = "url = " + json.dumps(options["pypi_mirror"])
            self._pypi_config = ["[[index]]", url, 'format = "flat"', "default = true"]
            for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL"):
                self._env.pop(name, None)
        elif options["pypi_mirror"]:
            self._env["UV_DEFAULT_INDEX"] = insert_login(options["pypi_mirror"])
        if options["python_mirror"]:
            self._env["UV_PYTHON_DOWNLOADS_JSON_URL"] = insert_login(options["python_mirror"])
        elif network.get_active().relay:
            self._env["UV_PYTHON_INSTALL_MIRROR"] = network.get_active().route(PYTHON_RELEASES)

    def create(self, python: str) -> str:
        """Create the environment. `python` is a path, or a version for uv to provide."""
        managed = [] if "/" in python else ["--managed-python"]
        if managed and system.is_under_rosetta():  # Or an Intel uv takes an Intel Python.
            python = f"cpython-{python}-macos-aarch64-none"
        arguments = ["venv", "--no-project", "--allow-existing", *managed, "--python", python]
        arguments += ["--", self.root]
        return self._run_streaming(arguments, None, f"could not create {self.root}")

    def hold(self, pins: Dict[str, str]) -> None:
        """Have each later install take these versions of whichever of them it needs."""
        self._held = [f"{name}=={version}" for name, version in pins.items()]

    def set_variables(self, variables: Dict[str, str]) -> None:
        self._env.update(variables)

    def install(
        self,
        requirements: Sequence[str],
        extra_index: Optional[str] = None,
        reinstall: Sequence[str] = (),
        provided: Sequence[str] = (),
    ) -> str:
        """Install from PyPI, with dependencies. The wheel files `provided` come before PyPI."""
        arguments = self._build_install_arguments(reinstall)
        if extra_index:
            arguments += NEWEST_OF_BOTH
        if provided:
            arguments += ["--constraints", write_lines(provided)]
        failure = "could not install " + ", ".join(requirements)
        return self._run_streaming([*arguments, "--", *requirements], extra_index, failure)

    def install_from(
        self, index: str, requirements: Sequence[str], reinstall: Sequence[str] = ()
    ) -> str:
        """Install just these. A name that `index` has comes from there, never from PyPI."""
        arguments = [*self._build_install_arguments(reinstall), "--no-deps"]
        arguments += ["--requirements", write_lines(requirements)]
        return self._run_streaming(arguments, index, describe_failure(requirements))

    def add(
        self,
        specs: Sequence[str],
        constraints: Sequence[str],
        sources: Optional[Sources] = None,
        with_dependencies: bool = True,
        reinstall: Sequence[str] = (),
    ) -> str:
        """Install further packages. `constraints` bind the environment, and no isolated build."""
        sources = sources or {}
        arguments = self._build_install_arguments(reinstall)
        arguments += [
            "--constraints",
            write_lines(constraints),
            "--requirements",
            write_lines(specs),
        ]
        if not with_dependencies:
            arguments.append("--no-deps")
        if sources.get("is_lenient"):
            arguments += ANY_INDEX
        arguments += build_source_arguments(sources)
        built_alone = {""}
        while True:
            try:
                with self._using(sources, specs):
                    return self._run_streaming(arguments, None, describe_failure(specs))
            except Problem as problem:
                remedy = self._find_remedy(problem.log, sources, constraints)
                pin = install_failure.find_failed_pin(problem.log)
                if remedy and remedy[0] not in arguments:
                    arguments += remedy
                elif pin not in built_alone and self._build_in_its_time(pin, specs, sources):
                    built_alone.add(pin)
                elif _NEW_TOOLS[0] not in arguments and _may_need_new_tools(problem, sources):
                    arguments += _NEW_TOOLS
                else:
                    raise

    def _build_in_its_time(self, pin: str, specs: Sequence[str], sources: Sources) -> bool:
        """Install a source archive with the setuptools, Cython and NumPy of its day, if that works.

        Those have to run on this Python, so the day is not before that had wheels of them.
        """
        has_terms = any(" --hash" in spec for spec in specs) or sources.get("config_settings")
        if has_terms or names_other_servers([], sources) or sources.get("without_pypi"):
            return False
        name, _, version = pin.partition("==")
        index = self._mirror or find_default_index(self._program)
        listed = wheel_reading.list_files(index, [name])[name] or []
        days = [file["day"] for file in listed if f"-{version}." in file["name"] and file["day"]]
        sites = glob.glob(glob.escape(self.root) + "/lib/python3.*")
        minors = [int(minor) for minor in re.findall(r"python3\.(\d+)t?$", "".join(sites[:1]))]
        if not (days and minors):
            return False
        day = max(min(days), f"{2012 + minors[0]}-03-01")  # 3.8 came out late in 2019, and so on.
        arguments = ["pip", "install", "--python", layout.get_python(self.root), "--no-deps"]
        arguments += [f"--exclude-newer={day}T23:59:59Z", "--no-binary=" + name, "--", pin]
        try:
            self._run_streaming(arguments, None, "could not build " + pin)
        except Problem as problem:
            if problem.code == "interrupted":
                raise
            return False
        return True

    def install_wheel(self, path: str, pin: str) -> str:
        """Install one file by its pin. uv's cache would take it for any other of that name."""
        arguments = ["pip", "install", "--python", layout.get_python(self.root), "--no-deps"]
        arguments += ["--no-cache", "--no-index", "--find-links", os.path.dirname(path), "--", pin]
        return self._run_streaming(arguments, None, "could not install " + pin)

    def _find_remedy(self, log: str, sources: Sources, constraints: Sequence[str]) -> List[str]:
        """Return the further arguments with which a failed install may succeed."""
        too_new = install_failure.list_too_new(log) if sources.get("as_of") else []
        if too_new:
            return [f"--exclude-newer-package={name}=false" for name in too_new]
        if install_failure.lacks_pkg_resources(log):
            older = write_lines([install_failure.OLDER_SETUPTOOLS])
            return ["--build-constraints=" + older] if system.IS_LINUX else []
        installed = list(distributions.list_installed(self.root))
        name = install_failure.find_undeclared_build(log, installed)
        if name is None or user_files.is_under_sudo():
            return []
        # uv keeps a wheel under its build's settings, so no other torch ever gets this one.
        inputs = [self.root, *constraints, self._env.get("TORCH_CUDA_ARCH_LIST", "")]
        mark = "wslcuda=" + files.hash_bytes(files.encode(" ".join(inputs)))
        if name:
            return [
                f"--no-build-isolation-package={name}",
                f"--config-settings-package={name}:{mark}",
            ]
        return ["--no-build-isolation", "--config-setting=" + mark]

    def install_exactly(
        self,
        wheels: Dict[str, LockedWheel],
        index: Optional[str],
        reinstall: Sequence[str],
        sources: Optional[Sources] = None,
    ) -> str:
        """Install these files and no others. Their hashes make it safe to take any index's."""
        arguments = [
            *self._build_install_arguments(reinstall),
            "--require-hashes",
            "--no-deps",
            *ANY_INDEX,
        ]
        arguments += ["--requirements", write_lines(format_hashed_pins(wheels))]
        places = select_places(sources or {})
        with self._using(places):
            failure = "could not install the locked wheels"
            return self._run_streaming(
                [*arguments, *build_source_arguments(places)], index, failure
            )

    def uninstall(self, names: Sequence[str]) -> str:
        arguments = ["pip", "uninstall", "--python", layout.get_python(self.root), "--", *names]
        return self._run_streaming(arguments, None, "could not remove " + ", ".join(names))

    def forget(self, name: str) -> None:
        """Drop a package from the cache, so that it is downloaded anew."""
        self._run_streaming(
            ["cache", "clean", "--force", "--", name], None, "uv's cache is damaged"
        )

    def find_python(self, version: str) -> Tuple[str, str]:
        arguments = ["python", "list", "--only-downloads", "--output-format", "json", version]
        result = shell.run([*self._build_argv(None), "--no-cache", *arguments], self._env, 120)
        shell.require(result, "mirror-unreachable", "uv cannot list its Pythons")
        return next(((each["key"], each["url"]) for each in json.loads(result.out)), ("", ""))

    def _build_install_arguments(self, reinstall: Sequence[str]) -> List[str]:
        # Or uv takes an installed 2.0.1+cpu for the wanted 2.0.1.
        # Only those that are there: it also makes uv pass over its cache.
        installed = distributions.list_installed(self.root) if reinstall else {}
        present = [name for name in reinstall if name in installed]
        again = [word for name in present for word in ("--reinstall-package", name)]
        held = ["--constraints", write_lines(self._held)] if self._held else []
        return ["pip", "install", "--python", layout.get_python(self.root), *again, *held]

    @contextlib.contextmanager
    def _using(self, sources: Sources, specs: Sequence[str] = ()) -> Iterator[None]:
        """Within the block, have these indexes come before PyPI, or in its place."""
        before, urls = (self._env, self._pypi_config), sources.get("indexes", [])
        self._env, config = dict(self._env), []
        if names_other_servers(specs, sources):
            self._env.update(network.build_netrc_without_default(self._mirror))
        for number, url in enumerate(urls):
            config += ["[[index]]", *self._name_index(f"index{number}", url)]
            # Few have upload times, and a date must not send uv on to PyPI for their packages.
            config += ["exclude-newer = false"] if sources.get("is_lenient") else []
        if sources.get("without_pypi"):
            for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL"):
                self._env.pop(name, None)
            self._pypi_config = [*config, "default = true"] if urls else ["no-index = true"]
        else:
            self._pypi_config = [*config, *self._pypi_config]
        try:
            yield
        finally:
            self._env, self._pypi_config = before

    def _name_index(self, name: str, url: str, login_url: str = "") -> List[str]:
        """Return an index's keys, and put its login where uv looks for that of this name."""
        variables = (f"UV_INDEX_{name.upper()}_{part}" for part in ("USERNAME", "PASSWORD"))
        self._env.update(zip(variables, network.get_active().find_login(login_url or url) or ()))
        return [f'name = "{name}"', "url = " + json.dumps(url)]

    def _build_argv(self, index: Optional[str]) -> List[str]:
        config = ["[[index]]", *self._describe_index(index)] if index else []
        return [self._program, "--config-file", write_lines([*config, *self._pypi_config])]

    def _describe_index(self, index: str, name: str = "wslcuda") -> List[str]:
        """Return the keys for a variant of torch's index, in whichever layout that has."""
        location = torch_index.locate_from_host(index)
        return [
            *self._name_index(
                name, location.url + "/" if location.is_flat else location.url, index
            ),
            'format = "{}"'.format("flat" if location.is_flat else "simple"),
            "ignore-error-codes = [403]",  # PyTorch's answer for a name that it lacks.
        ]

    def _run_streaming(self, arguments: List[str], index: Optional[str], failure: str) -> str:
        downloads = DownloadProgress()

        def is_progress(line: str) -> bool:
            progress = downloads.read(line)
            if progress:
                cli_socket.report(self._label, *progress)
            return bool(progress or _SPINNER.match(line))

        with self._using({}):  # So that the index's login reaches no later build.
            argv = [*self._build_argv(index), "--color", "auto", *arguments]
            status, log, _ = streaming.run(argv, self._env, is_progress)
        if status != 0:
            evidence = install_failure.extract_uv_error(log)
            raise install_failure.explain(failure, log, layout.get_python(self.root), evidence)
        return log


class Prefetcher(Uv):
    """This uv only fills the cache. No command does that alone, so it installs into a folder."""

    _label = cli_socket.PREFETCH_LABEL

    def _build_install_arguments(self, reinstall: Sequence[str]) -> List[str]:
        version = self._python
        # --python-version cannot name a free-threaded Python, so uv has to find or fetch one.
        is_free_threaded = version.endswith("t")
        python = [version] if is_free_threaded else [sys.executable, "--python-version", version]
        return ["pip", "install", "--no-build", "--prefix", self.root, "--python", *python]


def _may_need_new_tools(problem: Problem, sources: Sources) -> bool:
    """A date's setuptools may not run on this Python, or know no editable install."""
    return bool(sources.get("as_of")) and install_failure.is_failed_build(problem)


def find_default_index(program: str) -> str:
    """Return PyPI's own URL, as uv has it."""
    argv = [program, "pip", "compile", "--no-config", "--no-cache", "-"]
    env = {name: value for name, value in shell.build_environment().items() if name[:3] != "UV_"}
    result = shell.run([*argv, "--emit-index-url", "--no-python-downloads"], env, 20)
    return "".join(re.findall(r"--index-url (\S+)", result.out)[:1])


def names_other_servers(specs: Sequence[str], sources: Sources) -> bool:
    has_urls = any("://" in spec for spec in specs)
    return bool(has_urls or sources.get("indexes") or sources.get("find_links"))


def select_places(sources: Sources) -> Sources:
    return {"indexes": sources.get("indexes", []), "find_links": sources.get("find_links", [])}


def describe_failure(specs: Sequence[str]) -> str:
    return "could not install " + ", ".join(spec.partition(" --hash")[0] for spec in specs[:5])


def list_format_flags(sources: Sources) -> List[str]:
    """List --only-binary and --no-binary. To pip, :all: undoes whatever has come before it."""
    flags = [f"--only-binary={name}" for name in sources.get("only_binary", [])]
    flags += [f"--no-binary={name}" for name in sources.get("no_binary", [])]
    return sorted(flags, key=lambda flag: not flag.endswith(":all:"))


def build_source_arguments(sources: Sources) -> List[str]:
    """Return the flags for all but the indexes, whose logins go by their names in a file."""
    arguments = ["--find-links=" + url for url in sources.get("find_links", [])]
    if sources.get("as_of"):
        arguments.append(f"--exclude-newer={sources['as_of']}T23:59:59Z")
        undated = sources.get("undated", [])
        arguments += [f"--exclude-newer-package={name}=false" for name in undated]
    if sources.get("allows_prereleases"):
        arguments.append("--prerelease=allow")
    if sources.get("overrides"):
        arguments += ["--overrides", write_lines(sources["overrides"])]
    for name, settings in sources.get("config_settings", {}).items():
        arguments += [f"--config-settings-package={name}:{setting}" for setting in settings]
    return [*arguments, *list_format_flags(sources)]


def write_lines(lines: Sequence[str]) -> str:
    """Write the lines to a private temporary file, and return its path."""
    return tempfiles.write_private(files.encode("".join(line + "\n" for line in lines)))


def format_hashed_pins(wheels: Dict[str, LockedWheel]) -> List[str]:
    return [
        " --hash=sha256:".join([f"{name}=={wheel['version']}", *wheel["sha256"]])
        for name, wheel in wheels.items()
    ]


def find_python(options: InstallerOptions, version: str) -> Tuple[str, str]:
    """Return uv's own name for the Python that it would download, and its URL."""
    return Uv(str(options["uv"]), "/", options).find_python(version)


class DownloadProgress:
    """This adds up uv's progress bars. uv draws them as one line, and drops the finished ones."""

    def __init__(self) -> None:
        self._sizes: Dict[str, float] = {}

    def read(self, line: str) -> Optional[Tuple[float, int]]:
        """Return the fraction done and the total bytes, if `line` has bars."""
        left = 0.0
        bars = _BAR.findall(line)
        for name, done, done_unit, size, size_unit in bars:
            self._sizes[name] = float(size) * _SCALE[size_unit]
            left += self._sizes[name] - float(done) * _SCALE[done_unit]
        total = sum(self._sizes.values())
        return (1 - left / total, int(total)) if bars and total else None
