"""Run Ansible's own programs, apart from the developer's settings and collections."""

import os
import subprocess
import sys
from pathlib import Path

COLLECTION = "collections/ansible_collections/wslcuda/gpu"


def run_ansible(home, program, *arguments):
    """Return a program's output, with the collection taken from `home / COLLECTION`."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")
    }
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=home,
        env=inherited | {"ANSIBLE_HOME": str(home), "LC_ALL": "C.UTF-8"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "[WARNING]" not in done.stderr
    return done.stdout
