"""Run a command in an environment, as if nothing stood between. It imports little, to start fast.

The command keeps the standard input and output, and a terminal. To explain a failure, its errors
have to be seen as well. Where they go to a file or a pipe, they are passed through here. A terminal
is left alone, since shells and pagers need the very one; there, each Python that dies of an
exception reports it through `hook/sitecustomize.py`.
"""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wslcuda.target.envs import activation, venv_files

_KEPT_BYTES = 1 << 16
_PASSED_ON = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM")
_SENT_BY_A_TERMINAL = 0x80  # SI_KERNEL. The command is in the same group, and has it already.


class Ended(NamedTuple):
    status: int
    """Negative for a signal."""
    errors: str
    """The end of what it said."""


def build_environment(venv: str) -> dict[str, str]:
    activated, env = activation.read_venv(venv), dict(os.environ)
    variables = activated["variables"]
    if (name := venv_files.INCLUDE_PATH) in variables and env.get(name):
        variables[name] = f"{env[name]}:{variables[name]}"
    # What is typed in front of the command stands, but not a stray toolkit's or environment's.
    is_other = env.get(venv_files.MARKER) not in (None, variables.get(venv_files.MARKER))
    if not is_other and "TORCH_CUDA_ARCH_LIST" in env:
        variables.pop("TORCH_CUDA_ARCH_LIST", None)
    for stray in ("PYTHONHOME", *(("CUDA_HOME", "NVCC_CCBIN", "CC", "CXX") if is_other else ())):
        env.pop(stray, None)
    path = os.pathsep.join([*activated["folders"], env.get("PATH", os.defpath)])
    return env | variables | {"PATH": path}


def run(command: Sequence[str], venv: str, passes_signals: bool) -> Ended:
    """Raise OSError if it cannot be started. Only a program's sole thread can pass signals on."""
    import shutil

    env = build_environment(venv)
    is_script = command[0].endswith(".py") and os.path.isfile(command[0])
    words = ["python", *command] if is_script else list(command)
    program = shutil.which(words[0], path=env["PATH"]) or words[0]
    if not os.path.dirname(program):
        raise FileNotFoundError(2, "No such command", words[0])
    if sys.platform != "linux":
        return _run_plainly([program, *words[1:]], env)
    awaited = {signal.SIGCHLD, *(getattr(signal, name) for name in _PASSED_ON)}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, awaited if passes_signals else ())
    said = bytearray()
    try:
        with (_hooking if os.isatty(2) else _copying)(env, said) as moves:
            actions = [(os.POSIX_SPAWN_DUP2, *move) for move in moves]
            restored = (signal.SIGPIPE, signal.SIGXFSZ)  # Python ignores these.
            pid = os.posix_spawn(
                program, words, env, file_actions=actions, setsigmask=before, setsigdef=restored
            )
            status = _wait(pid, awaited) if passes_signals else os.waitpid(pid, 0)[1]
    finally:
        while passes_signals and signal.sigtimedwait(awaited, 0):
            pass  # These were for the command.
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    return Ended(os.waitstatus_to_exitcode(status), said.decode(errors="replace"))


def _run_plainly(words: list[str], env: dict[str, str]) -> Ended:
    import subprocess

    with subprocess.Popen(words, env=env) as process:
        while True:
            with contextlib.suppress(KeyboardInterrupt):  # It has had that too.
                return Ended(process.wait(), "")


def _wait(pid: int, awaited: set[signal.Signals]) -> int:
    while True:
        got = signal.sigtimedwait(awaited, 1)
        if got and got.si_signo != signal.SIGCHLD and got.si_code != _SENT_BY_A_TERMINAL:
            os.kill(pid, got.si_signo)
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            return status


@contextlib.contextmanager
def _copying(env: dict[str, str], said: bytearray) -> Iterator[list[tuple[int, int]]]:
    """Pass the errors on through a pipe. Output to the same file goes along, to keep its order."""
    import select

    (reading, writing), (stopped, stop) = os.pipe(), os.pipe()

    def copy() -> None:
        with contextlib.suppress(OSError), open(reading, "rb", 0) as pipe:
            last_reads = 2  # Once the command has ended: what the pipe holds, and then its end.
            while last_reads and reading in (ready := select.select([reading, stopped], [], [])[0]):
                last_reads -= stopped in ready
                if not (chunk := pipe.read(1 << 20)):
                    return
                sys.stderr.buffer.write(chunk)
                sys.stderr.buffer.flush()
                said[:] = (said + chunk)[-_KEPT_BYTES:]
            # It has left a program behind, which may still write there.
            moves = [(os.POSIX_SPAWN_DUP2, reading, 0), (os.POSIX_SPAWN_DUP2, 2, 1)]
            os.posix_spawnp("cat", ["cat"], env, file_actions=moves, setsigmask=())

    copier = threading.Thread(target=copy)
    copier.start()
    try:
        yield [(writing, 2), *([(writing, 1)] if os.path.sameopenfile(1, 2) else [])]
    finally:
        os.close(writing)
        os.close(stop)
        copier.join()
        os.close(stopped)


@contextlib.contextmanager
def _hooking(env: dict[str, str], said: bytearray) -> Iterator[list[tuple[int, int]]]:
    """Have each Python report the exception that ends it. A named pipe keeps that off the disk."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="wslcuda-run-") as folder:
        os.mkfifo(path := folder + "/errors", 0o600)
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as pipe:
            hook = os.path.join(os.path.dirname(__file__), "hook")
            env["PYTHONPATH"] = ":".join(filter(None, [hook, env.get("PYTHONPATH")]))
            env["_WSLCUDA_ERRORS"] = path
            yield []
            said += pipe.read(_KEPT_BYTES) or b""
