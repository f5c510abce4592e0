"""The product as pipx and `uv tool` install it: outside the checkout, with its venv off PATH."""

import pytest
from uv import find_uv_bin

from tests.lab import cache, states
from tests.recipes import Reader
from tests.scenarios.cli import QUICKLY, results, system_state, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]


# Whatever has the product's name, and each file in the home that is not uv's own.
LIST_FILES = """
find / -xdev \\( -path /tmp -o -path /src -o -path '*/.cache/uv' \\) -prune -o \
    -name '*wslcuda*' -print
find /home/dev ! -type d ! -path '*/.cache/uv/*' ! -path '*/.local/share/uv/*'
"""


@pytest.mark.parametrize("source", ["/tmp/dist/*.whl", "/tmp/dist/*.gz", "git+file:///tmp/clone"])
def test_an_installed_copy_runs_the_main_job_and_uninstalls_whole(source, tmp_path):
    # A repository of the working tree, so that changes count before they are committed.
    clone = tmp_path / "clone"
    git = [
        "git",
        "-c",
        "user.name=lab",
        "-c",
        "user.email=lab@localhost",
        f"--git-dir={clone}/.git",
    ]
    cache.run("git", "init", clone)
    cache.run(*git, f"--work-tree={cache.CHECKOUT}", "add", "--all")
    cache.run(*git, f"--work-tree={clone}", "commit", "--message=lab")
    cache.run(*git, f"--work-tree={clone}", "reset", "--hard")
    cache.run(find_uv_bin(), "build", "--system-certs", "--out-dir", tmp_path / "dist", clone)
    with states.wsl.start() as host:
        for path in (clone, tmp_path / "dist", find_uv_bin()):
            cache.run("podman", "cp", path, f"{host.name}:/tmp/")
        host.apt_install("git")
        host.root("chown -R dev /tmp/clone; umount /src; rm -rf {/home/dev,/root}/.cache")
        host.root("install /tmp/uv /usr/local/bin")
        at_first = system_state(host)
        own = {line for line in host.root(LIST_FILES).splitlines() if "wslcuda" not in line}
        host.run(f"uv tool install --system-certs {source}; rm -rf /tmp/clone")
        report = wslcuda(host, f"up --yes --cuda 11.7 {QUICKLY}", program="~/.local/bin/wslcuda")
        assert results(report)["import torch"] == results(report)["nvcc compiles"] == "passed"
        assert wslcuda(host, f"up {QUICKLY}", program="~/.local/bin/wslcuda")["steps"] == []

        wslcuda(host, "undo --yes", program="~/.local/bin/wslcuda")
        reader = Reader(host, "docs/installation.md")
        while reader.remaining:
            reader.type(reader.remaining[0])
        assert (set(host.root(LIST_FILES).splitlines()), system_state(host)) == (own, at_first)
