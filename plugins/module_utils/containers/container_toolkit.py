"""Install NVIDIA's container toolkit, and tell Docker and Podman of it.

Its source is read in an apt sandbox, so it cannot clash with a list that an old guide has left.
"""

import contextlib
import os
import signal
import stat
from typing import Dict, Iterator, List, Mapping, Optional, Tuple

from ..apt import apt_sources, dpkg, system_journal
from ..apt.apt_get import InstallSize
from ..apt.apt_sandbox import Sandbox, open_sandbox
from ..base import files, shell
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.system import parse_version
from ..base.typed import TypedDict
from ..nvidia import apt_simulation, repository, repository_key
from ..nvidia.repository import AptSource
from . import engines
from .engines import Docker, Engines, Podman

DEFAULT_MIRROR = "https://nvidia.github.io/libnvidia-container"
KEY = "C95B321B61E88C1809C4F759DDCAE044F796ECB0"
# It mends the refresh of the CDI file under WSL, and CVE-2026-24260.
OLDEST = (1, 19, 1)
_BASE = "nvidia-container-toolkit-base"
_FOR_DOCKER = ("libnvidia-container1", "libnvidia-container-tools", "nvidia-container-toolkit")
_LIMIT_S = 300


class Source(TypedDict):
    mirror: Optional[str]
    fingerprint: Optional[str]


class Options(Source):
    may_stop: List[str]  # The ids of the containers that a restart of Docker may end.


class Offer(InstallSize):
    url: str
    packages: Dict[str, str]


def list_needed(found: Engines, installed: Mapping[str, str]) -> List[str]:
    """List the packages to install. They only go together at one version."""
    has_docker = found["docker"] and not found["docker"]["is_desktop"]
    if not (has_docker or found["podman"]):
        return []
    names = [_BASE, *(name for name in _FOR_DOCKER if has_docker or name in installed)]
    is_recent = all(parse_version(installed.get(name, "0"))[:3] >= OLDEST for name in names)
    return [] if is_recent else names


def require_engine(found: Engines) -> None:
    if not (found["docker"] or found["podman"]):
        hint = "Install one first, as with: sudo apt-get install docker.io"
        raise Problem("no-container-engine", "there is neither Docker nor Podman", hint=hint)


def simulate(source: Source, names: List[str]) -> Offer:
    with _find_offer(source, names) as (_, offer):
        return offer


def converge(options: Options, check: bool) -> Changes:
    """Do the work of the module `container_toolkit`."""
    found, added, log = engines.observe(), [], ""
    require_engine(found)
    docker = found["docker"] if found["docker"] and not found["docker"]["is_desktop"] else None
    names = list_needed(found, dpkg.observe()["installed"])
    if names:
        with _find_offer(options, names) as (sandbox, offer):
            added += [f"{name} {version}" for name, version in offer["versions"].items()]
            if offer["versions"] and not check:
                if docker and docker["pid"]:  # It looks for the hook of --gpus only as it starts.
                    files.write(engines.RESTART_MARKER, str(docker["pid"]).encode())
                log = sandbox.build_real_apt().pin_versions(offer["packages"]).install(names)
    if check:
        return {"added": added + _list_files(docker, found["podman"])}
    found = engines.observe()  # NVIDIA's own service may have written a CDI file by now.
    if found["podman"] and not found["podman"]["has_spec"]:
        _write_spec(found["podman"])
        added.append(engines.CDI_FILE)
    if docker and found["docker"]:
        added += _configure_docker(found["docker"], options["may_stop"])
    return {"added": added, "log": log}


def _list_files(docker: Optional[Docker], podman: Optional[Podman]) -> List[str]:
    return [
        *([engines.DAEMON_JSON] if docker and docker["lacks_runtime"] else []),
        *([engines.CDI_FILE] if podman and not podman["has_spec"] else []),
    ]


def _write_spec(podman: Podman) -> None:
    argv = ["nvidia-ctk", "cdi", "generate"]
    if parse_version(podman["version"]) < (5, 1):  # It cannot read a spec that has them.
        argv += ["--feature-flag", "no-additional-gids-for-device-nodes"]
    result = shell.run(argv, timeout=_LIMIT_S)
    shell.require(result, "cdi-failed", "nvidia-ctk cannot describe the GPUs")
    system_journal.open_backups().write(engines.CDI_FILE, files.encode(result.out))


def _configure_docker(docker: Docker, may_stop: List[str]) -> List[str]:
    done, path = [], os.path.realpath(engines.DAEMON_JSON)
    merged = engines.merge_runtime(files.read_bytes(path)) if docker["lacks_runtime"] else None
    if merged:
        mode = stat.S_IMODE(os.stat(path).st_mode) if os.path.exists(path) else 0o644
        system_journal.open_backups().write(path, merged, mode)
        done.append(path)
    is_free = docker["has_live_restore"] or set(docker["running"]) <= set(may_stop)
    if docker["is_restart_due"] and is_free:
        has_systemd = os.path.isdir("/run/systemd/system")
        argv = (
            ["systemctl", "restart", "docker"] if has_systemd else ["service", "docker", "restart"]
        )
        shell.require(shell.run(argv, timeout=_LIMIT_S), "docker-failed", "Docker did not restart")
        os.unlink(engines.RESTART_MARKER)
        done.append("a restart of Docker")
    elif merged and docker["pid"]:
        os.kill(docker["pid"], signal.SIGHUP)  # It reads its runtimes again, and stops nothing.
    return done


@contextlib.contextmanager
def _find_offer(wanted: Source, names: List[str]) -> Iterator[Tuple[Sandbox, Offer]]:
    root = repository.require_mirror(wanted["mirror"] or DEFAULT_MIRROR)
    pinned = repository.require_fingerprint(wanted["fingerprint"] or KEY)
    arch = shell.run(["dpkg", "--print-architecture"]).out.strip()
    source: AptSource = {
        "url": f"{root}/stable/deb/{arch}/",
        "key": pinned,
        "keyring": "/container-toolkit.gpg",
        "source": "/etc/apt/sources.list.d/wslcuda-container-toolkit.list",
        "files": [],
    }
    source["files"].append(repository.build_source_file(source))
    key = repository_key.fetch_from([root + "/gpgkey"], pinned, "--container-mirror")
    entries = apt_sources.observe()["entries"]
    with open_sandbox(
        [e for e in entries if e["malformed"] or e["suite"].endswith("/")]
    ) as sandbox:
        apt_simulation.add(sandbox, source, key)
        offered = sandbox.apt.restrict_sources(sandbox.root + source["source"]).list_versions(names)
        common = [v for v in offered.get(_BASE, []) if all(v in offered.get(n, []) for n in names)]
        if not common:
            message = "apt finds no container toolkit"
            raise Problem(
                "apt-cannot-install", message, [source["url"]], "Check --container-mirror."
            )
        chosen = dict.fromkeys(names, common[0])
        sandbox.update()
        apt = sandbox.apt.pin_versions(chosen)
        outcome = apt.simulate(names)
        if outcome.failure or outcome.removals:
            evidence = outcome.failure or [f"It would remove {', '.join(outcome.removals)}."]
            raise Problem(
                "apt-cannot-install", "apt cannot install the container toolkit", evidence
            )
        yield sandbox, {"url": source["url"], "packages": chosen, **apt.measure(outcome.installs)}
