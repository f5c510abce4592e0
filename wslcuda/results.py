"""Define what the library returns. The JSON output has exactly these fields."""

from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct

from wslcuda.target import Problem
from wslcuda.target.base import shell
from wslcuda.target.base.problem import Code

SCHEMA = 1
LOCALHOST = "localhost"
EXIT_FAILED, EXIT_USAGE, EXIT_REFUSED, EXIT_DRIFT, EXIT_INTERRUPTED = 1, 2, 3, 4, 130
Severity = Literal["error", "warning", "info"]
Result = Literal["ok", "failed", "refused", "unreachable"]
_EXITS = {"ok": 0, "refused": EXIT_REFUSED, "failed": EXIT_FAILED, "unreachable": EXIT_FAILED}


class Error(Struct, frozen=True):
    code: Code
    message: str
    evidence: list[str] = []
    hint: str | None = None

    @classmethod
    def from_problem(cls, problem: Problem) -> "Error":
        message, *evidence = map(shell.redact_query, [problem.message, *problem.evidence])
        return cls(
            problem.code, message, evidence, problem.hint and shell.redact_query(problem.hint)
        )

    @classmethod
    def from_checks(cls, checks: list["Check"], hint: str) -> "Error | None":
        failed = [f"{check.name}: {check.detail}" for check in checks if check.result == "failed"]
        message = f"{len(failed)} of {len(checks)} checks failed"
        return cls("verify-failed", message, failed[:3], hint) if failed else None

    def __str__(self) -> str:
        return " ".join([f"{self.message} [{self.code}].", *self.evidence, self.hint or ""]).strip()


class UsageError(ValueError):
    """A setting is wrong. Nothing was changed."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        message = shell.redact(message)  # It may quote a URL that was typed in the wrong place.
        super().__init__(f"{message}. {hint}" if hint else message)
        self.error = Error("bad-setting", message, hint=hint)


class Relaxed(Struct, frozen=True):
    name: str
    wanted: str
    got: str
    why: str


class Inferred(Struct, frozen=True):
    name: str
    source: str
    """FILE:LINE."""


class Held(Struct, frozen=True):
    name: str
    specifier: str
    why: str


class Stack(Struct, frozen=True, kw_only=True):
    cuda: str | None
    """None for a CPU build, and on macOS."""
    extra_toolkits: list[str] = []
    python: str | None = None
    variant: str | None = None
    index_url: str | None = None
    packages: dict[str, str] = {}
    venv: str | None = None
    conda: str | None = None
    """The prefix of a conda environment, in place of `venv`."""
    libtorch: str | None = None
    """Its folder, which is the prefix for CMake."""
    cuda_home: str | None = None
    """The folder of the toolkit that `up` installs, or ties the environment to."""
    files: list[str] = []
    """The project's files that were read."""
    requested: list[str] = []
    """The further packages that they and --with name."""
    resolved: dict[str, str] = {}
    """Every package that the environment will hold, if further ones were asked for."""
    builds: list[str] = []
    """Those of `resolved` that will be built from source."""
    relaxed: list[Relaxed] = []
    as_of: str | None = None
    entries: list[str] = []
    """The scripts whose imports have to work, from the project's folder."""
    folders: list[str] = []
    """The local folders that are installed, from the project's folder."""
    inferred: list[Inferred] = []
    """The packages that no dependency file names."""
    held: list[Held] = []
    """The bounds that wslcuda has added."""


class Step(Struct, frozen=True):
    role: str
    action: str
    items: list[str]
    note: str | None = None


class Check(Struct, frozen=True):
    name: str
    result: Literal["passed", "failed", "not-run"]
    detail: str


class Finding(Struct, frozen=True):
    code: str
    severity: Severity
    summary: str
    evidence: str
    fix: str
    """Lines to paste. Whatever is not to be run there is a comment."""
    symptoms: list["Finding"] = []


class Driver(Struct, frozen=True):
    version: str
    cuda: str | None
    """The newest CUDA that the driver supports; not something that is installed."""


class Gpu(Struct, frozen=True):
    name: str
    capability: str | None


class Toolkit(Struct, frozen=True):
    version: str
    path: str
    default: bool
    damaged: bool


class Environment(Struct, frozen=True):
    path: str
    python: str | None
    packages: dict[str, str]
    cuda: str | None
    """The CUDA that its torch was built for."""


class Host(Struct, kw_only=True):
    name: str
    result: Result = "ok"
    system: str | None = None
    driver: Driver | None = None
    gpus: list[Gpu] = []
    reboot_due: bool = False
    warnings: list[str] = []
    error: Error | None = None


class HostReport(Host, kw_only=True):
    """This is what `up` or `undo` did on a host, or what `plan` would do."""

    stack: Stack | None = None
    why: str | None = None
    """Why this torch, where the plan installs one."""
    download_bytes: int = 0
    disk_bytes: int = 0
    """These two are the least. They count what a cache has already."""
    steps: list[Step] = []
    changed: bool = False
    checks: list[Check] = []
    log: str | None = None
    findings: list[Finding] = []
    """After a failure, what its log points to."""
    pyproject: str | None = None
    """In a uv project, the lines for its pyproject.toml."""
    sync_command: str | None = None
    """In a uv project that is right already, the command that installs it."""


