"""`up --docker`, with Debian's real Docker and Podman. The toolkit and the driver are stand-ins."""

import json

import pytest

from tests.lab import containers
from tests.lab.host import Host
from tests.scenarios.cli import QUICKLY, items, refused, settled, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

DAEMON_JSON = "/etc/docker/daemon.json"
CHECK = """cd /src; python3 -B -c '
import json, tempfile
from plugins.module_utils.checks import container_checks
print(json.dumps(container_checks.run(["docker", "podman"], True, tempfile.mkdtemp())))'
"""


@pytest.fixture
def host():
    with Host.start() as host:
        host.copy_in(containers.folder(), "/lab/containers", "root")
        yield host


def format_up(host):
    mirror = f"--container-mirror {host.url}/containers"
    return f"up --cuda 11.7 --torch none {QUICKLY} --docker {mirror}"


def check(host):
    """Run the proof alone, since no other check on a GPU can pass in the lab."""
    return [outcome["result"] for outcome in json.loads(host.root(CHECK))]


def test_both_engines_get_the_gpu_and_no_container_is_stopped_without_consent(host):
    up = format_up(host)
    refused(host, up + " --yes", "no-container-engine")
    containers.install_engines(host)
    host.root(containers.START_SLEEPER)
    before = host.root(f"cat {DAEMON_JSON}")
    assert check(host) == ["failed", "failed"]

    report = settled(host, up)
    assert items(report, "restart") == []
    assert "that would stop " + host.root("docker ps -q").strip() in " ".join(report["warnings"])
    config = json.loads(host.root(f"cat {DAEMON_JSON}"))
    assert config["runtimes"].pop("nvidia")["path"] == "nvidia-container-runtime"
    assert config == containers.DAEMON_JSON
    assert "nvidia" in host.root("docker info | grep Runtimes")
    assert check(host) == ["failed", "passed"]

    host.root("usermod -aG docker dev")
    [step] = [
        s for s in settled(host, up + " --restart-docker")["steps"] if s["action"] == "restart"
    ]
    assert step["note"] == "this stops training"
    host.root("timeout 60 sh -c 'until docker info; do sleep 0.2; done'")
    assert check(host) == ["passed", "passed"]
    assert host.root("docker images -q localhost/wslcuda-check") == ""

    host.root("mv /usr/lib/wsl/drivers/nv_1 /usr/lib/wsl/drivers/nv_2")  # Windows' driver is new.
    assert items(settled(host, up), "write") == ["/etc/cdi/nvidia.yaml"]

    for _ in range(3):
        wslcuda(host, "undo --yes")
    assert host.root(f"cat {DAEMON_JSON}") == before
    assert host.attempt("command -v nvidia-ctk || ls /etc/cdi/*").returncode != 0


def test_another_key_or_a_broken_daemon_json_is_refused_and_desktop_is_only_checked(host):
    host.write("/usr/local/bin/docker", "#!/bin/sh\necho Docker version 28.0.1\n")
    host.root("chmod 755 /usr/local/bin/docker")
    refused(host, f"{format_up(host)} --yes --no-verify --cuda-key {'AB' * 20}", "wrong-key")
    host.write(DAEMON_JSON, '{"debug": true,}')
    refused(host, format_up(host) + " --yes", "bad-docker-config")

    host.write("/usr/local/bin/docker", "#!/bin/sh\necho 'Server: Docker Desktop 4.40.0'\n")
    host.root("chmod 755 /usr/local/bin/docker")
    report = wslcuda(host, format_up(host).replace("up", "plan", 1))
    assert "container_toolkit" not in [step["role"] for step in report["steps"]]
    assert "a container" in items(report, "check")
