"""Install the cuDNN that matches a toolkit.

wsl-ubuntu has none, and cuDNN 7 is in a repository whose key is retired. So the source is read in
an apt sandbox for this one install, and never added to the host's.
"""

import contextlib
import re
from typing import Dict, Iterator, List, Mapping, Optional, Sequence, Tuple

from ..apt import package_names, system_journal
from ..apt.apt_get import InstallSize
from ..apt.apt_sandbox import Sandbox, open_sandbox
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.system import SystemInfo, parse_version, require_series
from ..base.typed import TypedDict
from . import apt_simulation, pins, repository, repository_key, system_facts
from .repository import AptSource
from .system_facts import SystemFacts
from .toolkit_state import ToolkitFacts

# For each CUDA major, the cuDNNs that were built for it, best first.
_MAJORS = {10: (7, 8), 11: (8, 9), 12: (9, 8)}
_MAX_REPOSITORIES = 4


class Build(TypedDict):
    cuda: str
    major: Optional[int]  # cuDNN's own.


class Wanted(Build):
    mirror: Optional[str]
    key: Optional[str]


class Options(Build):
    mirror: Optional[str]
    fingerprint: Optional[str]


class Offer(InstallSize):
    url: str
    packages: Dict[str, str]


def run_task(options: Options, check: bool) -> Changes:
    """Do the work of the module `cudnn`."""
    fingerprint = options["fingerprint"]
    wanted: Wanted = {
        "key": repository.require_fingerprint(fingerprint) if fingerprint else None,
        "cuda": require_series(options["cuda"]),
        "major": options["major"],
        "mirror": options["mirror"],
    }
    return converge(wanted, check)


def choose(wanted: Build, offered: Mapping[str, Sequence[str]]) -> Optional[Dict[str, str]]:
    """Return the library and its headers, given each name's versions, newest first."""
    series = wanted["cuda"]
    cuda_major = parse_version(series)[0]
    for major in list_majors(wanted):
        names = _list_package_names(major, cuda_major)
        both = [
            candidate
            for candidate in offered.get(names[0], [])
            if candidate in offered.get(names[1], [])
        ]
        # From CUDA 11 on, a build serves its whole major.
        endings = [rf"\+cuda{re.escape(series)}$"]
        if cuda_major > 10:
            endings.append(rf"\+cuda{cuda_major}\.")
        for ending in endings if major < 9 else [""]:
            version = next((candidate for candidate in both if re.search(ending, candidate)), None)
            if version:
                return dict.fromkeys(names, version)
    return None


def list_majors(wanted: Build) -> Sequence[int]:
    known = _MAJORS.get(parse_version(wanted["cuda"])[0], (9,))
    if wanted["major"] and wanted["major"] not in known:
        evidence = [f"It has cuDNN {' and '.join(map(str, sorted(known)))}."]
        message = f"there is no cuDNN {wanted['major']} for CUDA {wanted['cuda']}"
        raise Problem("no-such-cudnn", message, evidence, "Give --cudnn without a number.")
    return [wanted["major"]] if wanted["major"] else known


def find_installed(facts: ToolkitFacts, wanted: Build) -> Optional[Dict[str, str]]:
    return choose(wanted, {name: [version] for name, version in facts["dpkg"]["installed"].items()})


def simulate(wanted: Wanted) -> Offer:
    with _find_offer(system_facts.observe(), wanted) as (_, offer):
        return offer


def converge(wanted: Wanted, check: bool) -> Changes:
    facts = system_facts.observe()
    if find_installed(facts, wanted):
        return {}
    with _find_offer(facts, wanted) as (sandbox, offer):
        chosen, log = offer["packages"], ""
        if not check:
            apt = sandbox.build_real_apt().pin_versions(chosen, True)
            flags = ["--no-remove", "--allow-downgrades"]
            log = apt.fetch(list(chosen), flags)
            if pins.format_cudnn_pin(chosen):
                system_journal.open_backups().write(
                    pins.CUDNN, pins.format_cudnn_pin(chosen).encode()
                )
            log += apt.unpack(list(chosen), flags)
    return {"added": [f"{name} {version}" for name, version in chosen.items()], "log": log}


