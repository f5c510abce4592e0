"""Install real repositories with `up .` and with plain uv, and see whose main script imports."""

import json
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from wslcuda.target.installers import wheel_reading
from wslcuda.target.net.network import Network

from tests.lab import pythons
from tests.lab.host import HOME, RTX_5090, Host
from wslcuda.hosts.in_process import InProcessLink
from wslcuda.inputs import condarc
from wslcuda.solve.joint import uv

HEAD = "| Project | wslcuda | Its exit status | Seconds | Plain uv |\n|---|---|---|---|---|"
# PyPI's own torch of every year has kernels for it.
_RTX_2080 = "596.21, 0x1E8710DE, NVIDIA GeForce RTX 2080, 7.5"
_NOWHERE = "http://127.0.0.1:9"
_FOLDER = f"{HOME}/project"
_LIMIT_S = 900
_SYSTEM_PACKAGES = (
    "git build-essential python3-dev libgl1 libglib2.0-0 libgomp1 libsndfile1 libegl1 "
    "libopenmpi-dev iproute2"
)
_UV = "$(ls ~/.cache/wslcuda/run-*/bin/uv)"
_WITH_UV = f"""
    {_UV} venv -q
    if [ -f requirements.txt ]; then {_UV} pip install -q -r requirements.txt; fi
    if [ -f setup.py -o -f pyproject.toml ]; then {_UV} pip install -q -e . || true; fi
"""
# Each torch takes 2 to 7 GB.
_MAKE_ROOM = "[ $(du -sm ~/.cache/uv | cut -f1) -lt 20000 ] || rm -rf ~/.cache/uv"


class Project(NamedTuple):
    name: str
    commit: str
    script: str


def list_projects() -> list[Project]:
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    return [Project(*line.split()) for line in lines if not line.startswith("#")]


def measure(clones: Path | None, names: tuple[str, ...], is_new_gpu: bool) -> Iterator[str]:
    """Yield a row for each project. With `clones`, those that the folder lacks are left out."""
    counts = {"all": 0, "wslcuda": 0, "uv": 0, "false": 0}
    with start_host(is_new_gpu) as host:
        for project in list_projects():
            clone = clones / project.name.partition("/")[2] if clones else None
            if (names and project.name.partition("/")[2] not in names) or (
                clone and not clone.is_dir()
            ):
                continue
            put_project(host, project, clone)
            status, seconds, _ = run_up(host, "--relax" if is_new_gpu else "")
            ours = judge(host, project)
            put_project(host, project, clone)
            host.attempt(_confine(_WITH_UV))
            theirs = judge(host, project)
            for key, is_so in zip(
                counts, (True, not ours, not theirs, ours and not status), strict=True
            ):
                counts[key] += bool(is_so)
            cells = (project.name, ours or "runs", status, round(seconds), theirs or "runs")
            yield "| " + " | ".join(map(str, cells)) + " |"
    yield "\nOf {all}, {wslcuda} run after wslcuda and {uv} after uv. False Dones: {false}.".format(
        **counts
    )


def start_host(is_new_gpu: bool, name: str | None = None) -> Host:
    host = Host.start(gpu=RTX_5090 if is_new_gpu else _RTX_2080, name=name)
    host.apt_install(_SYSTEM_PACKAGES)
    host.copy_in(pythons.folder_of_all(), "/lab/pythons", "root")
    mirror = f"{host.url}/pythons/downloads.json"
    host.write_settings({"torch_mirror": "pypi", "python_mirror": mirror, "addon_mirror": "none"})
    host.run("/src/run --version")
    host.write("/etc/lab-variables", format_variables())
    return host


def list_registries() -> list[str]:
    link = InProcessLink("localhost", {})
    link.network = Network().encode()
    index = uv.find_default_index(link, None)
    files = wheel_reading.list_files(index, ["six"])["six"] or []
    urls = (index, files[0]["url"], condarc.get_default_channel())
    return sorted({urlsplit(url).hostname or "" for url in urls})


def format_variables() -> str:
    """Send a project's own URLs and indexes to a closed port. Only the registries are reached."""
    variables = {
        **dict.fromkeys(("http_proxy", "https_proxy"), _NOWHERE),
        "no_proxy": ",".join([*list_registries(), "127.0.0.1", "localhost"]),
        "GIT_ALLOW_PROTOCOL": "http:https:file",
        "UV_SYSTEM_CERTS": "1",
    }
    return "".join(f"export {name}={value}\n" for name, value in variables.items())


def put_project(host: Host, project: Project, clone: Path | None) -> None:
    host.root(f"rm -rf {_FOLDER}")
    host.attempt(_MAKE_ROOM)
    with tempfile.TemporaryDirectory() as scratch:
        copy = clone or Path(scratch, "clone")
        if not clone:
            subprocess.run(
                ["git", "clone", "-q", f"https://github.com/{project.name}", copy], check=True
            )
            subprocess.run(["git", "-C", copy, "checkout", "-q", project.commit], check=True)
        host.copy_in(copy, _FOLDER)


def run_up(host: Host, flags: str) -> tuple[int, float, str]:
    """Return the exit status, the seconds, and what a user would have read."""
    start = time.monotonic()
    done = host.attempt(_confine(f"/src/run up . --yes --no-gpu-check {flags}"))
    return done.returncode, time.monotonic() - start, done.stdout + done.stderr


def judge(host: Host, project: Project) -> str | None:
    """Return why the script's imports fail, if they do. They run without a network."""
    folder, _, name = project.script.rpartition("/")
    why = _try_script(host, ".", project.script)
    # Some READMEs go into the script's folder first.
    return why and (why if not folder or _try_script(host, folder, name) else None)


def _try_script(host: Host, folder: str, path: str) -> str | None:
    words = [f"{_FOLDER}/.venv/bin/python", "/src/benchmarks/script_imports.py", path]
    script = f"timeout {_LIMIT_S} runuser -u dev -- {shlex.join(words)}"
    offline = "unshare --net sh -c " + shlex.quote(script)
    done = host.attempt(f"cd {_FOLDER}/{folder}; HOME={HOME} {offline}", "root")
    last = "".join(done.stderr.strip().splitlines()[-1:])
    return json.dumps(last[:90])[1:-1].replace("|", "/") or "fails" if done.returncode else None


def _confine(script: str) -> str:
    return f". /etc/lab-variables; cd {_FOLDER}; timeout {_LIMIT_S} bash -ec {shlex.quote(script)}"
