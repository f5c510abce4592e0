"""The cuDNN that matches a toolkit.

wsl-ubuntu has none, and cuDNN 7 is in a repository whose key is retired. So the source is read by a
scratch apt for this one install, and never added to the host's.
`wanted` has the `cuda` series, and maybe cuDNN's `major`, a `mirror` and a `key`.
"""

import contextlib
import re
from typing import Dict, Iterator, List, Mapping, Optional, Sequence, Tuple

from ..apt import package_names, system_journal
from ..apt.apt_sandbox import Sandbox, open_sandbox
from ..base.problem import Json, Problem
from ..base.system import parse_version
from . import apt_simulation, pins, repository, repository_key, system_facts

# For each CUDA major, the cuDNNs that were built for it, best first.
_MAJORS = {10: (7, 8), 11: (8, 9), 12: (9, 8)}
_MAX_REPOSITORIES = 4


def choose(wanted: Json, offered: Mapping[str, Sequence[str]]) -> Optional[Dict[str, str]]:
    """The library and its headers, from each name's versions, newest first."""
    series = wanted["cuda"]
    cuda_major = parse_version(series)[0]
    for major in list_majors(wanted):
        names = _list_package_names(major, cuda_major)
        both = [each for each in offered.get(names[0], []) if each in offered.get(names[1], [])]
        # From CUDA 11 on, a build serves its whole major.
        endings = [rf"\+cuda{re.escape(series)}$", *[rf"\+cuda{cuda_major}\."] * (cuda_major > 10)]
        for ending in endings if major < 9 else [""]:
            version = next((each for each in both if re.search(ending, each)), None)
            if version:
                return dict.fromkeys(names, version)
    return None


def list_majors(wanted: Json) -> Sequence[int]:
    known = _MAJORS.get(parse_version(wanted["cuda"])[0], (9,))
    if wanted["major"] and wanted["major"] not in known:
        evidence = [f"It has cuDNN {' and '.join(map(str, sorted(known)))}."]
        message = f"there is no cuDNN {wanted['major']} for CUDA {wanted['cuda']}"
        raise Problem("no-such-cudnn", message, evidence, "Give --cudnn without a number.")
    return [wanted["major"]] if wanted["major"] else known


def find_installed(evidence: Json, wanted: Json) -> Optional[Dict[str, str]]:
    return choose(wanted, {name: [each] for name, each in evidence["dpkg"]["installed"].items()})


def simulate(wanted: Json) -> Json:
    with _find_offer(system_facts.observe(), wanted) as (_, offer):
        return offer


def converge(wanted: Json, check: bool) -> Json:
    evidence = system_facts.observe()
    if find_installed(evidence, wanted):
        return {}
    with _find_offer(evidence, wanted) as (scratch, offer):
        chosen, log = offer["packages"], ""
        if not check:
            apt = scratch.build_real_apt().pin_versions(chosen, True)
            flags = ["--no-remove", "--allow-downgrades"]
            log = apt.fetch(list(chosen), flags)
            if pins.format_cudnn_pin(chosen):
                system_journal.open_backups().write(
                    pins.CUDNN, pins.format_cudnn_pin(chosen).encode()
                )
            log += apt.unpack(list(chosen), flags)
    return {"added": [f"{name} {version}" for name, version in chosen.items()], "log": log}


@contextlib.contextmanager
def _find_offer(evidence: Json, wanted: Json) -> Iterator[Tuple[Sandbox, Json]]:
    cuda_major, reasons = parse_version(wanted["cuda"])[0], []
    names = [
        name for major in list_majors(wanted) for name in _list_package_names(major, cuda_major)
    ]
    entries = evidence["sources"]["entries"]
    flat = [each for each in entries if each["malformed"] or each["suite"].endswith("/")]
    with open_sandbox(flat) as scratch:
        for source in _list_sources(evidence["system"], wanted):
            try:
                apt_simulation.add(scratch, source, repository_key.fetch(source))
            except Problem as problem:
                if problem.code not in ("mirror-unreachable", "apt-rejects-key"):
                    raise
                reasons.append(f"{source['url']}: {problem.message}.")
                continue
            alone = scratch.apt.restrict_sources(scratch.root + source["source"])
            chosen = choose(wanted, alone.list_versions(names))
            if chosen:
                yield scratch, {"url": source["url"], **_simulate_install(scratch, chosen)}
                return
            reasons.append(f"{source['url']} has none.")
    hint = "torch's wheels bring their own cuDNN, so they need no --cudnn."
    raise Problem("no-such-cudnn", f"apt finds no cuDNN for CUDA {wanted['cuda']}", reasons, hint)


def _simulate_install(scratch: Sandbox, chosen: Dict[str, str]) -> Json:
    scratch.update()
    apt = scratch.apt.pin_versions(chosen, may_downgrade=True)
    outcome = apt.simulate(list(chosen), may_downgrade=True)
    drivers = list(filter(package_names.is_driver, outcome.installs))
    harm = [
        f"It would {what} {', '.join(names)}."
        for what, names in (("remove", outcome.removals), ("bring", drivers))
        if names
    ]
    if outcome.failure or harm:
        raise Problem("apt-cannot-install", "apt cannot install cuDNN", outcome.failure or harm)
    return {"packages": chosen, **apt.measure(outcome.installs)}


def _list_package_names(major: int, cuda_major: int) -> List[str]:
    suffix = f"-cuda-{cuda_major}" * (major >= 9)
    return [f"libcudnn{major}{suffix}", f"libcudnn{major}-dev{suffix}"]


def _list_sources(system: Json, wanted: Json) -> Iterator[Json]:
    names = [
        name for name in repository.list_offering(system, wanted["cuda"]) if name != repository.WSL
    ]
    # Ubuntu's have the most.
    names[1:] = sorted(names[1:], key=lambda name: not name.startswith("ubuntu"))
    found = [
        (repository.build_url(system, name, wanted["mirror"]), repository.PUBLISHED[name].key)
        for name in names[:_MAX_REPOSITORIES]
    ]
    if 7 in list_majors(wanted) and found and "/cuda/repos/" in found[0][0]:
        url = found[0][0].replace("/cuda/repos/", "/machine-learning/repos/")
        found.insert(0, (url, repository.RETIRED_KEYS[0]))
    for url, key in found:
        located = {
            "url": url,
            "key": wanted["key"] or key,
            "usual_key": key,
            "keyring": "/cudnn.gpg",
            "source": "/etc/apt/sources.list.d/cudnn.list",
        }
        # Read first, so that cuDNN and nothing else comes from there.
        pin = {"path": "/etc/apt/preferences.d/0-cudnn", "text": pins.CUDNN_FIRST_TEXT}
        yield {**located, "files": [pin, repository.build_source_file(located)]}
