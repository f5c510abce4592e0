"""Drive pip, for where uv does not run. It does what `Uv` does, but downloads no Python."""

import contextlib
import os
import re
import tempfile
from typing import Dict, Iterator, List, Optional, Sequence

from . import causes, distro_pip, following, layout, network, shell, temporary
from .problem import Json, Problem
from .uv import hashed_lines, listed

# Any of these could make pip install something other than the plan showed, or elsewhere.
_STEERING = re.compile(r"PIP_(EXTRA_INDEX_URL|FIND_LINKS|TARGET|PREFIX|USER|UPGRADE|PRE|NO_DEPS)")


class Pip:
    """pip for one environment: `wanted` has its `path` and `pypi_mirror`."""

    def __init__(self, wanted: Json) -> None:
        self._venv: str = wanted["path"]
        self._python = [layout.python(self._venv), "-I", "-X", "utf8"]
        self._pypi: Optional[str] = wanted["pypi_mirror"]
        self._env = {k: v for k, v in shell.environment().items() if not _STEERING.fullmatch(k)}
        self._env.update(network.ca_variables(), PIP_DISABLE_PIP_VERSION_CHECK="1")

    def create(self, python: str) -> str:
        argv = [python, "-I", "-m", "venv", "--without-pip", self._venv]
        return self._run(argv, {}, f"could not create {self._venv}")

    def install(
        self,
        requirements: Sequence[str],
        index: Optional[str] = None,
        reinstall: Sequence[str] = (),
    ) -> str:
        # Alone and by force, or pip takes an installed 2.0.1+cpu for the wanted 2.0.1.
        pins = [each for each in requirements if re.split("[=< ]", each)[0] in reinstall]
        log = self._install(pins, ["--force-reinstall", "--no-deps"], index) if pins else ""
        return log + self._from_either(requirements, index)

    def add(self, specs: Sequence[str], constraints: Sequence[str]) -> str:
        return self._install(specs, [], None, constraints)

    def install_exactly(
        self, wheels: Dict[str, Json], index: Optional[str], reinstall: Sequence[str]
    ) -> str:
        """These files and no others, so it does not matter which index has them."""
        more = {"PIP_EXTRA_INDEX_URL": network.active().with_login(index)} if index else {}
        words = ["install", "--require-hashes", "--no-deps", "-r", listed(hashed_lines(wheels))]
        log = self.uninstall(reinstall) if reinstall else ""
        return log + self._pip(words, None, "could not install the locked wheels", [], more)

    def uninstall(self, names: Sequence[str]) -> str:
        words = ["uninstall", "--yes", "--", *names]
        return self._pip(words, None, "could not remove " + ", ".join(names), [], {})

    def _from_either(self, specs: Sequence[str], index: Optional[str]) -> str:
        """Never from both at once, where the higher version would win."""
        try:
            return self._install(specs, [], index)
        except Problem as problem:
            if not index or "No matching distribution" not in problem.log:
                raise
        return self._install(specs, [], None)

    def _install(
        self, specs: Sequence[str], flags: List[str], index: Optional[str], held: Sequence[str] = ()
    ) -> str:
        words = ["install", "--progress-bar", "off", "--no-compile", *flags, "-r", listed(specs)]
        return self._pip(words, index, "could not install " + ", ".join(specs[:5]), held, {})

    def _pip(
        self, words: List[str], index: Optional[str], failure: str, held: Sequence[str], env: Json
    ) -> str:
        # In place of the environment's own, which pin the torch that is being replaced.
        pins = layout.as_url(listed(held))
        env = {**env, "PIP_CONSTRAINT": pins, "PIP_BUILD_CONSTRAINT": pins}
        url = index or self._pypi
        env.update({"PIP_INDEX_URL": network.active().with_login(url)} if url else {})
        with self._program() as pip:
            return self._run([*self._python, *pip, "--no-input", *words], env, failure)

    @contextlib.contextmanager
    def _program(self) -> Iterator[List[str]]:
        """The environment's own pip, or the distro's: Debian packages ensurepip apart."""
        script = layout.scripts(self._venv) + ("/pip3.exe" if os.name == "nt" else "/pip3")
        try:
            if not os.path.exists(script):
                self._run([*self._python, "-m", "ensurepip"], {}, f"{self._venv} has no pip")
        except Problem as problem:
            if "No module named ensurepip" not in problem.log or not distro_pip.is_available():
                raise
        else:
            yield ["-m", "pip"]
            return
        with tempfile.TemporaryDirectory(prefix="wslcuda-pip-", dir=temporary.folder()) as folder:
            yield distro_pip.unpack(folder, "install-failed")

    def _run(self, argv: List[str], env: Json, failure: str) -> str:
        status, log, _ = following.run(argv, {**self._env, **env})
        if status != 0:
            problem = Problem("install-failed", failure, shell.telling_lines(log), log=log)
            raise causes.explained(problem)
        return log
