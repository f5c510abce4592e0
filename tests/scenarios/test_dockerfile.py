"""Build the Dockerfile that `pick PATH` writes, with Podman and the lab's Debian as its base."""

import shlex

import pytest

from tests.lab import cache
from tests.lab.host import HOME, PODMAN, USER, Host
from tests.scenarios import extension

pytestmark = [pytest.mark.lab, pytest.mark.full]

_LIMITS = ("--network", "host", "--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096")


@pytest.fixture
def host():
    with Host.start() as host:
        host.apt_install("python3-venv python3-dev")  # Python's own image has these.
        # PyTorch's real index has these, and the lab's has none that pip can install.
        host.root("python3 -m venv /tmp/v")
        host.root("/tmp/v/bin/pip download -qd /wheels typing-extensions lit")
        host.root("echo 'find-links = /wheels' >> /etc/pip.conf")
        packing = shlex.join(host.argv("tar -c --one-file-system -C / .", "root"))
        cache.run(
            "sh",
            "-c",
            f"{packing} | podman import -c 'ENV PATH=/usr/sbin:/usr/bin' - {host.name}-base",
        )
        yield host
        cache.run("podman", "rmi", "--force", "--ignore", host.name, f"{host.name}-base")


def build_and_run(host, folder, flags, command):
    host.run(f"cd paper; /src/run pick . --format dockerfile {flags} > Dockerfile")
    cache.run("podman", "cp", f"{host.name}:{HOME}/paper", folder)
    words = [
        "--isolation",
        "chroot",
        "--layers=false",
        "--from",
        f"localhost/{host.name}-base",
        "--tag",
        host.name,
    ]
    cache.run(*PODMAN, "build", *_LIMITS, *words, folder / "paper", timeout=3000)
    return cache.run(*PODMAN, "run", "--rm", *_LIMITS, host.name, "sh", "-c", command).split()


def test_the_projects_imports_run_in_its_image(host, tmp_path):
    files = {
        "requirements.txt": "torch==2.0.1\nsix==1.16.0\n-e ./lib",
        "lib/setup.py": "import setuptools\nsetuptools.setup(name='lib', py_modules=['lib'])",
        "lib/lib.py": "",
        "main.py": "import torch, six, lib, yaml\nprint(torch.__version__, six.__version__)",
    }
    for name, text in files.items():
        host.write(f"{HOME}/paper/{name}", text, USER)
    said = build_and_run(host, tmp_path, "--gpu A100 --cuda 11.7 --python 3.11", "python main.py")
    assert said == ["2.0.1+cu117", "1.16.0"]


@pytest.mark.slow
def test_it_builds_an_extension_with_real_torch_and_brings_condas_programs(host, tmp_path):
    extension.write_small(host, "small")
    listed = "dependencies:\n- pytorch=2.14.1\n- pandoc\n- pip:\n  - ./small\n"
    host.write(f"{HOME}/paper/environment.yml", listed, USER)
    host.write(f"{HOME}/paper/main.py", "import torch, small\nprint(small.answer())", USER)
    host.run("mv small paper")
    flags = "--gpu 'RTX 5090' --torch-mirror pypi"
    look = "cuobjdump -lelf /opt/venv/lib/*/*/small*.so | grep -o 'sm_[0-9]*' | sort -u"
    said = build_and_run(host, tmp_path, flags, f"python main.py; {look}; pandoc --version")
    assert said[1:3] == ["sm_120", "pandoc"]
