"""Drive uv, the installer of wheels and Pythons."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import tempfile
import termios
from typing import Dict, Iterator, List, Optional, Sequence, Tuple

from . import causes, files, network, shell, temporary, watcher
from .problem import Json, Problem

# Any of these could make uv install something other than the plan showed, or unverified.
_STEERING = re.compile(
    r"UV_(BUILD_CONSTRAINT|CONSTRAINT|OVERRIDE|EXCLUDE\w*|INDEX|EXTRA_INDEX_URL|INDEX_STRATEGY"
    r"|FIND_LINKS|TORCH_BACKEND|PYTHON|SYSTEM_PYTHON|(NO_)?MANAGED_PYTHON|PYTHON_PREFERENCE"
    r"|CONFIG_FILE|NO_CONFIG|VENV_\w+|REQUIRE_HASHES|NO_VERIFY_HASHES|INSECURE_HOST)"
)
_ANY_INDEX = ("--index-strategy", "unsafe-first-match")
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
        self._env.update(network.ca_variables(), UV_SYSTEM_CERTS="1", TERM="xterm")
        self._python = wanted.get("python_version")
        with_login = network.active().with_login
        if wanted["pypi_mirror"]:
            self._env["UV_DEFAULT_INDEX"] = with_login(wanted["pypi_mirror"])
        if wanted["python_mirror"]:
            self._env["UV_PYTHON_DOWNLOADS_JSON_URL"] = with_login(wanted["python_mirror"])

    def create(self, python: str) -> str:
        """`python` is a path, or a version: the system's if it has that one, else uv's own."""
        if "/" not in python and os.path.exists("/usr/bin/python" + python):
            python = "/usr/bin/python" + python
        managed = [] if "/" in python else ["--managed-python"]
        words = ["venv", "--no-project", *managed, "--python", python, "--", self._venv]
        return self._follow(words, None, f"could not create {self._venv}")

    def install(
        self,
        requirements: Sequence[str],
        index: Optional[str] = None,
        reinstall: Sequence[str] = (),
    ) -> str:
        """A name that `index` has comes from there alone, so PyPI cannot shadow it."""
        words = [*self._install_words(reinstall), "--", *requirements]
        return self._follow(words, index, "could not install " + ", ".join(requirements))

    def install_exactly(
        self, wheels: Dict[str, Json], index: Optional[str], reinstall: Sequence[str]
    ) -> str:
        """These files and no others, so it does not matter which index has them."""
        lines = (
            " --hash=sha256:".join([f"{name}=={each['version']}", *each["sha256"]]) + "\n"
            for name, each in wheels.items()
        )
        listed = ["--requirements", temporary.private_path("".join(lines).encode())]
        words = [*self._install_words(reinstall), "--require-hashes", "--no-deps", *_ANY_INDEX]
        return self._follow([*words, *listed], index, "could not install the locked wheels")

    def compile(
        self,
        requirements: Sequence[str],
        index: Optional[str],
        preferred: Dict[str, str],
        with_dependencies: bool = True,
    ) -> Dict[str, Json]:
        """Each package's version and hashes. It keeps a `preferred` version where that can be."""
        words = ["pip", "compile", "--generate-hashes", "--no-annotate", "--no-python-downloads"]
        words += ["--python-version", str(self._python).rstrip("t"), *_ANY_INDEX]
        words += ["--no-deps"] * (not with_dependencies)
        with tempfile.TemporaryDirectory(prefix="wslcuda-lock-") as folder:
            # uv keeps to the pins that its output file already has.
            pins = "".join(f"{name}=={version}\n" for name, version in preferred.items())
            files.write(folder + "/pins.txt", pins.encode())
            words += ["--output-file", folder + "/pins.txt", "-"]
            result = self._ask(words, "\n".join(requirements), index)
        if result.status != 0:
            code = "no-solution" if "No solution found" in result.err else "install-failed"
            said = _explanation(result.text)
            raise causes.explained(Problem(code, "uv cannot resolve the wheels", said))
        entries = re.findall(r"(?m)^([\w.-]+)==(\S+)((?:.*\\\n)*.*)", result.out)
        return {
            name: {"version": version, "sha256": re.findall("sha256:([0-9a-f]{64})", hashes)}
            for name, version, hashes in entries
        }

    def uninstall(self, names: Sequence[str]) -> str:
        words = ["pip", "uninstall", "--python", self._venv + "/bin/python", "--", *names]
        return self._follow(words, None, "could not remove " + ", ".join(names))

    def require_pypi(self) -> None:
        words = ["pip", "compile", "--no-deps", "--no-python-downloads", "-"]
        result = self._ask(words, stdin="pip\n")
        if result.status != 0:
            hint = "Check the network, or name a mirror with --pypi-mirror."
            said = _explanation(result.text)
            raise causes.explained(
                Problem("mirror-unreachable", "PyPI does not answer", said, hint)
            )

    def python_url(self, version: str) -> Optional[str]:
        words = ["python", "list", "--only-downloads", "--output-format", "json", version]
        result = shell.require(self._ask(words), "mirror-unreachable", "uv cannot list its Pythons")
        return next((str(each["url"]) for each in json.loads(result.out)), None)

    def _install_words(self, reinstall: Sequence[str]) -> List[str]:
        # Or uv takes an installed 2.0.1+cpu for the wanted 2.0.1.
        again = [word for name in reinstall for word in ("--reinstall-package", name)]
        return ["pip", "install", "--python", self._venv + "/bin/python", *again]

    def _argv(self, index: Optional[str]) -> List[str]:
        url = json.dumps(network.active().with_login(index or ""))
        # PyTorch's index answers 403 for a name that it lacks.
        config = f"[[index]]\nurl = {url}\nignore-error-codes = [403]\n" if index else ""
        return [self._program, "--config-file", temporary.private_path(config.encode())]

    def _ask(self, words: List[str], stdin: str = "", index: Optional[str] = None) -> shell.Result:
        # An index that has no metadata beside its wheels makes uv read into each.
        limit_s = 1800 if index else 120
        argv = [*self._argv(index), "--no-cache", *words]
        with tempfile.TemporaryDirectory(prefix="wslcuda-uv-") as folder:
            # After a 403, uv looks into its store of logins, and would create that.
            has_store = os.path.isdir(os.path.expanduser("~/.local/share/uv/credentials"))
            store = {} if has_store else {"UV_CREDENTIALS_DIR": folder}
            return shell.run(argv, {**store, **self._env}, limit_s, stdin)

    def _follow(self, words: List[str], index: Optional[str], failure: str) -> str:
        watcher.stop_if_abandoned()
        lines: List[str] = []
        downloads = Downloads()
        # uv shows how far its downloads are only to a terminal.
        reader, writer = pty.openpty()
        fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 200, 1000, 0, 0))
        with open(reader, "rb", 0), subprocess.Popen(
            [*self._argv(index), "--color", "auto", *words],
            stdin=subprocess.DEVNULL,
            stdout=writer,
            stderr=writer,
            env=self._env,
            cwd="/",
        ) as process:
            os.close(writer)
            for line in _terminal_lines(reader):
                watcher.stop_if_abandoned(process)
                progress = downloads.read(line)
                if progress:
                    watcher.report("downloading", *progress)
                elif line.strip() and not _SPINNER.match(line):
                    lines.append(line.rstrip() + "\n")
        if process.returncode < 0:
            lines.append(f"error: uv was killed by signal {-process.returncode}\n")
        log = shell.redact("".join(lines))
        if process.returncode != 0:
            raise causes.explained(Problem("install-failed", failure, _explanation(log), log=log))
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
    """With an empty one for each half second of silence."""
    pending = b""
    while True:
        if not select.select([descriptor], [], [], 0.5)[0]:
            yield ""
            continue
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
