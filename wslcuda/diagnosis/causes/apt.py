"""These causes lie in apt's sources, or in packages that it cannot install."""

import re

from wslcuda.diagnosis import fixes
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import Cause, Detection, LogPattern
from wslcuda.target.apt.apt_sources import Entry
from wslcuda.target.nvidia import conflicts, repository
from wslcuda.target.nvidia.conflicts import StaleEntry

_LEAVE_OUT = (
    "# This installs every part of the toolkit that does not need it:\nwslcuda up --cuda X.Y"
)


def _find_stale_sources(case: Case, reason: str) -> list[StaleEntry]:
    """Return NVIDIA's stale sources whose reason matches. A mirror is known by its layout."""
    facts = case.machine.facts
    layout = rf"(.*)/(?:{'|'.join(repository.PUBLISHED)})/(?:x86_64|sbsa)/?"
    matches = (re.fullmatch(layout, entry["uri"]) for entry in facts["sources"]["entries"])
    mirrors = dict.fromkeys([repository.DEFAULT_MIRROR, *(match[1] for match in matches if match)])
    stale = {
        (entry["file"], entry["place"]): entry
        for mirror in mirrors
        for entry in conflicts.find_stale_sources(facts, None, mirror=mirror)
        # A mirror may sign with a key of its own, which apt trusts globally.
        if mirror == repository.DEFAULT_MIRROR or entry["signed_by"] or "key" not in entry["reason"]
    }
    return [entry for entry in stale.values() if re.match(reason, entry["reason"])]


def _find_clashing_sources(case: Case) -> list[StaleEntry]:
    def locate(entry: Entry) -> str:
        return f"{entry['uri'].rstrip('/')}/{entry['suite'].strip('./')}"

    keys: dict[str, set[str | None]] = {}
    for entry in case.machine.facts["sources"]["entries"]:
        keys.setdefault(locate(entry), set()).add(entry["signed_by"])
    return [source for source in _find_stale_sources(case, "") if len(keys[locate(source)]) > 1]


def _format_sources(entries: list[StaleEntry]) -> str:
    return " ".join(
        f"{entry['file']}: {entry['repository']} ({entry['reason']})." for entry in entries
    )


def _detect_missing_dependency(case: Case, library: str) -> Detection | None:
    nvidia = case.dpkg["nvidia"]
    users = [name for name in nvidia if library in nvidia[name]["depends"]]
    if not users or library in case.dpkg["installed"]:
        return None
    fix = f"sudo apt-get remove {' '.join(users)}\n{fixes.suggest_system_repair(case)}"
    return Detection(f"{', '.join(users)} needs {library}, which is not installed.", fix)


@Cause(
    "apt-signed-by-conflict",
    "NVIDIA's repository is listed twice, with different keys, so apt does not start",
    tell="apt-get update names Signed-By.",
    remedy="wslcuda up",
    patterns=[r"conflicting values set for option signed-by"],
)
def apt_signed_by_conflict(case: Case) -> Detection | None:
    clashing = _find_clashing_sources(case)
    return (
        Detection(_format_sources(clashing), fixes.suggest_system_repair(case))
        if clashing
        else None
    )


@Cause(
    "apt-no-pubkey",
    "apt has no current key for NVIDIA's repository",
    tell="apt-get update says NO_PUBKEY for it. NVIDIA changed its key in 2022.",
    remedy="wslcuda up",
    patterns=[
        r"no_pubkey (?:a4b469963bf863cc|f60f4b3d7fa2af80)",
        LogPattern(
            r"no_pubkey|missing key [0-9a-f]{40}|repository .{0,200} is not signed",
            0.9,
            "nvidia|cuda",
        ),
    ],
)
def apt_no_pubkey(case: Case) -> Detection | None:
    stale = _find_stale_sources(case, "its key")
    return Detection(_format_sources(stale), fixes.suggest_system_repair(case)) if stale else None


