"""A throwaway host in a container, with WSL2's traits if asked, and its own mirrors."""

import contextlib
import json
import os
import re
import secrets
import shlex
import socket
import subprocess
from pathlib import Path

from tests.lab import (
    cache,
    cuda_packages,
    cuda_repository,
    images,
    libraries,
    overlay,
    pythons,
    signing,
    torch_index,
)

USER = "dev"
HOME = f"/home/{USER}"
PASSWORD = "p{{ 6*7 }} $HOME 'w\"ö"
RTX_4070 = "596.21, 0x278610DE, NVIDIA GeForce RTX 4070, 8.9"
GTX_1060 = "580.95, 0x1C0310DE, NVIDIA GeForce GTX 1060 6GB, 6.1"
RTX_5090 = "596.21, 0x2B8510DE, NVIDIA GeForce RTX 5090, 12.0"
H100 = "596.21, 0x233010DE, NVIDIA H100 80GB HBM3, 9.0"
WSL1_KERNEL = "4.4.0-19041-Microsoft"
WSL2_KERNEL = "5.15.167.4-microsoft-standard-WSL2"
# Both opt-in: a container image instead of the lab's Debian, and no mirrors at all.
IMAGE = os.environ.get("LAB_IMAGE")
REAL_SERVERS = os.environ.get("LAB_REAL_SERVERS") == "1"
PODMAN = ["podman", "--runtime", "runc"]
# No container outlives a test run that was killed by more than this.
_LIFETIME_S = 3 * 3600
# Building torch-scatter on a share of two slow cores takes half an hour.
_COMMAND_LIMIT_S = 3600

_ADD_USER = f"""
useradd --create-home --shell /bin/bash {USER}
echo '{USER} ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/lab
echo 'Defaults !fqdn' >> /etc/sudoers.d/lab
"""
_HIDE_CONTAINER = f"""
umount /run/.containerenv; rm -f /run/.containerenv
[ -e /etc/lab-kernel ] || echo {cuda_packages.KERNEL} > /etc/lab-kernel
mount --bind /etc/lab-kernel /proc/sys/kernel/osrelease
"""
_SERVE = """
rm -f /run/lab-port
setsid python3 -B /src/tests/lab/server.py /lab {} \\
    >/run/lab-port 2>>/var/log/lab-requests </dev/null &
timeout 60 sh -c 'until [ -s /run/lab-port ]; do sleep 0.02; done'; cat /run/lab-port
"""
# Three copies of one file, and no link among them.
_BECOME_WSL = f"""
mkdir /run/WSL; echo {WSL2_KERNEL} > /etc/lab-kernel
for name in libcuda.so libcuda.so.1 libcuda.so.1.1; do
    install -m 555 /lab/libraries/libcuda.so.1 /usr/lib/wsl/lib/$name
done
echo /usr/lib/wsl/lib > /etc/ld.so.conf.d/ld.wsl.conf; ldconfig
"""
_WAIT_FOR_SSHD = "timeout 60 sh -c 'until [ -s /run/sshd.pid ]; do sleep 0.02; done'"
# A server's URL ends up in a host's files, so a host that is saved needs one that never changes.
_SAVED_PORT = 18117


