"""Make things go wrong in a lab host, at a chosen moment."""

import contextlib
import subprocess
import time

# Stands before a program, and holds a call that matches /run/gate for as long as that is there.
_GATE = """\
#!/bin/sh
if [ -n "${_WSLCUDA_RUN+set}" ] && echo "$0 $*" | grep -qsEf /run/gate; then
    touch /run/at-gate
    while [ -e /run/gate ]; do sleep 0.1; done
fi
exec /usr/lib/gated/"${0##*/}" "$@"
"""


def install_gates(host):
    host.root("mkdir /usr/lib/gated")
    for name in ("apt-get", "dpkg-deb", "update-alternatives"):
        host.root(f"mv /usr/bin/{name} /usr/lib/gated")
        host.write(f"/usr/bin/{name}", _GATE)
        host.root(f"chmod 755 /usr/bin/{name}")


def close_gate(host, pattern):
    host.write("/run/gate", pattern + "\n")


def open_gate(host):
    host.root("rm -f /run/gate /run/at-gate")


def wait_until(host, test, running=None):
    """Wait until the script `test` succeeds. `running` is a process that must not end first."""
    deadline = time.monotonic() + 400
    while host.attempt(test, "root").returncode != 0:
        assert time.monotonic() < deadline, f"never: {test}"
        assert running is None or running.poll() is None, running.communicate()
        time.sleep(0.2)


def in_background(host, script, user="dev"):
    return subprocess.Popen(
        host.argv(script, user),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def processes(host):
    """Return the name of each process, by its number."""
    listing = host.root("exec ps -e -o pid=,stat=,comm=").splitlines()
    rows = (line.split(None, 2) for line in listing)
    return {pid: name for pid, state, name in rows if name != "ps" and state[0] != "Z"}


def kill_all_but(host, spared):
    """Kill the other processes at one stroke, as a power cut or wsl --shutdown would."""
    newer = f'ps -e -o pid= | grep -vwE "{"|".join(spared)}|$$"'
    host.attempt(f"set +e; kill -STOP $({newer}); kill -KILL $({newer})", "root")


def kill_when(host, script, test):
    """Start `script`, and kill all that it has started once `test` holds."""
    spared = processes(host)
    running = in_background(host, script)
    wait_until(host, test, running)
    kill_all_but(host, spared)
    running.communicate()
    open_gate(host)


@contextlib.contextmanager
def serving(host, fault, pattern):
    """Have the host's server answer the paths that match with a fault of server.py."""
    host.write("/run/lab-fault", f"{fault} {pattern}")
    try:
        yield
    finally:
        host.root("rm /run/lab-fault")


@contextlib.contextmanager
def small_disk(host, folder, size):
    host.root(f"mkdir -p {folder}; mount -t tmpfs -o size={size},mode=1777 lab {folder}")
    try:
        yield
    finally:
        host.root(f"umount --lazy {folder}")
