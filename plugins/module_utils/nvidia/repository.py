"""Choose which of NVIDIA's apt repositories serves a host, and give the files that enable it."""

import glob
import re
from typing import Dict, List, NamedTuple, Optional, Sequence

from ..apt.apt_sources import Sources
from ..base import files
from ..base.files import FileInfo, TextFile
from ..base.problem import Problem
from ..base.system import SystemInfo, parse_version
from ..base.typed import TypedDict
from . import pins, toolkit_state

DEFAULT_MIRROR = "https://developer.download.nvidia.com/compute/cuda/repos"
WSL = "wsl-ubuntu"

# The keyring, source and priority pin have the paths and content of NVIDIA's cuda-keyring.
KEYRING = "/usr/share/keyrings/cuda-archive-keyring.gpg"

SHA1_KEY = "EB693B3035CD5710E231E123A4B469963BF863CC"
RETIRED_KEYS = ("AE09FE4BBD223A84B2CCFCE3F60F4B3D7FA2AF80",)


class _Vendor(toolkit_state.ToolkitFacts, total=False):
    driver_vendor: Optional[str]  # nvidia or distro.


class RepositoryFacts(_Vendor):
    """The facts by which a repository is chosen."""

    sources: Sources
    repository_files: Dict[str, FileInfo]


class AptSource(TypedDict):
    """This is a flat repository, with the `files` that enable it. `source` is the path of one."""

    url: str
    key: Optional[str]  # A fingerprint. A local installer brings its own key.
    keyring: str
    source: str
    files: List[TextFile]


class _Repository(AptSource):
    name: str  # A local installer's is its folder.
    local: Optional[str]  # The series, if this is a local installer.
    is_borrowed: bool


class Repository(_Repository, total=False):
    series: Optional[str]


class Published(NamedTuple):
    first: str
    last: str
    key: str = SHA1_KEY


PUBLISHED = {
    WSL: Published("11.1", "13.3"),
    "ubuntu1804": Published("10.0", "12.1"),
    "ubuntu2004": Published("11.0", "12.9"),
    "ubuntu2204": Published("11.7", "13.5"),
    "ubuntu2404": Published("12.5", "13.5"),
    "ubuntu2604": Published("13.3", "13.5", "14BAFBC7562AD710CA04E69905FBB6DA60DF8A40"),
    "debian11": Published("11.5", "12.6"),
    "debian12": Published("12.3", "13.5"),
    "debian13": Published("13.1", "13.5", "02182E60104FCDC26EAE1B8597A5D4CB8793F200"),
}
_NO_SBSA = ("ubuntu1804", "debian11")
_ARCHES = {"x86_64": "x86_64", "aarch64": "sbsa"}


def get_source_path(name: str, arch: str, is_borrowed: bool = False) -> str:
    """Return the source's path. A borrowed one sorts last, as apt prefers the first of two."""
    return f"/etc/apt/sources.list.d/{'wslcuda' if is_borrowed else 'cuda'}-{name}-{arch}.list"


def list_native(system: SystemInfo) -> List[str]:
    """List the repositories that are made for this host, best first."""
    wsl = [WSL] if system["wsl"] and system["arch"] == "x86_64" else []
    return [*wsl, *(name for name in _list_for_arch(system) if name == _get_native_name(system))]


def list_fallbacks(system: SystemInfo) -> List[str]:
    """List the other repositories: its family's older ones, then newer ones, then the rest."""
    native = _get_native_name(system)
    family = "ubuntu" if system["distro"] == "ubuntu" else "debian"
    others = sorted(name for name in _list_for_arch(system) if name != native)
    relatives = [name for name in others if name.startswith(family)]
    newer = [name for name in relatives if is_newer_than(name, system)]
    older = [name for name in reversed(relatives) if name not in newer]
    return [*older, *newer, *(name for name in reversed(others) if name not in relatives)]


def is_newer_than(name: str, system: SystemInfo) -> bool:
    is_same_distro = name.startswith(system["distro"]) and system["distro_version"]
    return bool(is_same_distro and parse_version(name) > parse_version(_get_native_name(system)))


def list_offering(system: SystemInfo, series: str) -> List[str]:
    """List the repositories that have this series, best first."""
    return [
        name
        for name in [*list_native(system), *list_fallbacks(system)]
        if parse_version(PUBLISHED[name].first)
        <= parse_version(series)
        <= parse_version(PUBLISHED[name].last)
    ]


