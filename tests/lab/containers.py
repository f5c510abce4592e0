"""Debian's real Docker and Podman inside a lab host, and a stand-in for NVIDIA's toolkit.

The packages' names and the repository's layout are those of NVIDIA's install guide.
"""

import json
import shutil

from tests.lab import cache, cuda_repository, signing
from tests.lab.cuda_packages import Package

VERSION = "1.20.0-1"
# A lab host shares this machine's network, and may not write to cgroups.
START_SLEEPER = """
    tar -C / -ch bin/sleep $(ldd /bin/sleep | grep -o '/[^ ]*') | docker import - sleeper
    docker run --detach --name training sleeper /bin/sleep 3000
"""
DAEMON_JSON = {
    "bridge": "none",
    "iptables": False,
    "ip-forward": False,
    "storage-driver": "vfs",
    "default-runtime": "lab",
    "runtimes": {"lab": {"path": "/usr/local/bin/lab-crun"}},
}
# Nor may it set a network up, so its containers get none of their own.
_CRUN = """\
#!/bin/sh
[ ! -f config.json ] ||
    sed -i 's/{"type":"network"},//; s/"sysctl":{[^}]*},//; s/"CAP_NET_RAW",//g' config.json
exec crun --cgroup-manager=disabled "$@"
"""
_STORAGE = """\
[storage]
driver = "vfs"
runroot = "/run/containers/storage"
graphroot = "/var/lib/containers/storage"
"""
_PODMAN = """\
[containers]
cgroups = "disabled"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
default_sysctls = []
keyring = false
[engine]
runtime = "crun"
cgroup_manager = "cgroupfs"
events_logger = "file"
"""
# Docker calls this before a container with --gpus starts, with that container's state.
_HOOK = """\
#!/usr/bin/python3
import json, shutil, sys
with open(json.load(sys.stdin)["bundle"] + "/config.json") as config:
    root = json.load(config)["root"]["path"]
shutil.copy("/usr/lib/wsl/lib/libcuda.so.1", root + "/usr/lib/x86_64-linux-gnu")
"""
_CTK = """\
#!/bin/sh
[ "$1 $2" = "cdi generate" ] || exit 1
cat <<END
cdiVersion: 0.3.0
kind: nvidia.com/gpu
devices:
  - name: all
    containerEdits:
      env: [NVIDIA_VISIBLE_DEVICES=void]
containerEdits:
  mounts:
    - hostPath: $(ls /usr/lib/wsl/drivers/*/libcuda.so.1.1)
      containerPath: /usr/lib/x86_64-linux-gnu/libcuda.so.1
      options: [ro, nosuid, nodev, bind]
END
"""


def folder():
    def build(root):
        base = {"usr/bin/nvidia-ctk": _CTK, "usr/bin/nvidia-container-runtime": _CRUN}
        hook = {"usr/bin/nvidia-container-runtime-hook": _HOOK}
        needs = [f"nvidia-container-toolkit-base (= {VERSION})", "libnvidia-container-tools"]
        packages = [
            Package("libnvidia-container1", VERSION),
            Package("libnvidia-container-tools", VERSION, ["libnvidia-container1"]),
            Package("nvidia-container-toolkit-base", VERSION, files=base),
            Package("nvidia-container-toolkit", VERSION, needs, hook),
        ]
        head = "Origin: https://nvidia.github.io/libnvidia-container\n"
        cuda_repository.publish(root / "stable/deb/amd64", packages, "sha1", head)
        shutil.copy(signing.folder() / "sha1.asc", root / "gpgkey")

    return cache.cached("containers", build, __file__, signing.folder())


def install_engines(host):
    host.apt_install("crun docker.io podman")
    host.write("/usr/local/bin/lab-crun", _CRUN)
    host.write("/etc/docker/daemon.json", json.dumps(DAEMON_JSON))
    host.write("/etc/containers/storage.conf", _STORAGE)
    host.write("/etc/containers/containers.conf", _PODMAN)
    host.root("""
        chmod 755 /usr/local/bin/lab-crun; sed -i 's/ulimit /: /' /etc/init.d/docker
        install -D /usr/lib/wsl/lib/libcuda.so.1 /usr/lib/wsl/drivers/nv_1/libcuda.so.1.1
        service docker start; timeout 60 sh -c 'until docker info; do sleep 0.2; done'
    """)
