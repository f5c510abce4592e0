"""Two users and an admin take random turns on one host, and nobody's work is harmed."""

import json
import re
import shlex
import time

import pytest
from hypothesis import HealthCheck, assume, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    rule,
    run_state_machine_as_test,
)

from tests.lab import faults, people, redist, states
from tests.lab.states import state

pytestmark = [pytest.mark.lab, pytest.mark.slow]
OWNERS = st.sampled_from(["dev", "ann"])
# Who types, and what: the admin works on the others' environments, through sudo.
CALLERS = st.sampled_from(["dev", "ann", "admin for dev", "admin for ann"])
SERIES = st.sampled_from(["11.7", "12.4"])
EDITED = st.sampled_from(
    ["lib/python3.11/site-packages/torchaudio/__init__.py", ".gitignore", "notes.txt"]
)
PLACES = st.sampled_from([".venvs/*", ".local/share/wslcuda/cuda-*"])
NAMES = st.one_of(
    st.sampled_from(["wslcuda/a.json", "bin/activate.x", "a-1.dist-info/RECORD", "include/a.h"]),
    st.text("ab *[\"'$\né.-", min_size=1, max_size=6).map("my".__add__),
)
# A file from an archive, a link and an empty folder. Each has the mark by which it is found again.
MAKERS = st.sampled_from(
    [
        'echo {mark} > "$name"; touch -d 2001-01-01 "$name"',
        'ln -s /{mark} "$name"',
        'mkdir -p "$name/{mark}"',
    ]
)
MOMENTS = st.sampled_from(
    ["pgrep -f '^/usr/bin/dpkg .*--unpack'", "ls /home/*/.venvs/*/wslcuda/installing"]
)
COMPILES = (
    "import os, subprocess, torch, torchaudio; "
    "subprocess.check_output([os.environ['CUDA_HOME'] + '/bin/nvcc', '--version']); "
    "subprocess.check_output([os.environ.get('CXX', 'g++'), '--version'])"
)


@state(states.wsl_without_gcc, cuda=redist.beside_the_repositories)
def after_the_first_turn(host):
    people.move_in(host, "ann", "admin").run("wslcuda up --yes --no-verify --cuda 11.7")


