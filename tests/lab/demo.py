"""./run demo: a real `up` in a throwaway host, then a second one that changes nothing."""

import subprocess
import sys

from tests.lab.host import Host

COMMAND = "/src/run up --cuda 11.7 --no-gpu-check --yes"
INTRODUCTION = """\
This runs wslcuda in a throwaway Debian 12 container. No CUDA is installed outside it.

  Real:       wslcuda, Ansible, apt, sudo, uv, gcc, Debian's packages, PyPI's pip, ninja and numpy.
  Stand-ins:  WSL2's traits, nvidia-smi and its RTX 4070, NVIDIA's repository with its nvcc,
              and PyTorch's index with its wheels. The GPU checks therefore do not run.

Preparing the container (about a minute the first time) ..."""


def main():
    print(INTRODUCTION, flush=True)
    with Host.start() as host:
        for title in ("The first run:", "The second run:"):
            print(f"\n{title}\n$ {COMMAND}", flush=True)
            status = subprocess.call(
                host.argv(COMMAND, terminal=sys.stdin.isatty() and sys.stdout.isatty())
            )
            if status != 0:
                return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
