"""These causes keep pip or uv from fetching torch."""

import datetime
import re

from wslcuda.catalog import torch
from wslcuda.diagnosis import fixes, messages
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import RULED_OUT, Cause, Detection, LogPattern, Verdict
from wslcuda.diagnosis.log import Log
from wslcuda.sizes import format_size

_INSTALL_CONTEXT = r"\bpip3?\b|\buv\b|\.whl|torch|conda|install packages"
_NIGHTLY_DAYS = 60
# A CUDA torch with its libraries, as downloaded.
_TORCH_BYTES = 3 * 10**9


def _judge_unpublished_build(log: Log) -> Verdict:
    if not log.variant or not log.builds or torch.is_nightly(log.torch or ""):
        return (0.1, "") if log.offered == [] else None
    variants = list(dict.fromkeys(build.variant for build in log.builds))
    if log.variant in variants:
        return RULED_OUT
    subject = f"torch {torch.strip_variant(log.torch)}" if log.torch else "torch"
    return (
        0.9,
        f"There is no {log.variant} build of {subject}; there are {', '.join(variants[-8:])}.",
    )


@Cause(
    "no-such-cuda-build",
    "PyTorch publishes no build for this CUDA version",
    tell="the cuXYZ in the index's URL was made up from a toolkit's or a driver's version.",
    remedy="# This names a build that exists, and that runs here:\nwslcuda pick",
    patterns=[messages.match_no_distribution(0.35)],
    judge=_judge_unpublished_build,
    explains=("torch-missing",),
)
def no_such_cuda_build(case: Case) -> Detection | None:
    known = {build.variant for build in torch.load_builds(case.platform)}
    made_up = [variant for variant in case.facts.index_variants if variant not in known]
    if not (made_up and case.lacks_torch):
        return None
    return Detection(
        f"pip or uv is set up to use the index {made_up[0]}.", fixes.suggest_torch(case)
    )


def _judge_pypi_index(log: Log) -> Verdict:
    is_local_build = "+" in (log.torch or "")
    if is_local_build and log.offered and not any("+" in version for version in log.offered):
        return 1.2, "None of the versions on offer has a +, so the index is PyPI or a mirror of it."
    return None if is_local_build and not log.offered and not log.find("/whl") else RULED_OUT


torch_index_not_named = Cause(
    "torch-index-not-named",
    "A +cu build was asked of PyPI, and only PyTorch's own index has those",
    tell="the command has no --index-url that ends in /whl/cuXYZ.",
    remedy="wslcuda pick --torch VERSION --format pip",
    patterns=[messages.match_no_distribution(0.45)],
    judge=_judge_pypi_index,
)


def _judge_nightly(log: Log) -> Verdict:
    if torch.is_nightly(log.torch or ""):
        return 1.5, f"torch {log.torch} is a nightly."
    return (0.9, "") if log.find(r"\.dev20\d{6}") and not log.torch else RULED_OUT


@Cause(
    "expired-nightly",
    "This nightly has left the index, which keeps 60 days",
    tell="the version has .dev and a date in it.",
    remedy="# Take the release that replaced it:\nwslcuda up --no-system --no-nightly",
    patterns=[
        messages.match_no_distribution(0.1),
        LogPattern(r"(?:404|403).{0,200}/whl/nightly/", 0.1),
    ],
    judge=_judge_nightly,
)
def expired_nightly(case: Case) -> Detection | None:
    date = re.search(r"\.dev(\d{8})", case.torch or "")
    oldest = datetime.date(1970, 1, 1) + datetime.timedelta(
        seconds=case.facts.now, days=-_NIGHTLY_DAYS
    )
    if not date or date[1] >= oldest.strftime("%Y%m%d"):
        return None
    return Detection(
        f"torch {case.torch} works, but cannot be installed again.",
        fixes.suggest_torch(case),
        "info",
    )


@Cause(
    "tmp-full",
    "The temporary folder is too small for pip to unpack torch in",
    tell="df -h /tmp shows little room, though the home has plenty.",
    remedy="export TMPDIR=/var/tmp",
    patterns=[
        LogPattern(
            r"no space left on device|errno (?:28|122)\b|not enough space on the disk",
            0.9,
            _INSTALL_CONTEXT,
        )
    ],
)
def tmp_full(case: Case) -> Detection | None:
    free = case.facts.temporary_free_bytes
    if free >= (_TORCH_BYTES if case.lacks_torch else 10**7):
        return None
    fix = "mkdir -p ~/.cache/tmp\nexport TMPDIR=~/.cache/tmp"
    return Detection(f"{case.facts.temporary} has {format_size(free)} free.", fix, "warning")


@Cause(
    "pip-out-of-memory",
    "pip runs out of memory over torch's wheel",
    tell="it dies as the download ends, and sudo dmesg names the OOM killer.",
    remedy="# uv streams the wheel, as does pip with --no-cache-dir:\nwslcuda up --no-system",
    patterns=[
        messages.match_killed(0.5, r"(?:collecting|downloading) \S*torch|pip3? install"),
        LogPattern("memoryerror", 0.8, r"pip/_vendor|pip\\_vendor"),
    ],
    judge=lambda log: (
        (0.5, "It was downloading a wheel.")
        if log.find(r"(?:downloading|collecting) .{0,400}killed") and not log.find("building wheel")
        else None
    ),
)
def pip_out_of_memory(case: Case) -> Detection | None:
    if not case.lacks_torch or case.facts.memory_bytes >= 2 * 10**9:
        return None
    return Detection(
        f"Memory and swap come to {format_size(case.facts.memory_bytes)}.",
        fixes.suggest_torch(case),
        "warning",
    )


corporate_tls_proxy = Cause(
    "corporate-tls-proxy",
    "A proxy inspects TLS, and its certificate is not trusted",
    tell="a browser shows your company as the issuer of the site's certificate.",
    remedy=(
        "# Get the company's CA certificate as a PEM file. wslcuda takes it with --ca-file; for "
        "the rest:\n"
        "sudo cp company.pem /usr/local/share/ca-certificates/company.crt\n"
        "sudo update-ca-certificates\n"
        "export SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt "
        "PIP_CERT=/etc/ssl/certs/ca-certificates.crt"
    ),
    patterns=[
        r"unable to get local issuer certificate|self[- ]signed certificate in certificate chain"
        r"|unknownissuer|certificate issuer is unknown"
    ],
)

slow_wheel_index = Cause(
    "slow-wheel-index",
    "PyTorch's own server is slow from here, and a PyPI mirror does not replace it",
    tell="other packages come quickly, and only the files from PyTorch's index crawl or time out.",
    remedy=(
        "# Name a mirror of that index, or pypi where PyPI's own wheel is the wanted build:\n"
        "wslcuda up --no-system --torch-mirror URL"
    ),
    patterns=[
        LogPattern(
            r"read timed out|readtimeouterror|connection timed out|network timeout"
            r"|operation timed out",
            0.8,
            r"pytorch\.org|(?:downloading|download) '?\S*torch",
        ),
        r"downloading \S*torch.{0,300} \d+(?:\.\d+)? ?kb/s eta \d+:\d\d:\d\d",
    ],
)
