"""Drive uv, the installer of wheels and Pythons."""

import contextlib
import json
import os
import re
import sys
import tempfile
from typing import Dict, Iterator, List, Optional, Sequence, Tuple

from ..base import (
    cli_socket,
    distributions,
    failure_hints,
    files,
    layout,
    shell,
    streaming,
    system,
    tempfiles,
)
from ..base.problem import Problem
from ..net import network
from . import build_remedies, index_config, install_failure, torch_index, uv_progress
from .installer_options import InstallerOptions, LockedWheel, Sources

# Any of these could make uv install something other than the plan showed, or unverified.
_IGNORED_VARIABLES = re.compile(
    r"UV_(BUILD_CONSTRAINT|CONSTRAINT|OVERRIDE|EXCLUDE\w*|INDEX|EXTRA_INDEX_URL|INDEX_STRATEGY"
    r"|FIND_LINKS|TORCH_BACKEND|PYTHON|SYSTEM_PYTHON|(NO_)?MANAGED_PYTHON|PYTHON_PREFERENCE"
    r"|CONFIG_FILE|NO_CONFIG|VENV_\w+|REQUIRE_HASHES|NO_VERIFY_HASHES|INSECURE_HOST)"
)
ANY_INDEX = ("--index-strategy", "unsafe-first-match")
# Both indexes are trusted, and torch's has stale versions of what it mirrors.
_NEWEST_OF_BOTH = ("--index-strategy", "unsafe-best-match")
_LOOK_AHEAD_S = 60
PYTHON_RELEASES = "https://github.com/astral-sh/python-build-standalone/releases/download"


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
            arguments += _NEWEST_OF_BOTH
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
        while True:
            try:
                with self._using(sources, specs):
                    return self._run_streaming(arguments, None, describe_failure(specs))
            except Problem as problem:
                remedy = self._find_remedy(problem.log, sources, constraints)
                if not remedy or remedy[0] in arguments:
                    raise
                arguments += remedy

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
        if build_remedies.lacks_pkg_resources(log):
            older = write_lines([build_remedies.OLDER_SETUPTOOLS])
            return ["--build-constraints=" + older] if system.IS_LINUX else []
        installed = list(distributions.list_installed(self.root))
        name = build_remedies.find_undeclared_build(log, installed)
        if name is None or (system.IS_LINUX and os.geteuid() == 0):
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

    def require_resolvable(self, requirements: Sequence[str], index: Optional[str]) -> None:
        """Refuse a torch whose dependencies no index has. It builds nothing, and waits little."""
        arguments = ["pip", "compile", "--no-build", "--no-python-downloads", *_NEWEST_OF_BOTH]
        arguments += [*self._build_python_arguments(), "-"]
        result = self._query(arguments, "\n".join(requirements), index, _LOOK_AHEAD_S)
        if _is_surely_unsolvable(result):
            hint = "If a mirror lacks it, name another with --pypi-mirror. Else try another torch."
            message = "torch's dependencies cannot be installed"
            raise Problem(
                "no-solution", message, install_failure.extract_uv_error(result.text), hint
            )

    def require_addable(self, specs: Sequence[str], constraints: Sequence[str]) -> None:
        """Refuse specs that cannot be met. It builds nothing, so one without a wheel passes."""
        arguments = ["pip", "compile", "--no-deps", "--no-build", "--no-python-downloads"]
        arguments += [
            *self._build_python_arguments(),
            "--constraints",
            write_lines(constraints),
            "-",
        ]
        result = self._query(arguments, "\n".join(specs))
        if not _is_surely_unsolvable(result):
            return
        error = " ".join(result.err.split())
        conflicts = ", ".join(constraint for constraint in constraints if constraint in error)
        hint = f"This torch needs {conflicts}." if conflicts else "Check the name and the version."
        evidence = install_failure.extract_uv_error(result.text)
        raise Problem("no-solution", "the further packages cannot be installed", evidence, hint)

    def predict_versions(
        self,
        requirements: Sequence[str],
        index: Optional[str],
        present: Dict[str, str],
        excluded: Sequence[str],
    ) -> Optional[Dict[str, str]]:
        """Return the versions that an install would end with; None if only a build could tell.

        A dry run will not do: it starts the environment's Python before any consent.
        """
        arguments = ["pip", "compile", "--no-build", "--no-annotate", "--no-python-downloads"]
        arguments += [*self._build_python_arguments(), *_NEWEST_OF_BOTH]
        arguments += ["--excludes", write_lines(excluded)]
        result = self._query_preferring(present, arguments, requirements, index, _LOOK_AHEAD_S)
        return None if result.status else dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", result.out))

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

    def compile(
        self,
        requirements: Sequence[str],
        index: Optional[str],
        preferred: Dict[str, str],
        with_dependencies: bool = True,
        may_build: bool = True,
    ) -> Dict[str, LockedWheel]:
        """Resolve each package to a version and hashes, keeping a `preferred` one if possible."""
        arguments = [
            "pip",
            "compile",
            "--generate-hashes",
            "--no-annotate",
            "--no-python-downloads",
        ]
        arguments += [*self._build_python_arguments(), *_NEWEST_OF_BOTH]
        if not with_dependencies:
            arguments.append("--no-deps")
        if not may_build:
            arguments.append("--no-build")
        result = self._query_preferring(preferred, arguments, requirements, index)
        if result.status != 0:
            code = "no-solution" if "No solution found" in result.err else "install-failed"
            evidence = install_failure.extract_uv_error(result.text)
            raise failure_hints.explain(Problem(code, "uv cannot resolve the wheels", evidence))
        entries = re.findall(r"(?m)^([\w.-]+)==(\S+)((?:.*\\\n)*.*)", result.out)
        return {
            name: {"version": version, "sha256": re.findall("sha256:([0-9a-f]{64})", hashes)}
            for name, version, hashes in entries
        }

    def uninstall(self, names: Sequence[str]) -> str:
        arguments = ["pip", "uninstall", "--python", layout.get_python(self.root), "--", *names]
        return self._run_streaming(arguments, None, "could not remove " + ", ".join(names))

    def forget(self, name: str) -> None:
        """Drop a package from the cache, so that it is downloaded anew."""
        self._run_streaming(
            ["cache", "clean", "--force", "--", name], None, "uv's cache is damaged"
        )

    def require_pypi(self) -> None:
        arguments = ["pip", "compile", "--no-deps", "--no-python-downloads", "-"]
        result = self._query(arguments, stdin="pip\n")
        if result.status != 0:
            hint = "Check the network, or name a mirror with --pypi-mirror."
            evidence = install_failure.extract_uv_error(result.text)
            raise failure_hints.explain(
                Problem("mirror-unreachable", "PyPI does not answer", evidence, hint)
            )

    def find_python_url(self, version: str) -> Optional[str]:
        return self.find_python(version)[1] or None

    def find_python(self, version: str) -> Tuple[str, str]:
        arguments = ["python", "list", "--only-downloads", "--output-format", "json", version]
        result = shell.require(
            self._query(arguments), "mirror-unreachable", "uv cannot list its Pythons"
        )
        return next(((each["key"], each["url"]) for each in json.loads(result.out)), ("", ""))

    def _build_python_arguments(self) -> List[str]:
        return ["--python-version", self._python.rstrip("t")]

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

    def _name_index(self, name: str, url: str) -> List[str]:
        """Return an index's keys, and put its login where uv looks for that of this name."""
        variables = (f"UV_INDEX_{name.upper()}_{part}" for part in ("USERNAME", "PASSWORD"))
        self._env.update(zip(variables, network.get_active().find_login(url) or ()))
        return [f'name = "{name}"', "url = " + json.dumps(url)]

    def _build_argv(self, index: Optional[str]) -> List[str]:
        config = ["[[index]]", *self._describe_index(index)] if index else []
        return [self._program, "--config-file", write_lines([*config, *self._pypi_config])]

    def _describe_index(self, index: str) -> List[str]:
        location = torch_index.locate_from_host(index)
        return [
            'name = "wslcuda"',
            "url = " + json.dumps(location.url + "/" if location.is_flat else location.url),
            'format = "{}"'.format("flat" if location.is_flat else "simple"),
            "ignore-error-codes = [403]",  # PyTorch's answer for a name that it lacks.
        ]

    def _build_environment(self, index: Optional[str]) -> Dict[str, str]:
        names = ("UV_INDEX_WSLCUDA_USERNAME", "UV_INDEX_WSLCUDA_PASSWORD")
        return {**self._env, **dict(zip(names, network.get_active().find_login(index or "") or ()))}

    def _query(
        self, arguments: List[str], stdin: str = "", index: Optional[str] = None, limit_s: int = 0
    ) -> shell.Result:
        # An index that has no metadata beside its wheels makes uv read into each.
        limit_s = limit_s or (1800 if index else 120)
        argv = [*self._build_argv(index), "--no-cache", *arguments]
        with tempfile.TemporaryDirectory(prefix="wslcuda-uv-") as folder:
            # After a 403, uv looks into its store of logins, and would create that.
            has_store = os.path.isdir(os.path.expanduser("~/.local/share/uv/credentials"))
            store = {} if has_store else {"UV_CREDENTIALS_DIR": folder}
            return shell.run(argv, {**store, **self._build_environment(index)}, limit_s, stdin)

    def _query_preferring(
        self,
        preferred: Dict[str, str],
        arguments: List[str],
        requirements: Sequence[str],
        index: Optional[str],
        limit_s: int = 0,
    ) -> shell.Result:
        with tempfile.TemporaryDirectory(prefix="wslcuda-lock-") as folder:
            # uv keeps to the pins that its output file already has.
            pins = "".join(f"{name}=={version}\n" for name, version in preferred.items())
            files.write(folder + "/pins.txt", pins.encode())
            arguments = [*arguments, "--output-file", folder + "/pins.txt", "-"]
            return self._query(arguments, "\n".join(requirements), index, limit_s)

    def _run_streaming(self, arguments: List[str], index: Optional[str], failure: str) -> str:
        downloads = uv_progress.DownloadProgress()

        def is_progress(line: str) -> bool:
            progress = downloads.read(line)
            if progress:
                cli_socket.report(self._label, *progress)
            return bool(progress or uv_progress.SPINNER.match(line))

        argv = [*self._build_argv(index), "--color", "auto", *arguments]
        status, log, _ = streaming.run(argv, self._build_environment(index), is_progress)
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


def _is_surely_unsolvable(result: shell.Result) -> bool:
    """Tell whether uv found no solution, and not just for a missing or damaged wheel."""
    error = " ".join(result.err.split())
    is_in_doubt = re.search("usable wheels|building from source|invalid package format", error)
    return "No solution found" in error and not is_in_doubt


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
