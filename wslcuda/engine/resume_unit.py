"""Write the systemd unit that runs the checks once, after this machine's reboot."""

import os
import shlex
import sys
from dataclasses import replace

from wslcuda.engine.work import Plan
from wslcuda.hosts.link import Link

_TEMPLATE = """\
# Written by wslcuda: runs the checks once, after the reboot for a new driver.
[Unit]
Description=wslcuda's checks on the new driver
After=network.target nvidia-persistenced.service nvidia-fabricmanager.service

[Service]
Type=oneshot
User={user}
ExecStartPre=+/bin/rm -f /etc/systemd/system/%n /etc/systemd/system/multi-user.target.wants/%n
ExecStart={command}

[Install]
WantedBy=multi-user.target
"""


def render(plan: Plan, link: Link) -> str:
    """Return a unit for an `up` that has only the checks left, with every setting spelled out."""
    request, stack = plan.request, plan.solution.stack
    line = replace(request, typed=("cuda_mirror", "cuda_key", "gpu", "no_verify")).format_command(
        cuda=stack.cuda,
        torch=None if stack.packages else "none",
        venv=stack.venv,
        user=plan.machine.owner.name,
        purge="none",
        no_build_deps=True,
        offline=True,
    )
    argv = [os.path.abspath(sys.executable), "-I", "-m", *shlex.split(line), "--yes"]
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$"})
    command = " ".join(f'"{word.translate(escapes)}"' for word in argv)
    user = link.greeting["user"] if request.user in (None, link.greeting["user"]) else "root"
    return _TEMPLATE.format(user=user, command=command)
