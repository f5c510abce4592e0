"""Drive pip, for where uv does not run. It does what `Uv` does, but downloads no Python."""

import contextlib
import os
import re
import shlex
import tempfile
from typing import Callable, Dict, Iterator, List, Optional, Sequence

from ..base import distributions, layout, shell, streaming, tempfiles
from ..base.problem import Problem
from ..net import network
from . import distro_pip, index_config, install_failure, torch_index
from .installer_options import UNGUARDED, LockedWheel, Sources
from .uv import (
    describe_failure,
    format_hashed_pins,
    list_format_flags,
    names_other_servers,
    select_places,
    write_lines,
)

# Any of these could make pip install something other than the plan showed, or elsewhere.
_IGNORED_VARIABLES = re.compile(
    r"PIP_(EXTRA_INDEX_URL|FIND_LINKS|TARGET|PREFIX|USER|UPGRADE|PRE|NO_DEPS)"
)
# Or pip takes an installed 2.0.1+cpu for the wanted 2.0.1.
_FORCE_REINSTALL = ["--force-reinstall", "--no-deps"]
# pip's cache, like uv's, would hand a wheel to an environment with another torch.
_WITH_THIS_TORCH = ["--no-deps", "--no-build-isolation", "--use-pep517", "--no-cache-dir"]


