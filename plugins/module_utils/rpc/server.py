"""Answer the CLI's calls, one JSON line each way, for as long as it keeps our input open.

The host's lock and the socket of `cli_socket` live here, so both end when the CLI or its connection
does.
"""

import contextlib
import json
import os
import pwd
import select
import shutil
import signal
import socket
import sys
import tempfile
import traceback
from typing import Dict, Iterator, List, Optional, Union

from ..base import host_lock, shell, tempfiles
from ..base.problem import Problem
from ..base.typed import TypedDict
from ..net import network
from . import dispatch
from .dispatch import Reply

# No login script prints this by chance.
PREFIX = "wslcuda-7c1e9b "
HEARTBEAT_S = 1


class Greeting(TypedDict):
    """This is the first reply, which comes unasked."""

    user: str
    hostname: str
    is_root: bool
    sudo: Optional[str]
    lock: str
    network: network.Ambient
    temporary: str
    python: str
    version: str


class _Request(TypedDict):
    function: str
    arguments: Dict[str, object]


class Request(_Request, total=False):
    network: Optional[str]


def build_greeting() -> Greeting:
    # Most ansible-core versions do not know sudo-rs's prompt; Ubuntu keeps classic sudo beside it.
    path = os.pathsep.join([os.environ.get("PATH", ""), shell.SYSTEM_PATH])
    sudo = shutil.which("sudo.ws", path=path) or shutil.which("sudo", path=path)
    try:
        user = pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        user = str(os.geteuid())
    return {
        "user": user,
        "hostname": socket.gethostname(),
        "is_root": os.geteuid() == 0,
        "sudo": sudo,
        "lock": host_lock.identify(),
        "network": network.read_ambient(),
        "temporary": tempfiles.find_temp_folder(),
        "python": sys.executable,
        "version": "{}.{}".format(*sys.version_info),
    }


def send(message: Reply) -> None:
    # On a line of its own, whatever a login script has printed.
    sys.stdout.write("\n" + PREFIX + json.dumps(message) + "\n")
    sys.stdout.flush()


def serve(once: Optional[Request] = None) -> None:
    """Answer requests until our input ends. With `once`, answer that one request and end."""
    os.chdir("/")
    tempfile.tempdir = tempfiles.find_temp_folder()
    if once:
        send(_answer(once))
        return
    with contextlib.suppress(BrokenPipeError), contextlib.closing(_Server()) as server:
        send({"result": build_greeting()})
        for request in server.read_requests():
            server.handle(request)
    os._exit(0)  # The CLI waits for our end, and Python's teardown is slow.


def _answer(request: Request) -> Reply:
    try:
        return dispatch.answer(request["function"], request["arguments"], request.get("network"))
    except Exception:
        last_lines = shell.redact(traceback.format_exc()).strip().splitlines()[-3:]
        message = f"{request['function']} failed in {sys.executable}"
        return {"problem": Problem("probe-failed", message, last_lines).to_json()}


class _Server:
    def __init__(self) -> None:
        self._progress_socket: Optional[socket.socket] = None
        self._child = 0
        self._from_child: List[int] = []
        self._reply = b""

    def read_requests(self) -> Iterator[Request]:
        pending = b""
        while True:
            watched: List[Union[int, socket.socket]] = [
                0,
                *self._from_child,
                *filter(None, [self._progress_socket]),
            ]
            ready = select.select(watched, [], [], HEARTBEAT_S)[0]
            if not ready:
                send({})
            if self._progress_socket and self._progress_socket in ready:
                send({"progress": self._progress_socket.recv(1024).decode(errors="replace")})
            if self._from_child and self._from_child[0] in ready:
                self._collect()
            if 0 in ready:
                chunk = os.read(0, 1 << 16)
                if not chunk:
                    return
                *lines, pending = (pending + chunk).split(b"\n")
                yield from (json.loads(line.decode()) for line in lines)

    def handle(self, request: Request) -> None:
        if request["function"] == "unwatch":  # It may come during a call, so it has no answer.
            self._unwatch()
        elif request["function"] == "watch":
            self._unwatch()
            self._progress_socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            self._progress_socket.bind("\0" + str(request["arguments"]["name"]))
            send({"result": None})
        elif request["function"] == "base.host_lock.take":
            send(_answer(request))
        else:
            self._start(request)

    def close(self) -> None:
        self._unwatch()
        if self._child:
            # Not killed: it may have a temporary folder to clear away.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child, signal.SIGINT)
            os.close(self._from_child.pop())
            os.waitpid(self._child, 0)
        tempfiles.remove_workspaces()

    def _unwatch(self) -> None:
        if self._progress_socket:
            self._progress_socket.close()
        self._progress_socket = None

    def _start(self, request: Request) -> None:
        """Answer in a child process, because a call may give up root for good."""
        reader, writer = os.pipe()
        self._child = os.fork()
        if self._child:
            os.close(writer)
            self._from_child, self._reply = [reader], b""
            return
        try:
            os.setsid()
            signal.signal(signal.SIGINT, signal.default_int_handler)
            self._unwatch()
            os.close(reader)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            with open(writer, "w", encoding="ascii") as file:
                json.dump(_answer(request), file)
        finally:
            os._exit(0)

    def _collect(self) -> None:
        chunk = os.read(self._from_child[0], 1 << 16)
        self._reply += chunk
        if not chunk:
            os.close(self._from_child.pop())
            os.waitpid(self._child, 0)
            self._child = 0
            try:
                send(json.loads(self._reply.decode()))
            except ValueError:
                send(
                    {"problem": Problem("probe-failed", "a call on the host was killed").to_json()}
                )
