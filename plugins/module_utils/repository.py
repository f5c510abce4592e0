"""Which of NVIDIA's apt repositories serves a host, and the files that enable it."""

import re
from typing import Dict, List, NamedTuple, Optional

from . import files, package_names
from .problem import Json, Problem
from .system import numbers

DEFAULT_MIRROR = "https://developer.download.nvidia.com/compute/cuda/repos"
WSL = "wsl-ubuntu"

# The keyring, source and priority pin have the paths and content of NVIDIA's cuda-keyring.
KEYRING = "/usr/share/keyrings/cuda-archive-keyring.gpg"
PRIORITY_PIN = "/etc/apt/preferences.d/cuda-repository-pin-600"
DRIVER_PIN = "/etc/apt/preferences.d/wslcuda-driver"

SHA1_KEY = "EB693B3035CD5710E231E123A4B469963BF863CC"
RETIRED_KEYS = ("AE09FE4BBD223A84B2CCFCE3F60F4B3D7FA2AF80",)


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
_ARCHES = {"x86_64": "x86_64", "aarch64": "sbsa"}


def source_path(name: str, arch: str) -> str:
    return f"/etc/apt/sources.list.d/cuda-{name}-{arch}.list"


def names_for(system: Json) -> List[str]:
    """The repositories that are made for this host, best first."""
    own = system["distro"] + system["distro_version"].replace(".", "")
    wsl = [WSL] if system["wsl"] and system["arch"] == "x86_64" else []
    return [*wsl, own] if own in PUBLISHED and system["arch"] in _ARCHES else wsl


def name_for(system: Json, series: str) -> str:
    names = names_for(system)
    having = [
        name
        for name in names
        if numbers(PUBLISHED[name].first) <= numbers(series) <= numbers(PUBLISHED[name].last)
    ]
    if not having:
        raise Problem(
            "no-such-cuda-toolkit",
            f"NVIDIA has no CUDA {series} packages for {system['distro_name']}",
            [f"{name} has {PUBLISHED[name].first} to {PUBLISHED[name].last}." for name in names],
        )
    # With only a SHA-1 key on offer, apt has the last word: a mirror may have signed anew.
    accepted = [name for name in having if PUBLISHED[name].key != SHA1_KEY]
    return (accepted if system["apt_rejects_sha1"] and accepted else having)[0]


def has_modern_key(system: Json, series: str) -> bool:
    return PUBLISHED[name_for(system, series)].key != SHA1_KEY


def wanted(
    evidence: Json, series: str, mirror: Optional[str] = None, key: Optional[str] = None
) -> Json:
    """The repository for `series`: its URL, key, keyring, and the text of each file."""
    system = evidence["system"]
    name, arch = name_for(system, series), _ARCHES[system["arch"]]
    url = f"{checked_mirror(mirror or DEFAULT_MIRROR)}/{name}/{arch}/"
    key = checked_fingerprint(key or PUBLISHED[name].key)
    keyring = _keyring(evidence["sources"], name, key)
    source = source_path(name, arch)
    return {
        "name": name,
        "url": url,
        "key": key,
        "keyring": keyring,
        "source": source,
        # Pins come first, so that the source is never live without them.
        "files": [
            {"path": DRIVER_PIN, "text": _driver_pin(bool(system["wsl"]))},
            {"path": PRIORITY_PIN, "text": _PRIORITY_PIN_TEXT},
            {"path": source, "text": f"deb [signed-by={keyring}] {url} /\n"},
        ],
    }


def observe() -> Dict[str, Optional[Json]]:
    sources = [source_path(name, arch) for name in PUBLISHED for arch in _ARCHES.values()]
    described = {path: files.describe(path) for path in [DRIVER_PIN, PRIORITY_PIN, *sources]}
    return {path: description for path, description in described.items() if description}


def has_key(evidence: Json, repository: Json) -> bool:
    return bool(evidence["sources"]["keyrings"].get(repository["keyring"]) == [repository["key"]])


def outdated_files(evidence: Json, repository: Json) -> List[str]:
    return [
        file["path"]
        for file in repository["files"]
        if not files.is_system_file(evidence["repository_files"].get(file["path"]), file["text"])
    ]


def checked_mirror(url: str) -> str:
    """`url` without its last slash, if it can stand in an apt source as one word."""
    # The URL is not repeated: it may hold a secret.
    if "@" in url or "?" in url:
        raise Problem("bad-setting", "a mirror URL may not hold a user name, password or query")
    if not re.fullmatch(r"(https?://[\w\[]|file:/)[\w.~:/%+=,\[\]-]*", url, re.ASCII):
        message = "a mirror must be a plain http, https or file URL, with spaces percent-encoded"
        raise Problem("bad-setting", message)
    return url.rstrip("/")


def checked_fingerprint(text: str) -> str:
    fingerprint = re.sub(r"^0X|\s", "", text.upper())
    if not re.fullmatch("[0-9A-F]{40}", fingerprint):
        raise Problem("bad-setting", f"{text!r} is not a full fingerprint of 40 hex digits")
    return fingerprint


def _keyring(sources: Json, name: str, key: str) -> str:
    """The usual keyring, unless another repository relies on a different key in it."""
    held = set(sources["keyrings"].get(KEYRING, [])) - {key, *RETIRED_KEYS}
    relied_on = any(
        entry["signed_by"] == KEYRING and f"/{name}/" not in entry["uri"] + "/" + entry["suite"]
        for entry in sources["entries"]
    )
    return f"/usr/share/keyrings/cuda-{name}-keyring.gpg" if held and relied_on else KEYRING


def _stanza(packages: str, pin: str, priority: int) -> str:
    return f"Package: {packages}\nPin: {pin}\nPin-Priority: {priority}\n"


_PRIORITY_PIN_TEXT = "\n".join(
    [
        _stanza("nsight-compute", "origin *ubuntu.com*", -1),
        _stanza("nsight-systems", "origin *ubuntu.com*", -1),
        _stanza("*", "release l=NVIDIA CUDA", 600),
    ]
)


def _driver_pin(wsl: bool) -> str:
    # Few patterns, because each one adds some 50 ms to every apt command on the host.
    if wsl:
        why = "Under WSL the driver comes from Windows, and a Linux driver breaks it."
        # The rest of a driver depends on one of these.
        names = (
            "cuda-compat-* cuda-drivers* libnvidia-compute* nvidia-driver* nvidia-utils* "
            "libcuda1 libnvidia-ml1 libnvidia-ptxjitcompiler1 nvidia-open nvidia-smi"
        )
        stanza = _stanza(f"{names} src:{package_names.DRIVER_SOURCES}", "version *", -1)
    else:
        why = "Priority 600 must not swap the distro's driver for NVIDIA's in an upgrade."
        names = (
            "*nvidia* cuda-drivers* dkms libcuda1 libcudadebugger1 libnvcuvid1 libnvoptix1 "
            "libxnvctrl-dev libxnvctrl0"
        )
        stanza = _stanza(names, "release l=NVIDIA CUDA", 100)
    return f"Explanation: Written by wslcuda. {why}\n{stanza}"
