"""ansible-builder builds the image, and ansible-runner plays site.yml in it, as under AWX."""

import json
import shlex
import subprocess

import pytest

from tests.lab import cache, states
from tests.lab.host import PODMAN, Host
from tests.scenarios.cli import python

pytestmark = [pytest.mark.lab, pytest.mark.slow]

LIMITS = ["--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096"]


@pytest.fixture
def image(tmp_path):
    """Build on the lab's Debian, which stands for the registry's image."""
    with Host.start(wsl=False) as host:
        base, built = f"localhost/{host.name}-base", f"localhost/{host.name}-built"
        packing = shlex.join(host.argv("tar -c --one-file-system -C / .", "root"))
        cache.run("bash", "-c", f"set -o pipefail; {packing} | podman import - {base}")
    extra = [*PODMAN[1:], "--network=host", "--pull=never", "--layers=false", *LIMITS]
    try:
        cache.run(
            *("ansible-builder", "build", "--container-runtime", "podman", "--tag", built),
            *("--context", tmp_path / "context", "--build-arg", f"EE_BASE_IMAGE={base}"),
            "--extra-build-cli-args=" + shlex.join(extra),
            cwd=cache.CHECKOUT,
        )
        yield built
    finally:
        subprocess.run(["podman", "rmi", "--force", built, base], check=False, capture_output=True)


def test_the_image_converges_a_host_and_then_changes_nothing(image, start, tmp_path):
    host, job = start(states.wsl), tmp_path / "job"
    (job / "project").mkdir(parents=True)
    (job / "project/gpu.yml").write_text("- import_playbook: wslcuda.gpu.site\n")
    wanted = host.settings(url=host.outside_url)
    wanted |= {"cuda": "11.7", "no_gpu_check": True, "no_build_deps": True}
    variables = host.start_ssh(job) | {f"wslcuda_{name}": value for name, value in wanted.items()}
    (job / "hosts.json").write_text(json.dumps({"all": {"hosts": {"gpu": variables}}}))
    cache.run("chown", "-R", "1000:0", job)  # The image's user.

    def play():
        output = cache.run(
            *(*PODMAN, "run", "--rm", "--pull=never", "--network=host", *LIMITS),
            *("--volume", f"{job}:{job}", image, "ansible-runner", "run", job, "--json"),
            *("--playbook", "gpu.yml", "--inventory", job / "hosts.json"),
        )
        return json.loads(output.splitlines()[-1])["event_data"]

    first, second = play(), play()
    assert (list(first["changed"]), list(second["ok"]), second["changed"]) == (["gpu"], ["gpu"], {})
    assert python(host, "import torch; print(torch.__version__)") == "2.0.1+cu117"
