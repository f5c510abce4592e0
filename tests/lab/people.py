"""Several people on one lab host, who share one installed wslcuda."""

from tests.lab.host import HOME

PROGRAM = "/usr/local/bin/wslcuda"


def move_in(host, *names):
    """Give dev and each new user sudo, the lab's mirrors, and `wslcuda` on PATH."""
    host.run("/src/run --version")
    python = host.run(f"echo {HOME}/.cache/wslcuda/run-*/bin/python").strip()
    host.write(PROGRAM, f'#!/bin/sh\nexec {python} -I -m wslcuda "$@"\n')
    host.root(f"chmod 755 {PROGRAM}")
    settings = host.settings() | {"no_gpu_check": True, "no_build_deps": True}
    for name in names:
        host.root(f"""
            useradd --create-home --shell /bin/bash {name}
            echo '{name} ALL=(ALL) NOPASSWD: ALL' >> /etc/sudoers.d/lab
        """)
    for name in ("dev", "root", *names):
        host.write_settings(settings, name)
    return host
