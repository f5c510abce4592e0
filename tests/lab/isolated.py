"""Hosts that have a loopback interface and no other, and a controller for them."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.lab import cuda_repository, server, signing, torch_index
from tests.lab.host import PODMAN, Host


def start_isolated(**options):
    host = Host.start(network="none", **options)
    host.root("pkill -f 'server[.]py'; test -z \"$(ls /var/lib/apt/lists | grep _)\"")
    # Only its key is the lab's. Its sources and mirrors are the real ones, which it cannot reach.
    settings = {"cuda_key": signing.fingerprint("sha1")}
    host.write_settings(settings)
    return host


class Fleet:
    """This machine is the controller, and reaches each host's sshd through podman alone."""

    def __init__(self, folder, hosts):
        self.folder, self.sent = folder, []
        (folder / "cuda").symlink_to(cuda_repository.folder())
        (folder / "torch").symlink_to(torch_index.folder())
        self._server = server.listen(str(folder))
        listed = {}
        for name, host in hosts.items():
            (folder / name).mkdir()
            variables = host.start_ssh(folder / name)
            proxy = shlex.join([*PODMAN, "exec", "-i", host.name, "/usr/sbin/sshd", "-i"])
            variables["ansible_ssh_common_args"] += " -o " + shlex.quote("ProxyCommand=" + proxy)
            listed[name] = variables
        (folder / "hosts.json").write_text(json.dumps({"all": {"hosts": listed}}))

    @contextlib.contextmanager
    def serve(self, before_sending=lambda path: None):
        sent, base = self.sent, server.Handler

        class Counting(base):
            def copyfile(self, source, outputfile):
                before_sending(self.path)
                super().copyfile(source, outputfile)
                sent.append((self.path, source.tell()))

            def log_message(self, *_):
                pass

        self._server.RequestHandlerClass = lambda *args: Counting(*args, directory=self.folder)
        with ThreadPoolExecutor(1) as pool, self._server:
            pool.submit(self._server.serve_forever, 0.05)
            try:
                yield f"http://127.0.0.1:{self._server.server_port}"
            finally:
                self._server.shutdown()

    def start_up(self, words, stderr=None):
        common = f"up -i {self.folder}/hosts.json --via-controller --yes --no-gpu-check --json"
        argv = [sys.executable, "-m", "wslcuda", *shlex.split(f"{common} {words}")]
        env = os.environ | {"HOME": str(self.folder), "WSLCUDA_ADDON_MIRROR": "none"}
        return subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr, env=env
        )

    def up(self, words, stderr=None):
        return finish(self.start_up(words, stderr))


def finish(process):
    return {host["name"]: host for host in json.loads(process.communicate(timeout=900)[0])["hosts"]}
