"""apt's sources, and packages that it cannot install."""

import re

from wslcuda.diagnosis import fixes
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import Cause, Seen, Sign
from wslcuda.target import Json, conflicts, repository

_LEAVE_OUT = (
    "# This installs every part of the toolkit that does not need it:\nwslcuda up --cuda X.Y"
)


def _stale(case: Case, reason: str) -> list[Json]:
    """A mirror is known by its layout."""
    evidence = case.machine.evidence
    layout = rf"(.*)/(?:{'|'.join(repository.PUBLISHED)})/(?:x86_64|sbsa)/?"
    matches = (re.fullmatch(layout, entry["uri"]) for entry in evidence["sources"]["entries"])
    mirrors = dict.fromkeys([repository.DEFAULT_MIRROR, *(each[1] for each in matches if each)])
    found = {
        (entry["file"], entry["place"]): entry
        for mirror in mirrors
        for entry in conflicts.stale_sources(evidence, None, mirror=mirror)
        # A mirror may sign with a key of its own, which apt trusts globally.
        if mirror == repository.DEFAULT_MIRROR or entry["signed_by"] or "key" not in entry["reason"]
    }
    return [entry for entry in found.values() if re.match(reason, entry["reason"])]


def _clashing(case: Case) -> list[Json]:
    def place(entry: Json) -> str:
        return f"{entry['uri'].rstrip('/')}/{entry['suite'].strip('./')}"

    keys: dict[str, set[str | None]] = {}
    for entry in case.machine.evidence["sources"]["entries"]:
        keys.setdefault(place(entry), set()).add(entry["signed_by"])
    return [each for each in _stale(case, "") if len(keys[place(each)]) > 1]


def _listed(entries: list[Json]) -> str:
    return " ".join(f"{each['file']}: {each['repository']} ({each['reason']})." for each in entries)


def _lacking(case: Case, library: str) -> Seen | None:
    nvidia = case.dpkg["nvidia"]
    users = [name for name in nvidia if library in nvidia[name]["depends"]]
    if not users or library in case.dpkg["installed"]:
        return None
    fix = f"sudo apt-get remove {' '.join(users)}\n{fixes.for_system(case)}"
    return Seen(f"{', '.join(users)} needs {library}, which is not installed.", fix)


@Cause(
    "apt-signed-by-conflict",
    "NVIDIA's repository is listed twice, with different keys, so apt does not start",
    tell="apt-get update names Signed-By.",
    remedy="wslcuda up",
    signs=[r"conflicting values set for option signed-by"],
)
def apt_signed_by_conflict(case: Case) -> Seen | None:
    clashing = _clashing(case)
    return Seen(_listed(clashing), fixes.for_system(case)) if clashing else None


@Cause(
    "apt-no-pubkey",
    "apt has no current key for NVIDIA's repository",
    tell="apt-get update says NO_PUBKEY for it. NVIDIA changed its key in 2022.",
    remedy="wslcuda up",
    signs=[
        r"no_pubkey (?:a4b469963bf863cc|f60f4b3d7fa2af80)",
        Sign(
            r"no_pubkey|missing key [0-9a-f]{40}|repository .{0,200} is not signed",
            0.9,
            "nvidia|cuda",
        ),
    ],
)
def apt_no_pubkey(case: Case) -> Seen | None:
    found = _stale(case, "its key")
    return Seen(_listed(found), fixes.for_system(case)) if found else None


@Cause(
    "apt-source-stale",
    "One of NVIDIA's apt sources is doubled, dead or for another distro",
    tell="apt-get update names the source.",
    remedy="wslcuda up",
    severity="warning",
    signs=[
        Sign(
            r"is configured multiple times|does not have a release file|malformed entry \d+ in",
            0.9,
            "nvidia|cuda",
        )
    ],
)
def apt_source_stale(case: Case) -> Seen | None:
    found = [each for each in _stale(case, "(?!its key)") if each not in _clashing(case)]
    is_fatal = any(each["malformed"] for each in found)
    return (
        Seen(_listed(found), fixes.for_system(case), "error" if is_fatal else None)
        if found
        else None
    )


@Cause(
    "apt-libtinfo5-missing",
    "An old toolkit's profiler needs libtinfo5, which Ubuntu 24.04 has dropped",
    tell="apt names libtinfo5.",
    remedy=_LEAVE_OUT,
    signs=[
        r"depends: libtinfo5|unable to locate package libtinfo5"
        r"|'libtinfo5' has no installation candidate"
    ],
    explains=("dpkg-interrupted",),
)
def apt_libtinfo5_missing(case: Case) -> Seen | None:
    return _lacking(case, "libtinfo5")


@Cause(
    "apt-liburcu6-missing",
    "An old toolkit's cuFile needs liburcu6, which newer distros have dropped",
    tell="apt names liburcu6.",
    remedy=_LEAVE_OUT,
    signs=[
        r"depends: liburcu6|unable to locate package liburcu6"
        r"|'liburcu6' has no installation candidate"
    ],
    explains=("dpkg-interrupted",),
)
def apt_liburcu6_missing(case: Case) -> Seen | None:
    return _lacking(case, "liburcu6")


@Cause(
    "dpkg-interrupted",
    "dpkg was cut short, and apt changes nothing until it has finished",
    tell="dpkg --audit lists packages.",
    remedy="sudo dpkg --configure -a || sudo apt-get --fix-broken install",
    signs=[
        r"dpkg was interrupted|is in a very bad inconsistent state"
        r"|needs to be reinstalled, but i can't find"
    ],
)
def dpkg_interrupted(case: Case) -> Seen | None:
    if not case.dpkg["interrupted"] or case.dpkg.get("locked_by"):
        return None
    names = ", ".join(list(case.dpkg["unfinished"])[:8])
    return Seen(f"Half way: {names}." if names else "/var/lib/dpkg/updates is not empty.")


@Cause(
    "cuda-metapackage-pulls-driver",
    "The package cuda or cuda-X-Y brings a driver of its own",
    tell="apt's plan for it names cuda-drivers. cuda-toolkit-X-Y brings none.",
    remedy="# This installs the toolkit, and leaves the driver alone:\nwslcuda up --cuda X.Y",
    severity="warning",
    signs=[
        r"cuda(?:-\d+-\d)? : depends: cuda-(?:runtime-)?\d+-\d"
        r"|cuda-runtime-\d+-\d : depends: (?:cuda-drivers|nvidia-open)"
    ],
)
def cuda_metapackage_pulls_driver(case: Case) -> Seen | None:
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
    return Seen(
        "cuda is installed, so an apt upgrade may change the toolkit and the driver.", fix, "info"
    )