class SharedHost(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.host = None
        self.edits = {}
        self.marks = set()
        self.installed_by_name = set()
        self.working = set()

    @initialize(is_random=st.booleans())
    def start(self, is_random):
        assume(is_random)  # The first example repeats one step, and is not worth a container.
        self.host = after_the_first_turn.start()
        self.up("dev", "11.7")

    def teardown(self):
        """End each game as people do, by giving all the space back."""
        if not self.host:
            return
        with self.host:
            for owner in ("dev", "ann") if self.marks else ():
                for what in ("VENV-11.7", "VENV-12.4", "12.4"):
                    self.remove(owner, what)
                self.clean(owner, "--last-too")

    @rule(caller=CALLERS, series=SERIES)
    def up(self, caller, series):
        self.check(self.wslcuda(caller, f"up --yes --no-verify --cuda {series}"))
        assert f"/home/{caller.split()[-1]}/.venvs/cuda-{series}" in self.working
        again = self.wslcuda(caller, "up --no-verify")
        assert (again["steps"], again["changed"]) == ([], False)

    @rule(owner=OWNERS, is_slim=st.booleans())
    def up_rootless(self, owner, is_slim):
        """Torch needs more of a toolkit, so the one without it is replaced."""
        words = "up --yes --no-verify --rootless --cuda 12.4 --toolkit-from nvidia"
        self.check(self.wslcuda(owner, words + " --torch none" * is_slim))

    @rule(caller=CALLERS, what=st.sampled_from(["11.7", "12.4", "VENV-11.7", "VENV-12.4"]))
    def remove(self, caller, what):
        what = what.replace("VENV", f"/home/{caller.split()[-1]}/.venvs/cuda")
        report = self.wslcuda(caller, f"remove {what} --yes", statuses=(0, 3))
        if report["changed"]:  # A toolkit goes whole, whoever installed its parts.
            suffix = what.replace(".", "-")
            self.installed_by_name = {n for n in self.installed_by_name if not n.endswith(suffix)}
        self.check(report)

    @rule(caller=OWNERS, flags=st.sampled_from(["", "--last-too"]))
    def clean(self, caller, flags):
        self.check(self.wslcuda(caller, f"clean --yes {flags}"))

    @rule(owner=OWNERS, place=PLACES, name=NAMES, maker=MAKERS)
    def add_file(self, owner, place, name, maker):
        mark = f"mark-{len(self.marks)}-of-{owner}"
        script = f"""
            name={shlex.quote(name)}; cd "$(ls -d {place} | tail -1)"; [ "$PWD" != ~ ]
            [ ! -e "$name" ]; [ ! -L "$name" ]; mkdir -p "$(dirname "$name")"
            {maker.format(mark=mark)}
        """
        if self.host.attempt(script, owner).returncode == 0:
            self.marks.add(mark)
        self.check()

    @rule(caller=CALLERS)
    def undo(self, caller):
        self.check(self.wslcuda(caller, "undo --yes"))

    @rule(caller=CALLERS, series=SERIES)
    def use(self, caller, series):
        self.check(self.wslcuda(caller, f"use {series}", statuses=(0, 3)))

    @rule(owner=OWNERS, name=EDITED)
    def edit(self, owner, name):
        for venv in sorted(path for path in self.working if path.startswith(f"/home/{owner}/"))[:1]:
            line = f"# edit {sum(map(len, self.edits.values()))} by {owner}"
            self.host.run(f"printf '\\n{line}\\n' >> {venv}/{name}", owner)
            self.edits.setdefault(f"{venv}/{name}", []).append(line)
        self.check()

    @rule(place=st.integers(0, 20))
    def apt_install(self, place):
        names = self.host.root("apt-mark showauto | grep -E '^(cuda|libcu|make)' || true").split()
        name = names[place % len(names)] if names else "make"
        if self.host.attempt(f"apt-get -qq -y install {name}", "root").returncode == 0:
            self.installed_by_name.add(name)
        self.check()

    @rule(caller=CALLERS, series=SERIES, moment=MOMENTS)
    def kill(self, caller, series, moment):
        user, script = self.command(caller, f"up --yes --no-verify --cuda {series}")
        spared = faults.processes(self.host)
        running = faults.in_background(self.host, script, user)
        watching = faults.in_background(self.host, f"until {moment}; do sleep 0.02; done", "root")
        while running.poll() is None and watching.poll() is None:
            time.sleep(0.02)
        faults.kill_all_but(self.host, spared)
        running.communicate()
        watching.communicate()
        self.check()

    def command(self, caller, words):
        user, _, owner = caller.partition(" for ")
        return user, f"sudo wslcuda {words} --user {owner}" if owner else f"wslcuda {words}"

    def wslcuda(self, caller, words, statuses=(0,)):
        user, script = self.command(caller, words)
        done = self.host.attempt(script + " --json", user)
        note(done.stderr)
        assert done.returncode in statuses, done.stderr
        return json.loads(done.stdout)["hosts"][0]

    def check(self, report=None):
        mentioned = json.dumps([report["steps"], report["warnings"]]) if report else ""
        working = set(
            self.host.root(f"""
                for venv in /home/*/.venvs/*; do
                    if $venv/bin/python -Bc "{COMPILES}" 2>/dev/null; then echo $venv; fi
                done
            """).split()
        )
        assert [venv for venv in self.working - working if venv not in mentioned] == []
        self.working = working
        found = self.host.root(
            "grep -s '^# edit [0-9]* by' /dev/null /home/*/.venvs/*/{.gitignore,notes.txt} "
            "/home/*/.venvs/*/lib/*/site-packages/torchaudio/__init__.py || true"
        )
        # Neither lost, nor showing up in another environment.
        expected = {f"{path}:{line}" for path, lines in self.edits.items() for line in lines}
        assert set(found.splitlines()) == expected
        marks = self.host.root("""
            places=$(ls -d /home/*/.venvs /home/*/.local/share/wslcuda 2>/dev/null || true)
            find /dev/null $places -type l -printf '%l\\n' -o -type d -printf '%f\\n' \\
                -o -type f ! -newermt 2002-01-01 -size 1 -exec cat {} +
        """)
        assert self.marks <= set(re.findall(r"mark-\d+-of-\w+", marks))
        assert self.installed_by_name <= self.host.packages()
        for name in ("dev", "ann", "admin"):
            assert self.host.root(f"find /home/{name} ! -user {name}") == ""


def play(number, examples, steps):
    """Each example turns some rules off, so these seeds were chosen to reach them all."""
    chosen = settings(
        max_examples=examples,
        stateful_step_count=steps,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(lambda: SharedHost()), settings=chosen)


def test_a_few_turns():
    play(537, examples=1, steps=10)


@pytest.mark.parametrize("number", [1, 63])
def test_many_turns(number):
    play(number, examples=3, steps=16)