class Pip:
    """This runs pip for the environment at `root`."""

    def __init__(self, root: str, pypi_mirror: Optional[str]) -> None:
        self.root = root
        self._python = [layout.get_python(root), "-I", "-X", "utf8"]
        self._pypi = pypi_mirror
        self._held: List[str] = []
        self._env = {
            name: value
            for name, value in shell.build_environment().items()
            if not _IGNORED_VARIABLES.fullmatch(name)
        }
        self._env.update(network.build_ca_variables(), PIP_DISABLE_PIP_VERSION_CHECK="1")
        self._env["PIP_REQUIRE_VIRTUALENV"] = "false"  # To pip, conda's environment is none.

    def create(self, python: str) -> str:
        argv = [python, "-I", "-m", "venv", "--without-pip", self.root]
        return self._run(argv, {}, f"could not create {self.root}")

    def hold(self, pins: Dict[str, str]) -> None:
        """Have each later install take these versions of whichever of them it needs."""
        held = [f"{name}=={version}" for name, version in pins.items()]
        self._held = ["--constraint", write_lines(held)] if held else []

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
        pins = _select_by_name(requirements, reinstall)
        log = self._install(pins, _FORCE_REINSTALL, {}) if pins else ""
        flags = ["--constraint", write_lines(provided)] if provided else []
        return log + self._install(requirements, flags, _extend_pypi(extra_index))

    def install_from(
        self, index: str, requirements: Sequence[str], reinstall: Sequence[str] = ()
    ) -> str:
        """Install just these, never with PyPI beside `index`: the higher version would win."""
        pins = _select_by_name(requirements, reinstall)
        log = self._install(pins, _FORCE_REINSTALL, _replace_pypi(index)) if pins else ""
        return log + self._install(requirements, ["--no-deps"], _replace_pypi(index))

    def add(
        self,
        specs: Sequence[str],
        constraints: Sequence[str],
        sources: Optional[Sources] = None,
        with_dependencies: bool = True,
        reinstall: Sequence[str] = (),
    ) -> str:
        """Install further packages. pip knows no date, so only the held versions keep to it."""
        sources = sources or {}
        # As a flag: an older pip hands the variable on to an isolated build.
        plain = [line.partition(" --hash")[0] for line in constraints]  # One would need them all.
        flags = ["--constraint", write_lines(plain), *_build_source_flags(sources)]
        if with_dependencies and sources.get("overrides"):
            message = "pip cannot follow the project's override-dependencies"
            raise Problem("bad-setting", message, hint="Leave out --installer pip.")
        if not with_dependencies:
            flags.append("--no-deps")
        log = self.uninstall(reinstall) if reinstall else ""
        lines = [_add_config_settings(spec, sources) for spec in specs]
        return log + self._install(lines, flags, self._build_index_variables(specs, sources))

    def install_wheel(self, path: str, pin: str) -> str:
        """Install one file by its pin, so that no record of the environment names its path."""
        flags = ["--no-deps", "--no-index", "--find-links", os.path.dirname(path)]
        arguments = ["install", "--progress-bar", "off", "--no-compile", *flags, "--", pin]
        try:
            return self._run_pip(arguments, "could not install " + pin, {})
        except Problem as problem:
            # A release workflow that adds the label by renaming the file leaves it out within.
            if "inconsistent version" not in problem.log:
                raise
        return self._run_pip([*arguments[:-1], path], "could not install " + pin, {})

    def install_into(self, folder: str, specs: Sequence[str], constraints: Sequence[str]) -> None:
        arguments = ["install", "--target", folder, "--constraint", write_lines(constraints)]
        arguments += ["--no-compile", "-r", write_lines(specs)]
        self._run_pip(arguments, "could not install what the build needs: " + ", ".join(specs), {})

    def download(self, spec: str, sources: Sources, folder: str, variables: Dict[str, str]) -> None:
        """Download one package. A source stays unpacked in TMPDIR."""
        variables = {**variables, **self._build_index_variables([spec], sources)}
        arguments = ["download", *_WITH_THIS_TORCH, "--no-clean", "--dest", folder]
        arguments += [*_build_source_flags(sources), "-r", write_lines([spec])]
        self._run_pip(arguments, "could not download " + shell.redact(spec), variables)

    def build(
        self,
        source: str,
        output: Optional[str],
        variables: Dict[str, str],
        follow: Callable[[str], None],
        config_settings: Sequence[str] = (),
    ) -> shell.Result:
        """Build a wheel into `output`. Without one, install the source as editable."""
        verb = ["wheel", "--wheel-dir", output] if output else ["install"]
        verb += ["--config-settings=" + setting for setting in config_settings]
        arguments = [*verb, "-v", *_WITH_THIS_TORCH, *([] if output else ["-e"]), source]
        env = {**self._env, **self._build_variables(), **variables}
        with self._provide_pip() as pip:
            return streaming.run([*self._python, *pip, "--no-input", *arguments], env, None, follow)

    def install_exactly(
        self,
        wheels: Dict[str, LockedWheel],
        index: Optional[str],
        reinstall: Sequence[str],
        sources: Optional[Sources] = None,
    ) -> str:
        """Install these files and no others. Their hashes make it safe to take any index's."""
        arguments = [
            "install",
            "--require-hashes",
            "--no-deps",
            "-r",
            write_lines(format_hashed_pins(wheels)),
        ]
        log = self.uninstall(reinstall) if reinstall else ""
        places, torchs = select_places(sources or {}), _extend_pypi(index)
        env = self._build_index_variables([], places)
        extra = [each.get("PIP_EXTRA_INDEX_URL", "") for each in (torchs, env)]
        env = {**torchs, **env, "PIP_EXTRA_INDEX_URL": " ".join(extra).strip()}
        arguments += _build_source_flags(places)
        return log + self._run_pip(arguments, "could not install the locked wheels", env)

    def uninstall(self, names: Sequence[str]) -> str:
        arguments = ["uninstall", "--yes", "--", *names]
        return self._run_pip(arguments, "could not remove " + ", ".join(names), {})

    def forget(self, name: str) -> None:
        """Do nothing: pip's cache shares no file with an environment."""

    def _install(self, specs: Sequence[str], flags: List[str], sources: Dict[str, str]) -> str:
        arguments = [
            "install",
            "--progress-bar",
            "off",
            "--no-compile",
            *flags,
            *self._held,
            "-r",
            write_lines(specs),
        ]
        return self._run_pip(arguments, describe_failure(specs), sources)

    def _run_pip(self, arguments: List[str], failure: str, sources: Dict[str, str]) -> str:
        with self._provide_pip() as pip:
            argv = [*self._python, *pip, "--no-input", *arguments]
            return self._run(argv, _join_sources(self._build_variables(), sources), failure)

    def _build_index_variables(self, specs: Sequence[str], sources: Sources) -> Dict[str, str]:
        """Name the indexes, with their logins. A space sets aside what pip.conf has."""
        urls = list(map(network.get_active().insert_login, sources.get("indexes", [])))
        env = {"PIP_EXTRA_INDEX_URL": " ".join(urls)} if urls else {}
        if sources.get("without_pypi"):
            env = {"PIP_INDEX_URL": urls[-1]} if urls else {"PIP_NO_INDEX": "true"}
            env.update(PIP_EXTRA_INDEX_URL=" ".join(urls[:-1]) or " ", PIP_FIND_LINKS=" ")
        if names_other_servers(specs, sources):
            env.update(network.build_netrc_without_default(self._pypi))
        return env

    def _build_variables(self) -> Dict[str, str]:
        # In place of the environment's own, which pin the torch that is being replaced.
        env = {"PIP_CONSTRAINT": layout.to_url(write_lines([])), UNGUARDED: "1"}
        return {**env, **index_config.build_pip_variables(self._pypi)}

    @contextlib.contextmanager
    def _provide_pip(self) -> Iterator[List[str]]:
        """Yield the arguments that run the environment's pip, or apt's if it has no ensurepip."""
        name = "pip3.exe" if os.name == "nt" else "pip3"
        script = f"{layout.get_scripts_folder(self.root)}/{name}"
        try:
            if not os.path.exists(script):
                self._run([*self._python, "-m", "ensurepip"], {}, f"{self.root} has no pip")
        except Problem as problem:
            if "No module named ensurepip" not in problem.log or not distro_pip.is_available():
                raise
        else:
            yield ["-m", "pip"]
            return
        with tempfile.TemporaryDirectory(
            prefix="wslcuda-pip-", dir=tempfiles.find_temp_folder()
        ) as folder:
            yield distro_pip.unpack(folder, "install-failed")

    def _run(self, argv: List[str], env: Dict[str, str], failure: str) -> str:
        status, log, _ = streaming.run(argv, {**self._env, **env})
        if status != 0:
            raise install_failure.explain(
                failure, log, self._python[0], shell.find_error_lines(log)
            )
        return log


