"""These causes lie in a Python for which there is no torch."""

from wslcuda.catalog import torch
from wslcuda.diagnosis import fixes, messages
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import RULED_OUT, Cause, Detection, LogPattern, Verdict
from wslcuda.diagnosis.log import Log
from wslcuda.solve import pythons
from wslcuda.target.base import shell
from wslcuda.target.base.system import parse_version

_NEW = "# This makes an environment on a Python that has wheels:\n"


def _suggest_new_environment(case: Case) -> str:
    return _NEW + fixes.format_up(case, no_system=True)


@Cause(
    "python-broken",
    "The environment's Python does not start",
    tell="its python fails for any script, often after the distro was upgraded.",
    remedy="# Move the environment away, and make it anew:\nwslcuda up --no-system",
    patterns=[
        LogPattern(r"bad interpreter: no such file|no module named 'encodings'", 0.9, "python")
    ],
)
def python_broken(case: Case) -> Detection | None:
    python = case.python
    if python.doing != "starting" or python.version:
        return None
    lines = shell.find_error_lines(python.said, 1) or [f"status {python.status}"]
    return Detection(f"{python.path} ended with: {lines[0]}")


def _judge_32_bit(log: Log) -> Verdict:
    if log.find(r"32[- ]bit|platform \('win32|python3\d+-32|\bi686\b"):
        return 0.9, "It names a 32-bit Python."
    if log.offered and all(version.startswith("0.1.2") for version in log.offered):
        return 0.6, "Only PyPI's placeholders fit this Python, as for a 32-bit one."
    return RULED_OUT if log.offered or log.find(r"64 bit|amd64|x86_64") else None


@Cause(
    "python-32-bit",
    "This is a 32-bit Python, and torch is built only for 64 bits",
    tell='python -c "import sys; print(sys.maxsize > 2**32)" prints False.',
    remedy="# Install a 64-bit Python, and make the environment anew with it.",
    patterns=[messages.match_no_distribution(0.2), messages.match_no_wheel(0.1)],
    judge=_judge_32_bit,
    explains=("torch-missing",),
)
def python_32_bit(case: Case) -> Detection | None:
    return (
        Detection(f"{case.python.path} has {case.python.bits}-bit pointers.")
        if case.python.bits < 64
        else None
    )


def _judge_intel_mac(log: Log) -> Verdict:
    if (log.offered or [""])[-1] == "2.2.2":
        return 0.8, "The versions on offer end where those for Intel Macs do."
    return None if log.find("mps|macos|arm64|darwin") else RULED_OUT


@Cause(
    "x86-python-under-rosetta",
    "An Intel Python runs under Rosetta, where torch has no MPS and ends at 2.2.2",
    tell='on Apple silicon, python -c "import platform; print(platform.machine())" prints x86_64.',
    remedy="# Install an arm64 Python or conda, and make the environment anew with it.",
    patterns=[
        LogPattern(
            r"mpsaccelerator.{0,30}(?:not available|can not run)|not (?:built|compiled) with mps"
            r"|not linked with support for mps",
            0.8,
        ),
        LogPattern(r"incompatible architecture \(have '(?:arm64|x86_64)', need", 0.8, "torch"),
        messages.match_no_distribution(0.01),
    ],
    judge=_judge_intel_mac,
    explains=("torch-missing", "cpu-only-wheel"),
)
def x86_python_under_rosetta(case: Case) -> Detection | None:
    return (
        Detection(f"{case.python.path} is x86_64, on an ARM64 kernel.")
        if case.python.is_emulated
        else None
    )


def _judge_python_version(log: Log) -> Verdict:
    known = tuple(
        sorted({version for build in log.builds for version in build.pythons}, key=parse_version)
    )
    if not (log.python and known) or torch.is_nightly(log.torch or ""):
        return None
    if log.python in known:
        # torchvision, or one platform, may still lack it.
        return (-0.4, "") if log.torch else None
    span = pythons.format_span(known)
    return 0.9, f"torch {log.torch or 'as a whole'} has wheels for Python {span}, not {log.python}."


@Cause(
    "no-wheel-for-python",
    "This torch has no wheel for this Python",
    tell=(
        "the Python is newer or older than the torch; wslcuda pick --torch VERSION --python X.Y "
        "says."
    ),
    remedy=_NEW + "wslcuda up --no-system --torch VERSION",
    patterns=[
        LogPattern(
            r"no wheels with a matching python (?:abi|implementation|version) tag"
            r"|only has wheels (?:with|for) the following python",
            1,
            "torch",
        ),
        messages.match_no_wheel(0.6),
        messages.match_no_distribution(0.5),
    ],
    judge=_judge_python_version,
    explains=("torch-missing",),
)
def no_wheel_for_python(case: Case) -> Detection | None:
    known = {version for build in torch.load_builds(case.platform) for version in build.pythons}
    if not case.lacks_torch or case.python.version in known:
        return None
    evidence = (
        f"It is {case.python.version}; torch has wheels for "
        f"{pythons.format_span(tuple(sorted(known, key=parse_version)))}."
    )
    return Detection(evidence, _suggest_new_environment(case))


