"""List every deb that a toolkit needs on a host of this release, whatever that host has."""

import re
from typing import Dict, List, Optional

from ..apt import apt_sources
from ..apt.apt_get import Apt
from ..apt.apt_resolver import Resolver
from ..apt.apt_sandbox import open_sandbox
from ..base.typed import TypedDict
from . import apt_simulation, compiler, repository, repository_key, toolkit
from .system_facts import SystemFacts


class Wanted(TypedDict):
    cuda: str
    has_toolkit: bool
    is_slim: bool
    build_deps: List[str]
    mirror: Optional[str]
    key: Optional[str]


class Closure(TypedDict):
    debs: Dict[str, List[str]]  # Each one's versions.
    urls: List[str]
    has_gcc: bool


def resolve(facts: SystemFacts, wanted: Wanted) -> Closure:
    """Ask apt with this machine's own sources. `evidence` is of the host, less its toolkits."""
    entries = apt_sources.observe()["entries"]
    with open_sandbox(
        [e for e in entries if e["malformed"] or e["suite"].endswith("/")]
    ) as sandbox:
        bare = sandbox.apt.add_settings("Dir::State::status=" + sandbox.put("/status", b""))
        if wanted["has_toolkit"]:
            repo = repository.resolve(facts, wanted["cuda"], wanted["mirror"], wanted["key"])
            apt_simulation.add(sandbox, repo, repository_key.fetch(repo))
        # Not from the host's lists: each has to pass the relay, to get into the bundle.
        resolver = Resolver(bare, [], complaints=sandbox.apt.update())
        names = list(wanted["build_deps"])
        if wanted["has_toolkit"]:
            names += toolkit.plan_apt_work(
                resolver, facts, wanted["cuda"], [], None, wanted["is_slim"]
            )["install"]
        closure: Closure = {"debs": {}, "urls": [], "has_gcc": False}
        installs = resolver.require(names)
        _add(closure, bare, names, installs)
        # Where a host has older packages, their siblings have to move with them.
        _add(closure, sandbox.apt, names, sandbox.apt.simulate(names).installs)
    usable = compiler.choose_usable(wanted["cuda"], facts["system"], installs)
    return {**closure, "has_gcc": bool(usable)}


def _add(closure: Closure, apt: Apt, names: List[str], installs: Dict[str, str]) -> None:
    for name, version in installs.items():
        closure["debs"][name] = sorted({version, *closure["debs"].get(name, [])})
    urls = re.findall(r"(?m)^'(\S+)' ", apt.print_uris(names))
    closure["urls"] = list(dict.fromkeys([*closure["urls"], *urls]))