class HostVariables(Host, kw_only=True):
    variables: dict[str, str] = {}
    path: list[str] = []
    """The folders that go first on PATH."""


class HostExamined(Host, kw_only=True):
    environment: Environment | None = None


class HostFindings(HostExamined, kw_only=True):
    """Its result is `failed` if a finding is an error."""

    findings: list[Finding] = []


class HostChecks(HostExamined, kw_only=True):
    checks: list[Check] = []
    findings: list[Finding] = []
    """The causes that the failed checks' output points to."""


class HostLock(Host, kw_only=True):
    stack: Stack | None = None
    lock_file: str | None = None


class HostBundle(Host, kw_only=True):
    stack: Stack | None = None
    bundle: str | None = None
    bytes: int = 0
    sha256: str | None = None


class HostFixes(HostFindings, kw_only=True):
    fixed: list[str] = []
    """The codes of the findings that are gone."""
    runs: list[HostReport] = []


class Ran(Struct, frozen=True):
    exit_status: int
    """The command's. It is negative for a signal."""
    venv: str
    findings: list[Finding]
    """The fault of the environment that it has died of, if any."""


class Asker(Struct, frozen=True):
    source: str
    """A file with its line, a flag, or an installed package with its version."""
    requirement: str


class HostWhy(Host, kw_only=True):
    venv: str | None = None
    package: str | None = None
    version: str | None = None
    """None if it is not installed."""
    asked_by: list[Asker] = []
    reasons: list[str] = []
    """Why it has that version."""


class DiskUse(Struct, frozen=True):
    kind: Literal["environment", "toolkit", "compiler", "cache"]
    path: str
    bytes: int
    shared_bytes: int
    """Those of `bytes` that are hard links to files elsewhere, as into uv's cache."""


class HostStatus(Host, kw_only=True):
    toolkits: list[Toolkit] = []
    environments: list[Environment] = []
    disk: list[DiskUse] = []


HostT = TypeVar("HostT", bound=Host)


class Report(Struct, Generic[HostT]):
    hosts: list[HostT]

    @property
    def exit_status(self) -> int:
        results = {host.result for host in self.hosts}
        if any(host.error and host.error.code == "interrupted" for host in self.hosts):
            return EXIT_INTERRUPTED
        if results & {"failed", "unreachable"}:
            return EXIT_FAILED
        if "refused" not in results:
            return 0
        # A refusal promises that nothing was changed.
        has_changed = any(isinstance(host, HostReport) and host.changed for host in self.hosts)
        return EXIT_FAILED if has_changed else EXIT_REFUSED

    @property
    def ok(self) -> bool:
        return self.exit_status == 0

    def as_json(self) -> dict[str, Any]:
        return {"schema": SCHEMA, "hosts": msgspec.to_builtins(self.hosts), "error": None}


class Group(Struct, frozen=True):
    cuda: str
    torch: str
    hosts: list[str]
    reasons: list[str]
    """Why these hosts cannot have each other group's stack."""


class FleetPick(Report[Host]):
    groups: list[Group]

    def as_json(self) -> dict[str, Any]:
        return {**super().as_json(), "groups": msgspec.to_builtins(self.groups)}


class PassedOver(Struct, frozen=True):
    torch: str
    variant: str
    code: str
    reason: str


class Pick(Struct, kw_only=True):
    """A refusal has an `error` and no `stack`."""

    result: Result = "ok"
    system: str | None = None
    driver: Driver | None = None
    gpus: list[Gpu] = []
    stack: Stack | None = None
    reasons: list[str] = []
    warnings: list[str] = []
    passed_over: list[PassedOver] = []
    """Each build as new as the chosen one or newer, newest first."""
    text: str | None = None
    """What to paste, in the format asked for; pip's by default."""
    up_command: str | None = None
    """The `wslcuda up` that installs this stack on that machine, if there is one."""
    error: Error | None = None

    @property
    def exit_status(self) -> int:
        return _EXITS[self.result]

    @property
    def ok(self) -> bool:
        return self.error is None

    def as_json(self) -> dict[str, Any]:
        return {"schema": SCHEMA, **msgspec.to_builtins(self)}


class Event(Struct, frozen=True):
    """This reports progress.

    `step` is a role, or connect, wait, rehearse, resolve, solve, choose, plan, reboot, examine
    or check.
    """

    kind: Literal[
        "listed",
        "planned",
        "started",
        "advanced",
        "finished",
        "failed",
        "output",
        "ended",
        "stopping",
    ]
    step: str = ""
    text: str = ""
    fraction: float | None = None
    size: int | None = None
    host: str = ""
    report: Report[Any] | None = None
    """With `listed`, the hosts' names; with `planned`, their plans, before anything is changed."""


Emit = Callable[[Event], None]


class SeveralHosts(UsageError):
    """A verb that takes one host was given several."""