@Cause(
    "apt-source-stale",
    "One of NVIDIA's apt sources is doubled, dead or for another distro",
    tell="apt-get update names the source.",
    remedy="wslcuda up",
    severity="warning",
    patterns=[
        LogPattern(
            r"is configured multiple times|does not have a release file|malformed entry \d+ in",
            0.9,
            "nvidia|cuda",
        )
    ],
)
def apt_source_stale(case: Case) -> Detection | None:
    stale = [
        source
        for source in _find_stale_sources(case, "(?!its key)")
        if source not in _find_clashing_sources(case)
    ]
    is_fatal = any(source["malformed"] for source in stale)
    return (
        Detection(
            _format_sources(stale), fixes.suggest_system_repair(case), "error" if is_fatal else None
        )
        if stale
        else None
    )


@Cause(
    "apt-libtinfo5-missing",
    "An old toolkit's profiler needs libtinfo5, which Ubuntu 24.04 has dropped",
    tell="apt names libtinfo5.",
    remedy=_LEAVE_OUT,
    patterns=[
        r"depends: libtinfo5|unable to locate package libtinfo5"
        r"|'libtinfo5' has no installation candidate"
    ],
    explains=("dpkg-interrupted",),
)
def apt_libtinfo5_missing(case: Case) -> Detection | None:
    return _detect_missing_dependency(case, "libtinfo5")


@Cause(
    "apt-liburcu6-missing",
    "An old toolkit's cuFile needs liburcu6, which newer distros have dropped",
    tell="apt names liburcu6.",
    remedy=_LEAVE_OUT,
    patterns=[
        r"depends: liburcu6|unable to locate package liburcu6"
        r"|'liburcu6' has no installation candidate"
    ],
    explains=("dpkg-interrupted",),
)
def apt_liburcu6_missing(case: Case) -> Detection | None:
    return _detect_missing_dependency(case, "liburcu6")


@Cause(
    "dpkg-interrupted",
    "dpkg was cut short, and apt changes nothing until it has finished",
    tell="dpkg --audit lists packages.",
    remedy="sudo dpkg --configure -a || sudo apt-get --fix-broken install",
    patterns=[
        r"dpkg was interrupted|is in a very bad inconsistent state"
        r"|needs to be reinstalled, but i can't find"
    ],
)
def dpkg_interrupted(case: Case) -> Detection | None:
    if not case.dpkg["interrupted"] or case.dpkg.get("locked_by"):
        return None
    names = ", ".join(list(case.dpkg["unfinished"])[:8])
    return Detection(f"Half way: {names}." if names else "/var/lib/dpkg/updates is not empty.")


@Cause(
    "cuda-metapackage-pulls-driver",
    "The package cuda or cuda-X-Y installs its own driver",
    tell="apt's plan for it names cuda-drivers. cuda-toolkit-X-Y installs no driver.",
    remedy="# This installs the toolkit, and leaves the driver alone:\nwslcuda up --cuda X.Y",
    severity="warning",
    patterns=[
        r"cuda(?:-\d+-\d)? : depends: cuda-(?:runtime-)?\d+-\d"
        r"|cuda-runtime-\d+-\d : depends: (?:cuda-drivers|nvidia-open)"
    ],
)
def cuda_metapackage_pulls_driver(case: Case) -> Detection | None:
    nvidia = case.dpkg["nvidia"]
    pulling = [
        name
        for name in nvidia
        if name.startswith("cuda-runtime-")
        and {"cuda-drivers", "nvidia-open"} & set(nvidia[name]["depends"])
    ]
    if not (pulling and "cuda" in nvidia and case.is_bare_metal):
        return None
    toolkit = pulling[-1].replace("runtime", "toolkit")
    fix = (
        f"sudo apt-mark manual {toolkit} "
        f"{' '.join(sorted({'cuda-drivers', 'nvidia-open'} & set(nvidia)))}\n"
        "sudo apt-get remove cuda"
    )
    return Detection(
        "cuda is installed, so an apt upgrade may change the toolkit and the driver.", fix, "info"
    )
