"""Run the product with its three ways out replaced: links to hosts, HTTP, and Ansible.

This is the only file here that names the product's insides. The replay and the recorder share it.
"""

import contextlib
import io
import json
import re
import signal
import sys
import urllib.request
from unittest import mock

from wslcuda import cli, playbook
from wslcuda.hosts import in_process, local
from wslcuda.hosts.link import Link
from wslcuda.runner import launch
from wslcuda.settings import request
from wslcuda.target import Problem

PROBES = ("facts.probe.observe", "facts.quick_facts.observe")
DRIVER_SIMULATION = "nvidia.driver.simulate"
INDEX_CONFIG = "installers.index_config.observe"
SUDO_CHECK = "base.sudo.find_refusal"
# The calls that change a host, and what they answer in a run that is not for real.
WRITES = {
    "base.host_lock.take": None,
    "state.journal.begin": "1-00000000",
    "state.journal.retire": None,
    "envs.prefetch.run": [],
    "state.record.write": None,
    "space.folder_removal.remove": None,
    "space.cleaning.clean_home": [],
}
REAL_PLAY = launch.play


class ReplayedLink(Link):
    """A link whose `host` has a `greeting`, and answers `call(name, arguments)`."""

    def __init__(self, name, variables, host, is_local, is_direct):
        super().__init__(name, variables)
        self.host, self.is_local, self.is_direct = host, is_local, is_direct

    def open(self):
        self.greeting = self.host.greeting

    def invoke(self, function, arguments, limit_s=None):
        return unwrap(self.host.call(function, copy_as_json(arguments)))

    def try_become(self, become):
        return self.invoke(SUDO_CHECK, {"program": become.program, "password": become.password})

    def elevate(self):
        self.host.note("(as root from here on)", {})
        self.is_elevated = True

    def prepare_connection(self):
        return {"ansible_connection": "local" if self.is_local else "ssh"}

    def watch(self, on_progress):
        if self.is_direct:
            return ""
        on_progress('{"label": "installing", "fraction": 0, "size": null}')  # As dpkg's first word.
        return "wslcuda-socket"

    def close(self):
        pass


def replay_links(open_host, is_direct):
    """Return the stand-ins for the links. `open_host` takes a host's name."""

    def build(is_local, is_direct):
        def make(name, variables, *_, **__):
            return ReplayedLink(name, variables, open_host(name), is_local, is_direct)

        return make

    return {
        "wslcuda.hosts.local.LocalLink": build(True, is_direct),
        "wslcuda.hosts.in_process.InProcessLink": build(True, True),
        "wslcuda.hosts.ssh.SshLink": build(False, False),
    }


def tap_links(tap):
    """Return the real local links, with each call going through `tap`."""

    def wrap(real):
        class Tapped(real):
            def open(self):
                super().open()
                tap.greet(self.greeting)

            def invoke(self, function, arguments, limit_s=None):
                send = super().invoke
                return unwrap(tap.call(function, lambda: send(function, arguments, limit_s)))

            def try_become(self, become):
                send = super().try_become
                return unwrap(tap.call(SUDO_CHECK, lambda: send(become)))

        return Tapped

    return {
        "wslcuda.hosts.local.LocalLink": wrap(local.LocalLink),
        "wslcuda.hosts.in_process.InProcessLink": wrap(in_process.InProcessLink),
    }


@contextlib.contextmanager
def replace(links, open_url, play):
    """Put `links`, `open_url(opener, request, timeout)` and `play` in the real ones' place."""
    with contextlib.ExitStack() as stack:
        for name, stand_in in links.items():
            stack.enter_context(mock.patch(name, stand_in))
        stack.enter_context(mock.patch.object(urllib.request.OpenerDirector, "open", open_url))
        stack.enter_context(mock.patch.object(launch, "play", play))
        yield


def run_cli(words):
    """Return the exit status, the standard output and the standard error of `wslcuda WORDS`."""
    output, errors = io.StringIO(), io.StringIO()
    handler_numbers = (getattr(signal, "SIGHUP", signal.SIGTERM), signal.SIGTERM)
    handlers = {number: signal.getsignal(number) for number in handler_numbers}
    streams = {"stdin": io.StringIO(), "stdout": output, "stderr": errors}
    try:
        with mock.patch.multiple(sys, argv=["wslcuda", *words], **streams):
            cli.main()
    except SystemExit as end:
        return end.code or 0, output.getvalue(), errors.getvalue()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    raise AssertionError("the command line returned without an exit status")


def build_inventory(words, stored):
    """Return the flags of `up` or `plan`, over the stored settings, as inventory variables."""
    command = cli.verbs.get_command(None, "up")
    given = command.make_context("up", words).params
    typed = {
        request.format_key(name): list(value) if isinstance(value, tuple) else value
        for name, value in given.items()
        if name in request.SETTINGS and value not in (None, ())
    }
    variables = {"wslcuda_" + key: value for key, value in (stored | typed).items()}
    # An inventory takes no relative path.
    return json.loads(re.sub(r'"([\w+.-]+\.(whl|deb))"', r'"~/\1"', json.dumps(variables)))


def run_playbook_filter(facts, variables, driver_info, indexes):
    """Return what playbooks/site.yml gets from wslcuda.playbook, or the error."""
    try:
        playbook.driver_variables(facts, variables)
        return {"variables": playbook.role_variables(facts, variables, driver_info, indexes)}
    except ValueError as error:
        return {"error": str(error)}


def wrap_reply(send):
    try:
        return {"result": copy_as_json(send())}
    except Problem as problem:
        return {"problem": problem.to_json()}


def unwrap(reply):
    if "problem" in reply:
        raise Problem(**reply["problem"])
    return copy_as_json(reply["result"])


def copy_as_json(value):
    return json.loads(json.dumps(value))