def choose_name(system: SystemInfo, series: str) -> str:
    offering = list_offering(system, series)
    if not offering:
        names = [*list_native(system), *list_fallbacks(system)]
        first = sorted((PUBLISHED[name].first for name in names), key=parse_version)[:1]
        raise Problem(
            "no-such-cuda-toolkit",
            f"NVIDIA has no CUDA {series} packages for {system['distro_name']}",
            [f"Its repositories for {system['arch']} begin at {version}." for version in first],
        )
    # With only a SHA-1 key on offer, apt decides: a mirror may have signed anew.
    accepted = [name for name in offering if PUBLISHED[name].key != SHA1_KEY]
    return (accepted if system["apt_rejects_sha1"] and accepted else offering)[0]


def _get_native_name(system: SystemInfo) -> str:
    return system["distro"] + system["distro_version"].replace(".", "")


def _list_for_arch(system: SystemInfo) -> List[str]:
    distros = [name for name in PUBLISHED if name != WSL]
    by_arch = {"x86_64": distros, "aarch64": [name for name in distros if name not in _NO_SBSA]}
    return by_arch.get(system["arch"], [])


def has_modern_key(system: SystemInfo, series: str) -> bool:
    return PUBLISHED[choose_name(system, series)].key != SHA1_KEY


def resolve(
    facts: RepositoryFacts,
    series: Optional[str],
    mirror: Optional[str] = None,
    key: Optional[str] = None,
) -> Repository:
    """Return the repository for `series`, or without one the host's own."""
    return resolve_all(facts, [series], mirror, key)[0]


def resolve_all(
    facts: RepositoryFacts,
    every_series: Sequence[Optional[str]],
    mirror: Optional[str] = None,
    key: Optional[str] = None,
    is_first_local: bool = False,
    fallbacks: Optional[Dict[str, str]] = None,
) -> List[Repository]:
    """Return a repository for each series, less repeats. An unpacked installer serves its own.

    `fallbacks` names the repository to borrow from, for each series that its own lacks.
    """
    by_name: Dict[str, Repository] = {}
    for index, series in enumerate(every_series):
        if series and ((is_first_local and index == 0) or is_unpacked(facts, series)):
            repository = _resolve_local(series)
        else:
            fallback = (fallbacks or {}).get(series or "")
            repository = _resolve_published(facts, series, mirror, key, fallback)
        if any(
            other["keyring"] == repository["keyring"] and other["key"] != repository["key"]
            for other in by_name.values()
        ):
            repository["keyring"] = _get_private_keyring(repository["name"])
        repository["files"] = [build_source_file(repository)]
        by_name.setdefault(repository["name"], repository)
    repositories = list(by_name.values())
    if repositories:
        # Pins come first, so that a source is never live without them.
        repositories[0]["files"][:0] = _build_pin_files(facts, repositories)
    return repositories


def _build_pin_files(facts: RepositoryFacts, repositories: Sequence[Repository]) -> List[TextFile]:
    sources = facts["sources"]
    borrowed = ["/wslcuda-" in repository["source"] for repository in repositories]
    has_borrowed = any("/wslcuda-" in entry["file"] for entry in sources["entries"])
    driver_pin = pins.format_driver_pin(
        wsl=bool(facts["system"]["wsl"]),
        is_all_borrowed=all(borrowed) and not _has_other_cuda_source(sources),
        is_any_borrowed=any(borrowed) or has_borrowed,
        keeps_driver=facts.get("driver_vendor", "distro") == "distro",
    )
    return [
        {"path": pins.DRIVER, "text": driver_pin},
        {"path": pins.PRIORITY, "text": pins.PRIORITY_TEXT},
    ]


def build_source_file(source: AptSource) -> TextFile:
    line = f"deb [signed-by={source['keyring']}] {source['url']} /\n"
    return {"path": source["source"], "text": line}


def build_url(system: SystemInfo, name: str, mirror: Optional[str]) -> str:
    return f"{require_mirror(mirror or DEFAULT_MIRROR)}/{name}/{_ARCHES[system['arch']]}/"


def is_unpacked(facts: RepositoryFacts, series: str) -> bool:
    """Tell whether this series' local installer is unpacked, and enabled as a source."""
    source, entries = _resolve_local(series)["source"], facts["sources"]["entries"]
    return any(entry["file"] == source and not entry["folder_is_gone"] for entry in entries)


def _resolve_local(series: str) -> Repository:
    stem = f"wslcuda-{series.replace('.', '-')}-local"
    return {
        "name": f"/var/cuda-repo-{stem}",
        "local": series,
        "is_borrowed": False,
        "url": f"file:/var/cuda-repo-{stem}/",
        "key": None,
        "keyring": _get_private_keyring(stem),
        "source": f"/etc/apt/sources.list.d/cuda-{stem}.list",
        "files": [],
    }