class Host:
    def __init__(self, name=None):
        self.name = name or "wslcuda-lab-" + secrets.token_hex(4)
        # Its own server, as the host reaches it, and as this machine does.
        self.url = self.outside_url = None
        self._id = self._overlay = None

    @classmethod
    def start(
        cls,
        debian=12,
        wsl=True,
        gpu=RTX_4070,
        key="sha1",
        name=None,
        cuda=None,
        copy_of=None,
        network="host",
    ):
        """Return a bare host, which gets its packages from Debian's own servers."""
        host = cls(name)
        with host._stopping_on_error():
            root = [IMAGE] if IMAGE else ["--rootfs", f"{copy_of or images.debian(debian)}:O"]
            host._create(root, wsl, {"/lab/cuda": cuda} if cuda else {}, network)
            if copy_of:
                host.root(_HIDE_CONTAINER + "mkdir -p /run/WSL")
                return host
            if IMAGE:
                host.apt_install(" ".join(images.PACKAGES))
            port = host.root(_HIDE_CONTAINER + _SERVE.format("")).strip()
            host.url = host.outside_url = f"http://127.0.0.1:{port}"
            host.prepare_system(key)
            host.add_driver(wsl, gpu)
        return host

    @classmethod
    def start_from(cls, layers, wsl, mounts, name=None):
        """Return a host whose root is an overlay of `layers`, and which can be saved as a layer."""
        host = cls(name)
        with host._stopping_on_error():
            host._overlay = overlay.mount(host.name, layers)
            host._create(["--rootfs", host._overlay], wsl, mounts)
            # All hosts share this machine's network, so localhost is another address in each.
            address = "127.{}.{}.{}".format(*(1 + secrets.randbelow(254) for _ in range(3)))
            names = f'echo "{address} localhost\n$(grep -vw localhost /etc/hosts)" > /etc/hosts'
            host.root(_HIDE_CONTAINER + names + _SERVE.format(f"{address} {_SAVED_PORT}"))
            host.url = f"http://localhost:{_SAVED_PORT}"
            host.outside_url = f"http://{address}:{_SAVED_PORT}"
        return host

    @contextlib.contextmanager
    def _stopping_on_error(self):
        try:
            yield
        except BaseException:
            self.stop()
            raise

    def _create(self, root, wsl, mounts, network="host"):
        mounts = {
            "/src": cache.CHECKOUT,
            "/lab/cuda": cuda_repository.folder(),
            "/lab/torch": torch_index.folder(),
            "/lab/libraries": libraries.folder(),
            "/lab/python": pythons.folder(),
            "/keys": signing.folder(),
        } | mounts
        self._id = cache.run(
            *PODMAN,
            *("run", "--detach", "--rm", "--name", self.name, "--timeout", _LIFETIME_S),
            *("--network", network, "--hostname", "localhost"),
            *("--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096"),
            *("--cap-add", "SYS_ADMIN,SYS_PTRACE,AUDIT_WRITE,MKNOD"),
            *("--security-opt", "unmask=ALL", "--security-opt", "apparmor=unconfined"),
            *(["--device", "/dev/null:/dev/dxg"] if wsl else []),
            *(f"--volume={source}:{place}:ro" for place, source in mounts.items()),
            *root,
            # A shell, because it reaps orphans.
            *("sh", "-c", "while :; do sleep 3600; done"),
        ).strip()

    def prepare_system(self, key="sha1"):
        """Add the user, with the lab's mirrors in their settings."""
        self.root(_ADD_USER)
        # This machine may reach the registries only through a proxy with its own CA.
        bundle = Path(
            os.environ.get("SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt")
        ).read_text()
        for path in (
            "/etc/ssl/certs/ca-certificates.crt",
            "/usr/local/share/ca-certificates/lab.crt",
        ):
            self.write(path, bundle)
        self.use_real_pypi()
        if REAL_SERVERS:
            return
        # Whatever a test leaves in the sources, apt's requests for NVIDIA end at our own server.
        proxies = [
            f'Acquire::{scheme}::Proxy::developer.download.nvidia.com "{self.url}";\n'
            for scheme in ("http", "https")
        ]
        self.write("/etc/apt/apt.conf.d/lab", "".join(proxies))
        self.write_settings(self.settings(key))

    def use_real_pypi(self):
        self.write("/etc/pip.conf", "[global]\ncert = /etc/ssl/certs/ca-certificates.crt\n")

    def add_driver(self, wsl, gpu=RTX_4070):
        """Install the stand-ins for nvidia-smi and, under WSL, for Windows' driver."""
        folder = "/usr/lib/wsl/lib" if wsl else "/usr/local/bin"
        self.root(f"install -D -m 755 /src/tests/lab/stand_ins/nvidia-smi {folder}/nvidia-smi")
        self.set_gpu(gpu)
        if wsl:
            self.root(_BECOME_WSL)

    def set_gpu(self, gpu):
        self.write("/etc/lab-gpus", gpu + "\n" if gpu else "")
        return self

    def stop(self, save_as=None):
        """Remove the host. `save_as` is a folder that then holds its changes, as a layer."""
        cache.run(*PODMAN, "rm", "--force", "--ignore", "--time", "0", self.name)
        overlay.remove(self.name, save_as)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def settings(self, key="sha1", url=None):
        if REAL_SERVERS:
            return {}
        url = url or self.url
        return {
            "cuda_mirror": url + "/cuda",
            "cuda_key": signing.fingerprint(key),
            "torch_mirror": url + "/torch/whl",
            "python_mirror": url + "/python/downloads.json",
            "addon_mirror": "none",
        }

    def argv(self, script, user=USER, terminal=False):
        home = _get_home(user)
        command = ["--env", f"HOME={home}", self._id or self.name, "bash", "-ec", script]
        if self._overlay and not terminal:
            # runc alone takes a fifth of podman's time, but knows users only by number.
            passwd = (self._overlay / "etc/passwd").read_text()
            ids = re.search(rf"(?m)^{user}:x:(\d+:\d+):", passwd)[1]
            return ["runc", "exec", "--user", ids, "--cwd", home, *command]
        flags = ["--interactive", "--tty"] if terminal else ["--interactive"]
        return [*PODMAN, "exec", *flags, "--user", user, "--workdir", home, *command]

    def attempt(self, script, user=USER, stdin=""):
        return subprocess.run(
            self.argv(script, user),
            input=stdin,
            capture_output=True,
            errors="replace",
            timeout=_COMMAND_LIMIT_S,
        )

    def run(self, script, user=USER, stdin="", timeout=_COMMAND_LIMIT_S):
        return cache.run(*self.argv(script, user), input=stdin, timeout=timeout)

    def root(self, script):
        return self.run(script, "root")

    def write(self, path, text, user="root"):
        self.run(
            f"mkdir -p {shlex.quote(os.path.dirname(path))}; cat > {shlex.quote(path)}", user, text
        )

    def write_settings(self, settings, user=USER):
        path = f"{_get_home(user)}/.config/wslcuda/wslcuda.yml"
        self.write(path, json.dumps(settings), user)

    def copy_in(self, source, place, user=USER):
        cache.run("podman", "cp", source, f"{self.name}:{place}")
        self.root(f"chown -R {user}: {shlex.quote(place)}")

    def copy_out(self, folder):
        """Copy its root file system, for `start(copy_of=...)`."""
        folder.chmod(0o755)
        packing = shlex.join(self.argv("tar -c --one-file-system -C / .", "root"))
        cache.run("sh", "-c", f"{packing} | tar -x --numeric-owner", cwd=folder)

    def put_on_path(self):
        """Put `wslcuda` on PATH, with the settings that a host without a GPU needs."""
        self.write("/usr/local/bin/wslcuda", '#!/bin/sh\nexec /src/run "$@"\n')
        self.root("chmod 755 /usr/local/bin/wslcuda")
        settings = self.settings() | {"cuda_mirror": self.url + "/compute/cuda/repos"}
        quickly = {"no_gpu_check": True, "no_build_deps": True}
        self.write_settings(settings | quickly)
        return self

    def apt_install(self, packages):
        self.root(
            "apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qq -y "
            f"--no-install-recommends install {packages}"
        )

    def require_password(self):
        self.write("/etc/sudoers.d/lab", f"{USER} ALL=(ALL) ALL\n")
        self.run("chpasswd", "root", f"{USER}:{PASSWORD}\n")

    def forbid_sudo(self):
        refusal = f"{USER} is not in the sudoers file."
        self.write(
            "/usr/bin/sudo",
            f'#!/bin/sh\necho "$*" >> /tmp/sudo-calls\necho {refusal} >&2\nexit 1\n',
        )
        self.root("chmod 755 /usr/bin/sudo")

    def withhold(self, package):
        """Make this distro lack a package, as a newer one does."""
        self.write(
            f"/etc/apt/preferences.d/no-{package}",
            f"Package: {package}\nPin: version *\nPin-Priority: -1\n",
        )

    def packages(self):
        listing = self.root("dpkg-query -W -f '${db:Status-Abbrev}${Package}\\n'")
        return {line[3:] for line in listing.splitlines() if line[1] == "i"}

    def pretend_to_be(self, distro, version):
        text = f'ID={distro}\nVERSION_ID="{version}"\nPRETTY_NAME="{distro} {version}"\n'
        self.root("rm /etc/os-release")
        self.write("/etc/os-release", text)

    def serve_ssh(self, public_key, options=""):
        """Start sshd with new host keys. Return its port and its public key."""
        self.write(f"{HOME}/.ssh/authorized_keys", public_key, USER)
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        self.root(f"""
            rm /etc/ssh/ssh_host_*; ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
            ssh-keygen -q -t ecdsa -N '' -f /etc/ssh/ssh_host_ecdsa_key
            mkdir -p /run/sshd; rm -f /run/sshd.pid
            /usr/sbin/sshd -o ListenAddress=127.0.0.1:{port} {options}; {_WAIT_FOR_SSHD}
        """)
        return port, self.root("cat /etc/ssh/ssh_host_ed25519_key.pub")

    def reload_ssh(self):
        self.root(f"pid=$(cat /run/sshd.pid); rm /run/sshd.pid; kill -HUP $pid; {_WAIT_FOR_SSHD}")

    def start_ssh(self, folder):
        """Start sshd, and return Ansible's variables for it, which accept only its key."""
        key, known = folder / "lab-key", folder / "lab-known-hosts"
        key.unlink(missing_ok=True)
        cache.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        port, host_key = self.serve_ssh(key.with_suffix(".pub").read_text())
        known.write_text(f"[127.0.0.1]:{port} {host_key}")
        return {
            "ansible_host": "127.0.0.1",
            "ansible_port": port,
            "ansible_user": USER,
            "ansible_ssh_private_key_file": str(key),
            "ansible_ssh_common_args": "-F /dev/null -o StrictHostKeyChecking=yes -o "
            f"UserKnownHostsFile={shlex.quote(str(known))}",
            "ansible_python_interpreter": "/usr/bin/python3",
            "ansible_pipelining": True,
        }


def _get_home(user):
    return "/root" if user == "root" else f"/home/{user}"
