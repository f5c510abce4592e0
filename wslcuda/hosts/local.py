"""Reach this machine. The target code runs in the system's Python, as it does under the roles."""

import os
import re
import shlex
import shutil
import sys

from wslcuda.hosts import bootstrap
from wslcuda.hosts.session import Process, Session
from wslcuda.hosts.session_link import SessionLink


class LocalLink(SessionLink):
    is_local = True

    @property
    def python(self) -> str:
        named = re.sub(
            r"^\./", lambda _: shlex.quote(os.path.expanduser("~")) + "/", super().python
        )
        return named if shutil.which(shlex.split(named)[0]) else shlex.quote(sys.executable)

    def prepare_connection(self) -> dict[str, object]:
        return {"ansible_connection": "local"}

    def _start(self, argv: list[str], preface: str) -> Session:
        is_root = os.geteuid() == 0 or bool(self._sessions)  # A second one runs under sudo.
        script = "" if is_root else bootstrap.build_from_files()
        return Session(Process(argv), self.patience_s, preface, script)
