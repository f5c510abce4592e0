"""Define the one exception that code on a target raises on purpose."""

from typing import List, Optional, Sequence

from .typed import Literal, TypedDict

# Scripts read these in the JSON output, so none is ever renamed.
# fmt: off
Code = Literal[
    "addon-unsupported-gpu", "already-running", "ansible-failed", "apt-cannot-install",
    "apt-cannot-remove", "apt-failed", "apt-locked", "apt-no-pubkey", "apt-rejects-key",
    "apt-sources-broken", "bad-archive", "bad-bundle", "bad-docker-config", "bad-environment",
    "bad-installer", "bad-setting", "bad-usage", "build-as-root", "build-failed",
    "build-out-of-memory", "bundle-does-not-fit", "cdi-failed", "changed-host-key", "clock-skew",
    "connection-lost", "corporate-tls-proxy", "cpu-only-wheel", "damaged-journal",
    "default-toolkit-failed", "disk-not-writable", "docker-failed", "dpkg-interrupted",
    "driver-not-loaded", "driver-too-old", "empty-submodule", "expired-nightly", "gcc-too-new",
    "glibc-too-new", "glibc-too-old", "gpu-busy", "gpu-too-new-for-wheel", "gpu-too-old-for-cuda",
    "gpu-too-old-for-wheel", "in-use", "install-failed", "internal-error", "interrupted",
    "kernel-headers-missing", "killed", "linux-driver-inside-wsl", "lock-differs", "lock-expired",
    "login-refused", "login-shell", "macos-too-old", "mirror-unreachable", "mixed-gpus",
    "newer-format", "no-conda", "no-container-engine", "no-gpu", "no-hash", "no-nvcc",
    "no-prebuilt-wheel", "no-solution", "no-space", "no-such-cuda", "no-such-cuda-build",
    "no-such-cuda-toolkit", "no-such-cudnn", "no-such-distro", "no-such-driver", "no-such-file",
    "no-such-libtorch", "no-such-python", "no-sudo", "no-tunnel", "no-wheel-for-python", "no-wsl",
    "not-confirmed", "not-lockable", "nvcc-too-old-for-gpu", "other-python", "plan-outdated",
    "probe-failed", "proxy-failed", "purge-takes-driver", "python-too-old", "reboot-due",
    "requirements-not-met", "resolver-failed", "rollout-stopped", "runfile-driver", "secure-boot",
    "set-up-failed", "system-error", "task-failed", "toolkit-not-installable", "unknown-gpu",
    "unknown-host-key", "unknown-user", "unreachable", "unsupported-system", "uv-unavailable",
    "verify-failed", "wheel-for-other-platform", "wrong-build-installed", "wrong-hash", "wrong-key",
    "wsl1", "x86-python-under-rosetta",
]
# fmt: on


class Details(TypedDict, total=False):
    """This is what code needs to know of a Problem. Its texts are for people alone."""

    series: str  # The CUDA that apt did not find.
    lacks_pypi: bool  # Whether the server that gave no answer is PyPI, or its mirror.
    needs_login: bool


class _ProblemReport(TypedDict):
    code: Code
    message: str
    evidence: List[str]
    hint: Optional[str]


class ProblemReport(_ProblemReport, total=False):
    """This is a Problem on the wire. Its keys are the constructor's arguments."""

    log: str
    details: Details


class Problem(Exception):
    """A Problem says what is wrong, the evidence, and what to do next.

    `log` holds a command's whole output.
    """

    def __init__(
        self,
        code: Code,
        message: str,
        evidence: Sequence[str] = (),
        hint: Optional[str] = None,
        log: str = "",
        details: Optional[Details] = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.evidence = list(evidence)
        self.hint = hint
        self.log = log
        self.details = details or {}

    def to_json(self) -> ProblemReport:
        return {
            "code": self.code,
            "message": self.message,
            "evidence": self.evidence,
            "hint": self.hint,
            "details": self.details,
        }


def shorten(evidence: Sequence[str], most: int = 10) -> List[str]:
    """Return the first `most` lines, and one that counts the rest."""
    if len(evidence) <= most:
        return list(evidence)
    return [*evidence[:most], f"And {len(evidence) - most} more."]


def require_approved(removals: Sequence[str], approved: Optional[Sequence[str]], who: str) -> None:
    """Refuse `removals` that go beyond those that a plan showed, if there was a plan."""
    unapproved = sorted(set(removals) - set(removals if approved is None else approved))
    if unapproved:
        message = f"{who} would now remove more than the plan showed"
        raise Problem(
            "plan-outdated", message, [", ".join(unapproved)], "Run it again to see a fresh plan."
        )