@contextlib.contextmanager
def _find_offer(facts: SystemFacts, wanted: Wanted) -> Iterator[Tuple[Sandbox, Offer]]:
    cuda_major, reasons = parse_version(wanted["cuda"])[0], []
    names = [
        name for major in list_majors(wanted) for name in _list_package_names(major, cuda_major)
    ]
    entries = facts["sources"]["entries"]
    flat = [entry for entry in entries if entry["malformed"] or entry["suite"].endswith("/")]
    with open_sandbox(flat) as sandbox:
        for source, usual_key in _list_sources(facts["system"], wanted):
            try:
                key = repository_key.fetch_pinned(
                    source["url"], source["key"] or usual_key, usual_key
                )
                apt_simulation.add(sandbox, source, key)
            except Problem as problem:
                if problem.code not in ("mirror-unreachable", "apt-rejects-key"):
                    raise
                reasons.append(f"{source['url']}: {problem.message}.")
                continue
            alone = sandbox.apt.restrict_sources(sandbox.root + source["source"])
            chosen = choose(wanted, alone.list_versions(names))
            if chosen:
                yield (
                    sandbox,
                    {
                        "url": source["url"],
                        "packages": chosen,
                        **_simulate_install(sandbox, chosen),
                    },
                )
                return
            reasons.append(f"{source['url']} has none.")
    hint = "torch's wheels include their own cuDNN, so they need no --cudnn."
    raise Problem("no-such-cudnn", f"apt finds no cuDNN for CUDA {wanted['cuda']}", reasons, hint)


def _simulate_install(sandbox: Sandbox, chosen: Dict[str, str]) -> InstallSize:
    sandbox.update()
    apt = sandbox.apt.pin_versions(chosen, may_downgrade=True)
    outcome = apt.simulate(list(chosen), may_downgrade=True)
    drivers = list(filter(package_names.is_driver, outcome.installs))
    harm = [
        f"It would {what} {', '.join(names)}."
        for what, names in (("remove", outcome.removals), ("bring", drivers))
        if names
    ]
    if outcome.failure or harm:
        raise Problem("apt-cannot-install", "apt cannot install cuDNN", outcome.failure or harm)
    return apt.measure(outcome.installs)


def _list_package_names(major: int, cuda_major: int) -> List[str]:
    suffix = f"-cuda-{cuda_major}" if major >= 9 else ""
    return [f"libcudnn{major}{suffix}", f"libcudnn{major}-dev{suffix}"]


def _list_sources(system: SystemInfo, wanted: Wanted) -> Iterator[Tuple[AptSource, str]]:
    """Yield each source that may have cuDNN, best first, with NVIDIA's own key for it."""
    names = [
        name for name in repository.list_offering(system, wanted["cuda"]) if name != repository.WSL
    ]
    # Ubuntu's have the most.
    names[1:] = sorted(names[1:], key=lambda name: not name.startswith("ubuntu"))
    locations = [
        (repository.build_url(system, name, wanted["mirror"]), repository.PUBLISHED[name].key)
        for name in names[:_MAX_REPOSITORIES]
    ]
    if 7 in list_majors(wanted) and locations and "/cuda/repos/" in locations[0][0]:
        url = locations[0][0].replace("/cuda/repos/", "/machine-learning/repos/")
        locations.insert(0, (url, repository.RETIRED_KEYS[0]))
    for url, key in locations:
        source: AptSource = {
            "url": url,
            "key": wanted["key"] or key,
            "keyring": "/cudnn.gpg",
            "source": "/etc/apt/sources.list.d/cudnn.list",
            # apt reads this pin first, so that cuDNN and nothing else comes from there.
            "files": [{"path": "/etc/apt/preferences.d/0-cudnn", "text": pins.CUDNN_FIRST_TEXT}],
        }
        source["files"].append(repository.build_source_file(source))
        yield source, key
