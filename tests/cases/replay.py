"""Run a case's command in this process, with every answer taken from the case."""

import contextlib
import json
import os
import re
import shlex
import sys
from unittest import mock

from uv import find_uv_bin

from tests.cases import seams, stand_ins, store

HOME = "/home/dev"
SETTINGS = ".config/wslcuda/wslcuda.yml"
_DESTINATION_FACTS = ("conda", "libtorch", "wheel_files")
_NOT_ON_THE_INDEX = {"status": 403, "reason": "Forbidden"}


class RecordedHost:
    """One host of a case. It answers from the recording, and notes what is asked of it."""

    def __init__(self, case):
        self._case, self.greeting = case, case.get("greeting", {})
        self._replies = {name: list(replies) for name, replies in case.get("replies", {}).items()}
        self.calls, self.plays = [], []

    def note(self, name, arguments):
        self.calls.append({name: arguments})

    def call(self, name, arguments):
        if name in seams.PROBES:
            # With facts beside it, the refusal was of a conda, a libtorch or a wheel.
            asks_for_more = _names_a_destination(arguments)
            if "probe_refusal" in self._case and (asks_for_more or "facts" not in self._case):
                return {"problem": self._case["probe_refusal"]}
            return {"result": self._observe(arguments)}
        self.note(name, arguments)
        if self._replies.get(name):
            return self._replies[name].pop(0)
        assert name in seams.WRITES, f"the case has no further reply to {name}"
        return {"result": seams.WRITES[name]}

    def play(self, playbook, access, variables, handle):
        outcomes = self._case.get("ansible", [])[len(self.plays) :]
        given = seams.copy_as_json(variables)
        self.plays.append({"playbook": playbook, "access": access.variables, "variables": given})
        return stand_ins.play(next(iter(outcomes), {}), variables, handle)

    def _observe(self, arguments):
        """Return the facts as they were after so many playbooks, less what was not asked for."""
        facts = self._case["facts"][: len(self.plays) + 1][-1]
        if not _names_a_destination(arguments):
            return {key: value for key, value in facts.items() if key not in _DESTINATION_FACTS}
        return facts | {
            "conda": facts["conda"] if arguments.get("conda_name") else None,
            "libtorch": facts["libtorch"] if arguments.get("libtorch_path") else None,
            "wheel_files": {
                path: facts["wheel_files"][path] for path in arguments.get("wheels") or ()
            },
        }


def _names_a_destination(arguments):
    return any(arguments.get(name) for name in ("conda_name", "libtorch_path", "wheels"))


def run(case, home):
    """Return all that the command said and did. `home` is an empty folder."""
    with _enter(case, home) as (case, hosts, asked_urls):
        before = _read_files(home)
        status, output, errors = seams.run_cli(shlex.split(case["command"])[1:])
        written = {
            path: text for path, text in _read_files(home).items() if text != before.get(path)
        }
    results = {
        "status": status,
        "output": parse(output),
        # Those of several hosts come in any order.
        "messages": errors.splitlines() if len(hosts) < 2 else None,
        "written": {path: parse(text) for path, text in written.items()},
        "asks_the_index": bool(asked_urls),
        "calls": {name: host.calls for name, host in hosts.items() if host.calls},
        "ansible": {name: host.plays for name, host in hosts.items() if host.plays},
    }
    return _drop_this_machine(results, home)


def run_playbook(case, home):
    """Return what site.yml works out from the same settings and facts, and what it asks uv."""
    with _enter(case, home) as (case, hosts, _):
        replies = case.get("replies", {})
        first = {name: each[0].get("result") for name, each in replies.items()}
        results = seams.run_playbook_filter(
            case["facts"][0],
            seams.build_inventory(shlex.split(case["command"])[2:], case["files"][SETTINGS]),
            first.get(seams.DRIVER_SIMULATION) or {},
            first.get(seams.INDEX_CONFIG),
        )
    results["calls"] = {name: host.calls for name, host in hosts.items()}
    return _drop_this_machine(results, home)


@contextlib.contextmanager
def _enter(case, home):
    case = json.loads(json.dumps(case).replace(HOME, str(home)))
    hosts, asked_urls = {}, []

    def open_host(name):
        return hosts.setdefault(name, RecordedHost(case))

    def open_url(_opener, request, timeout):
        asked_urls.append(request.full_url)
        answer = store.read_index().get(f"{request.get_method()} {request.full_url}")
        return stand_ins.respond(
            request.full_url, case.get("index_fault") or answer or _NOT_ON_THE_INDEX
        )

    def play(playbook, access, variables, handle):
        return hosts[access.name].play(playbook, access, variables, handle)

    links = seams.replay_links(open_host, case.get("is_direct", False))
    with _enter_home(case, home), seams.replace(links, open_url, play):
        yield case, hosts, asked_urls


def _drop_this_machine(results, home):
    text = json.dumps({key: value for key, value in results.items() if value not in (None, [], {})})
    text = text.replace(find_uv_bin(), "UV").replace(os.path.abspath(sys.executable), "PYTHON")
    text = re.sub(r'"own_prefix": "[^"]*"', '"own_prefix": "PREFIX"', text)
    return json.loads(scrub(text.replace(str(home), HOME)))


def _sort_roles(variables):
    """Sort the roles: site.yml has an order of its own, and asks only which are listed."""
    if "__wslcuda_roles" in variables:
        variables["__wslcuda_roles"].sort()
    return variables


def format_lines(results):
    """Return results as they are compared: with keys and roles sorted."""
    results = json.loads(json.dumps(results), object_hook=_sort_roles)
    return json.dumps(results, indent=1, sort_keys=True).splitlines()


def parse(text):
    """Return a JSON document's value, or another text's lines."""
    return json.loads(text) if text.startswith("{") else text.splitlines()


def scrub(text):
    """Take out what differs from run to run: the log's name, and how long a step took."""
    text = re.sub(r'[^\s"]*/up-\d+-\d+-\d+-[^\s"]+\.log', "LOG", text)
    return re.sub(r'\b\d+ s"', '0 s"', text)


@contextlib.contextmanager
def _enter_home(case, home):
    for name, content in case.get("files", {}).items():
        text = "\n".join(content) if isinstance(content, list) else json.dumps(content)
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text + "\n", "utf-8")
    before = os.getcwd()
    with mock.patch.dict(os.environ, {"HOME": str(home), "PATH": os.defpath}, clear=True):
        os.chdir(home / case.get("folder", ""))
        try:
            yield
        finally:
            os.chdir(before)


def _read_files(home):
    paths = (path.relative_to(home) for path in home.rglob("*") if path.is_file())
    return {
        str(path): (home / path).read_text("utf-8")
        for path in paths
        if path.parts[0] not in (".cache", ".local")
    }