def _find_earlier_fallback(facts: RepositoryFacts, series: str) -> Optional[str]:
    """Return the repository that an installed toolkit was borrowed from, in place of its own."""
    system, present = facts["system"], facts["repository_files"]
    usual, arch = choose_name(system, series), _ARCHES[system["arch"]]
    has_usual = any(
        get_source_path(usual, arch, is_borrowed) in present for is_borrowed in (False, True)
    )
    if has_usual or not toolkit_state.is_installed(facts, series):
        return None
    borrowed = (
        name
        for name in list_offering(system, series)
        if get_source_path(name, arch, True) in present
    )
    return next(borrowed, None)


def _resolve_published(
    facts: RepositoryFacts,
    series: Optional[str],
    mirror: Optional[str],
    key: Optional[str],
    fallback: Optional[str],
) -> Repository:
    system, native = facts["system"], list_native(facts["system"])
    if not (series or native):
        raise Problem("unsupported-system", f"NVIDIA has no repository for {system['distro_name']}")
    if series and fallback not in (None, *list_offering(system, series)):
        raise Problem("bad-setting", f"{fallback!r} is no repository that has CUDA {series}")
    fallback = fallback or (_find_earlier_fallback(facts, series) if series else None)
    name = fallback or (choose_name(system, series) if series else native[0])
    arch, key = _ARCHES[system["arch"]], require_fingerprint(key or PUBLISHED[name].key)
    is_borrowed = bool(fallback) or name not in native
    # Another distro's that the user has enabled in the usual way is not ours to narrow.
    is_ours = is_borrowed and get_source_path(name, arch) not in facts["repository_files"]
    return {
        "name": name,
        "series": series,
        "local": None,
        "is_borrowed": is_borrowed,
        "url": build_url(system, name, mirror),
        "key": key,
        "keyring": _get_private_keyring(name)
        if is_ours
        else _choose_keyring(facts["sources"], name, key),
        "source": get_source_path(name, arch, is_ours),
        "files": [],
    }


def observe() -> Dict[str, FileInfo]:
    sources = [
        get_source_path(name, arch, is_borrowed)
        for name in PUBLISHED
        for arch in _ARCHES.values()
        for is_borrowed in (False, True)
    ]
    sources += glob.glob(_resolve_local("*")["source"])
    described = {path: files.describe(path) for path in [pins.DRIVER, pins.PRIORITY, *sources]}
    return {path: description for path, description in described.items() if description}


def has_key(facts: RepositoryFacts, repository: Repository) -> bool:
    held = facts["sources"]["keyrings"].get(repository["keyring"])
    if repository["local"]:
        return bool(held) and is_unpacked(facts, repository["local"])
    return held == [repository["key"]]


def list_outdated_files(facts: RepositoryFacts, repository: Repository) -> List[str]:
    return [
        file["path"]
        for file in repository["files"]
        if not files.is_system_file(facts["repository_files"].get(file["path"]), file["text"])
    ]


def require_mirror(url: str) -> str:
    """Return `url` without its last slash, if it can stand in an apt source as one word."""
    # The URL is not repeated: it may hold a secret.
    if "@" in url or "?" in url:
        message = (
            "a mirror's URL takes no query, and credentials only percent-encoded and from the CLI"
        )
        raise Problem("bad-setting", message)
    if not re.fullmatch(r"(https?://[\w\[]|file:/)[\w.~:/%+=,\[\]-]*", url, re.ASCII):
        message = "a mirror must be a plain http, https or file URL, with spaces percent-encoded"
        raise Problem("bad-setting", message)
    return url.rstrip("/")


def require_fingerprint(text: str) -> str:
    fingerprint = re.sub(r"^0X|\s", "", text.upper())
    if not re.fullmatch("[0-9A-F]{40}", fingerprint):
        raise Problem("bad-setting", f"{text!r} is not a full fingerprint of 40 hex digits")
    return fingerprint


def _choose_keyring(sources: Sources, name: str, key: str) -> str:
    """Return the usual keyring, unless another repository relies on a different key in it."""
    held = set(sources["keyrings"].get(KEYRING, [])) - {key, *RETIRED_KEYS}
    relied_on = any(
        entry["signed_by"] == KEYRING and f"/{name}/" not in entry["uri"] + "/" + entry["suite"]
        for entry in sources["entries"]
    )
    return _get_private_keyring(name) if held and relied_on else KEYRING


def _get_private_keyring(name: str) -> str:
    return f"/usr/share/keyrings/cuda-{name}-keyring.gpg"


def _has_other_cuda_source(sources: Sources) -> bool:
    """Tell whether a pin against NVIDIA's label would also hit a source that we did not borrow."""
    pattern = rf"/({'|'.join(PUBLISHED)})/(x86_64|sbsa)|^file:/+var/(cuda|nvidia)"
    return any(
        re.search(pattern, f"{entry['uri'].rstrip('/')}/{entry['suite']}")
        for entry in sources["entries"]
        if "/wslcuda-" not in entry["file"]
    )