def _judge_glibc(log: Log) -> Verdict:
    if log.os in ("windows", "macos"):
        return RULED_OUT
    named = log.find(
        r"(?:platform|you're on linux) \('?manylinux_(2_\d+)|glibc[ -]?(2\.\d+)\b(?!' not)"
        r"|(ubuntu 18\.04|centos 7)"
    )
    minimums = [
        build.min_platform
        for build in log.builds
        if log.torch and build.min_platform and log.variant in (None, build.variant)
    ]
    glibc = {"ubuntu 18.04": "2.27", "centos 7": "2.17"}.get(
        named or "", (named or "").replace("_", ".")
    )
    if glibc and minimums:
        minimum = min(minimums, key=parse_version)
        is_below = parse_version(glibc) < parse_version(minimum)
        return (
            (0.9, f"torch {log.torch} needs glibc {minimum}, and this is {glibc}.")
            if is_below
            else RULED_OUT
        )
    if (log.offered or [""])[-1].startswith("2.6.0") and parse_version(log.torch or "") >= (2, 7):
        return 0.6, "The versions on offer end at 2.6.0, the last for a glibc before 2.28."
    return None


@Cause(
    "glibc-too-old",
    "The distro's glibc is too old for this torch",
    tell="ldd --version is below 2.28, which torch needs from 2.7 on.",
    remedy="# This takes the newest torch that runs here:\nwslcuda up --no-system --torch any",
    patterns=[
        LogPattern(r"version 'glibc_2\.\d+' not found", 1, "torch|triton|nvidia"),
        messages.match_no_distribution(0.3),
        messages.match_no_wheel(0.3),
    ],
    judge=_judge_glibc,
    explains=("torch-import-fails", "torch-missing"),
)
def glibc_too_old(case: Case) -> Detection | None:
    glibc, minimum = case.machine.system.glibc, torch.load_builds(case.platform)[-1].min_platform
    if error := case.find_import_error("torch", r"GLIBC_2\.\d+' not found"):
        return Detection(
            f"glibc is {glibc}, and the import says: {error}", fixes.suggest_torch(case)
        )
    if (
        case.lacks_torch
        and case.python.os == "linux"
        and glibc
        and parse_version(glibc) < parse_version(minimum or "")
    ):
        return Detection(
            f"glibc is {glibc}, and the newest torch needs {minimum}.",
            fixes.suggest_torch(case),
            "warning",
        )
    return None


@Cause(
    "pep-668",
    "The distro's own Python takes no packages from pip",
    tell="pip says externally-managed-environment.",
    remedy="# Use an environment:\nwslcuda up --no-system",
    severity="warning",
    patterns=[
        r"externally-managed-environment|(?:environment|interpreter at \S+) is externally managed"
    ],
    explains=("torch-missing",),
)
def pep_668(case: Case) -> Detection | None:
    if not (case.lacks_torch and case.python.is_managed):
        return None
    return Detection(
        f"{case.python.path} is marked as externally managed, and no environment is active.",
        fixes.suggest_torch(case),
    )


@Cause(
    "windows-msvc-runtime-missing",
    "One of torch's DLLs needs a Microsoft runtime that is missing or too old",
    tell="the import fails with WinError 126 or 1114 for a DLL in torch\\lib.",
    remedy=(
        "# In Windows:\n"
        "#   winget install Microsoft.VCRedist.2015+.x64\n"
        "# torch 2.4.0 also needs libomp140, from the MSVC v143 build tools; 2.4.1 does not."
    ),
    patterns=[
        r"winerror (?:126|1114)\b.{0,300}torch\\+lib\\+\w+\.dll"
        r"|microsoft visual c\+\+ redistributable is not installed",
        LogPattern(r"(?:libomp140\S*|vcruntime140\w*|msvcp140)\.dll", 0.9, "torch"),
    ],
    explains=("torch-import-fails",),
)
def windows_msvc_runtime_missing(case: Case) -> Detection | None:
    error = case.find_import_error("torch", r"WinError (126|1114)")
    return Detection(f"The import says: {error}") if error else None


def _judge_activation(log: Log) -> Verdict:
    sign = log.find(
        r"(?:conda|mamba|source|activate|module)\W{0,2} (?:command )?not found"
        r"|command not found: (?:conda|mamba)|activate\W{0,2} no such file"
        r"|run 'conda init' before|not been properly configured to use 'conda activate"
        r"|could not find conda environment|'conda' is not recognized"
    )
    if sign:
        return 0.9, "The activation before it has failed."
    return (0.2, "") if log.find(r"slurm|sbatch|\bcron\b|\bsudo python|ipykernel") else RULED_OUT


environment_not_active = Cause(
    "environment-not-active",
    "Another Python ran than the environment's",
    tell='python -c "import sys; print(sys.prefix)", in the same place, names another folder.',
    remedy=(
        "# Jobs, cron and sudo read no start-up file, so name that Python by its path:\n"
        "VENV/bin/python SCRIPT\n"
        "# For a notebook:\n"
        "wslcuda up --venv PATH --kernel"
    ),
    patterns=[LogPattern(r"no module named '?torch(?![\w.])", 0.6)],
    judge=_judge_activation,
)
