"""A lab host on which commands are recorded as cases."""

import copy
import json
import shlex

from tests.cases.replay import SETTINGS
from tests.lab.host import HOME, USER

_TAP = "~/.cache/wslcuda/run-*/bin/python -B -m tests.cases.tap"


class Session:
    def __init__(self):
        self.recordings = {}
        self.host = None

    def attach(self, host):
        """Record on this host from now on."""
        self.host = host
        host.run("/src/run --version")
        host.root("apt-get -qq update; python3 /src/tests/cases/trim_lists.py")

    def record(self, name, words, files=(), folder="", for_real=False):
        """Run `wslcuda WORDS`, and keep it as a case. Unless `for_real`, it changes nothing.

        `files` are those in the home that the command reads.
        """
        paths = [SETTINGS, *files]
        case = {"command": f"wslcuda {words}", "folder": folder}
        case["files"] = {path: self.read(path) for path in paths}
        order = {**case, "for_real": for_real}
        script = f"rm -rf ~/.cache/wslcuda/index; cd ./{shlex.quote(folder)}; {_TAP}"
        case |= json.loads(self.host.run(script, stdin=json.dumps(order)))
        self.recordings[name] = case
        print(f"{name}: exit status {case['status']}", flush=True)
        return case

    def derive(self, name, original, why, words=None, **changes):
        """Keep an edited copy of another case. `why` says what was not recorded."""
        case = copy.deepcopy(self.recordings[original])
        case.pop("output", None)
        case |= {"derived": f"From {original}: {why}", **changes}
        if words:
            case["command"] = f"wslcuda {words}"
        self.recordings[name] = case
        return case

    def read(self, path):
        """Return a JSON file's value, or another file's lines."""
        text = self.host.run(f"cat {shlex.quote(path)}")
        return json.loads(text) if text.startswith("{") else text.splitlines()

    def write(self, path, content):
        text = content if isinstance(content, str) else json.dumps(content)
        self.host.write(f"{HOME}/{path}", text, USER)

    def show_gpu(self, line):
        self.host.write("/etc/lab-gpus", f"{line}\n" if line else "")
