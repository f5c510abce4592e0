"""Drive uv, the installer of wheels and Pythons."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import tempfile
import termios
from typing import Dict, Iterator, List, Optional, Sequence, Tuple

from . import shell, watcher
from .problem import Json, Problem

# Any of these could make uv install something other than the plan showed.
_STEERING = re.compile(
    r"UV_(BUILD_CONSTRAINT|CONSTRAINT|OVERRIDE|EXCLUDE\w*|INDEX|EXTRA_INDEX_URL|INDEX_STRATEGY"
    r"|FIND_LINKS|TORCH_BACKEND|PYTHON|SYSTEM_PYTHON|(NO_)?MANAGED_PYTHON|PYTHON_PREFERENCE"
    r"|CONFIG_FILE|NO_CONFIG|VENV_\w+|REQUIRE_HASHES)"
)
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_AMOUNT = r"([\d.]+) ?([KMG]?)i?B"
_SCALE = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
_BAR = re.compile(rf"(\S+) +-+ +{_AMOUNT}/{_AMOUNT}")
_SPINNER = re.compile(r"\s*[\u2800-\u28ff\u2588\u2591]")


class Uv:
    """uv for one environment: `wanted` has its `path`, `pypi_mirror` and `python_mirror`."""

    def __init__(self, program: str, wanted: Json) -> None:
        self._program = program
        self._venv: str = wanted["path"]
        self._env = {
            name: value
            for name, value in shell.environment().items()
            if not _STEERING.fullmatch(name)
        }
        self._env.update(UV_SYSTEM_CERTS="1", TERM="xterm")
        if wanted["pypi_mirror"]:
            self._env["UV_DEFAULT_INDEX"] = wanted["pypi_mirror"]
        if wanted["python_mirror"]:
            self._env["UV_PYTHON_DOWNLOADS_JSON_URL"] = wanted["python_mirror"]

    def create(self, python: str) -> str:
        """`python` is a path, or a version: the system's if it has that one, else uv's own."""
        if "/" not in python and os.path.exists("/usr/bin/python" + python):
            python = "/usr/bin/python" + python
        managed = [] if "/" in python else ["--managed-python"]
        words = ["venv", "--no-project", *managed, "--python", python, "--", self._venv]
        return self._follow(words, "", f"could not create {self._venv}")

    def install(
        self,
        requirements: Sequence[str],
        index: Optional[str] = None,
        reinstall: Sequence[str] = (),
    ) -> str:
        """A name that `index` has comes from there alone, so PyPI cannot shadow it."""
        # PyTorch's index answers 403 for a name that it lacks.
        config = (
            f"[[index]]\nurl = {json.dumps(index)}\nignore-error-codes = [403]\n" if index else ""
        )
        # Or uv takes an installed 2.0.1+cpu for the wanted 2.0.1.
        again = [word for name in reinstall for word in ("--reinstall-package", name)]
        words = [
            "pip",
            "install",
            "--python",
            self._venv + "/bin/python",
            *again,
            "--",
            *requirements,
        ]
        return self._follow(words, config, "could not install " + ", ".join(requirements))

    def uninstall(self, names: Sequence[str]) -> str:
        words = ["pip", "uninstall", "--python", self._venv + "/bin/python", "--", *names]
        return self._follow(words, "", "could not remove " + ", ".join(names))

    def require_pypi(self) -> None:
        words = ["pip", "compile", "--no-deps", "--no-python-downloads", "-"]
        result = self._ask(words, stdin="pip\n")
        if result.status != 0:
            hint = "Check the network, or name a mirror with --pypi-mirror."
            raise Problem(
                "mirror-unreachable", "PyPI does not answer", _explanation(result.text), hint
            )

    def python_url(self, version: str) -> Optional[str]:
        words = ["python", "list", "--only-downloads", "--output-format", "json", version]
        result = shell.require(self._ask(words), "mirror-unreachable", "uv cannot list its Pythons")
        return next((str(each["url"]) for each in json.loads(result.out)), None)

    def _ask(self, words: List[str], stdin: str = "") -> shell.Result:
        argv = [self._program, "--no-config", "--no-cache", *words]
        return shell.run(argv, self._env, timeout=120, stdin=stdin)

    def _follow(self, words: List[str], config: str, failure: str) -> str:
        watcher.stop_if_abandoned()
        lines: List[str] = []
        downloads = Downloads()
        # uv shows how far its downloads are only to a terminal.
        reader, writer = pty.openpty()
        fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 200, 1000, 0, 0))
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as file, open(reader, "rb", 0):
            file.write(config)
            file.flush()
            with subprocess.Popen(
                [self._program, "--color", "auto", "--config-file", file.name, *words],
                stdin=subprocess.DEVNULL,
                stdout=writer,
                stderr=writer,
                env=self._env,
                cwd="/",
            ) as process:
                os.close(writer)
                for line in _terminal_lines(reader):
                    progress = downloads.read(line)
                    if progress:
                        watcher.report("downloading", *progress)
                        watcher.stop_if_abandoned(process)
                    elif line.strip() and not _SPINNER.match(line):
                        lines.append(line.rstrip() + "\n")
        log = shell.redact("".join(lines))
        if process.returncode != 0:
            raise Problem("install-failed", failure, _explanation(log), log=log)
        return log


class Downloads:
    """Adds up uv's progress bars. It draws them all as one line, and drops the finished ones."""

    def __init__(self) -> None:
        self._sizes: Dict[str, float] = {}

    def read(self, line: str) -> Optional[Tuple[float, int]]:
        """The fraction done and the bytes in all, if `line` has bars."""
        left = 0.0
        bars = _BAR.findall(line)
        for name, done, done_unit, size, size_unit in bars:
            self._sizes[name] = float(size) * _SCALE[size_unit]
            left += self._sizes[name] - float(done) * _SCALE[done_unit]
        total = sum(self._sizes.values())
        return (1 - left / total, int(total)) if bars and total else None


def _terminal_lines(descriptor: int) -> Iterator[str]:
    pending = b""
    while True:
        try:
            chunk = os.read(descriptor, 65536)
        except OSError:  # How a terminal says that its writer has gone.
            chunk = b""
        *lines, pending = re.split(rb"[\r\n]", pending + (chunk or b"\n"))
        for line in lines:
            yield re.sub(" {4,}", "  ", _ESCAPE.sub("", line.decode("utf-8", "replace")))
        if not chunk:
            return


def _explanation(output: str) -> List[str]:
    """uv ends with its error and the chain of causes."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    starts = [number for number, line in enumerate(lines) if line.startswith(("error", "\u00d7"))]
    return lines[starts[0] :][:6] if starts else lines[-6:]