def _build_source_flags(sources: Sources) -> List[str]:
    flags = ["--find-links=" + url for url in sources.get("find_links", [])]
    flags += list_format_flags(sources)
    return [*flags, "--pre"] if sources.get("allows_prereleases") else flags


def _add_config_settings(spec: str, sources: Sources) -> str:
    name = distributions.parse_name(spec)
    settings = sources.get("config_settings", {}).get(name, [])
    return spec + "".join(f" --config-settings={shlex.quote(each)}" for each in settings)


def _select_by_name(requirements: Sequence[str], names: Sequence[str]) -> List[str]:
    return [line for line in requirements if distributions.parse_name(line) in names]


def _replace_pypi(index: str) -> Dict[str, str]:
    location = torch_index.locate_from_host(index)
    if location.is_flat:
        return {**_extend_pypi(index), "PIP_NO_INDEX": "true"}
    return {"PIP_INDEX_URL": network.get_active().insert_login(location.url)}


def _extend_pypi(index: Optional[str]) -> Dict[str, str]:
    if not index:
        return {}
    location = torch_index.locate_from_host(index)
    url = network.get_active().insert_login(location.url)
    return {"PIP_FIND_LINKS": url + "/"} if location.is_flat else {"PIP_EXTRA_INDEX_URL": url}


def _join_sources(env: Dict[str, str], sources: Dict[str, str]) -> Dict[str, str]:
    """Add further sources to PyPI's. Where that is a folder, another index is the only index."""
    if "PIP_NO_INDEX" not in env:
        return {**env, **sources}
    index = sources.get("PIP_INDEX_URL") or "".join(
        sources.get("PIP_EXTRA_INDEX_URL", "").split()[:1]
    )
    if index:
        return {**env, **sources, "PIP_NO_INDEX": "false", "PIP_INDEX_URL": index}
    folders = [env["PIP_FIND_LINKS"], sources.get("PIP_FIND_LINKS", "")]
    return {**env, **sources, "PIP_FIND_LINKS": " ".join(folders).strip()}
