"""Apply the fixes that are ours to make, and look again: `doctor --fix`."""

from typing import TYPE_CHECKING, cast

from wslcuda.api import examine, projects
from wslcuda.api.common import Call, Confirm
from wslcuda.api.up import up
from wslcuda.diagnosis import repairs
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.results import Emit, Event, HostFixes, HostReport, Report, UsageError
from wslcuda.settings.request import list_settings
from wslcuda.settings.sources import Config

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import DoctorSettings, Settings

_ONLY_FOR_DOCTOR = ("path", "venv", "python", "timeout", "offline")


def fix(
    *,
    yes: bool = False,
    confirm: Confirm | None = None,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[DoctorSettings]",
) -> Report[HostFixes]:
    """Mend one host by runs of `up`, each with its plan and consent, and report what is left."""
    if settings.get("from_"):
        raise UsageError("--fix needs the machine itself, not a snapshot")
    call = Call(config, on_event, sudo_password, vault_password, "doctor")
    shared = {
        name: value
        for name, value in settings.items()
        if name in list_settings("up") and name not in _ONLY_FOR_DOCTOR
    }
    tried: list[str] = []
    runs: list[HostReport] = []
    last: repairs.Settings = {}
    while True:
        report, found = _look(call, projects.add_environment(settings, config, runs_it=True))
        codes, joint = repairs.join({code: found[code] for code in found if code not in tried})
        # After a project's fix, the machine's warnings wait, so that one undo takes that back.
        if (
            not codes
            or ("path" in last and "path" not in joint)
            or (runs and runs[-1].result != "ok")
        ):
            break
        tried, last = [*tried, *codes], joint
        runs += up(
            yes=yes,
            confirm=confirm,
            config=config,
            on_event=call.emit,
            sudo_password=sudo_password,
            vault_password=vault_password,
            **cast("Settings", shared | joint),
        ).hosts
    left = {each.code for root in report.findings for each in (root, *root.symptoms)}
    report.runs = runs
    if report.result in ("ok", "failed") and not report.error:
        report.fixed = [code for code in tried if code not in left]
        if runs and runs[-1].result != "ok":
            report.result, report.error = runs[-1].result, runs[-1].error
    return Report([report])


def _look(call: Call, settings: projects.Settings) -> tuple[HostFixes, dict[str, repairs.Settings]]:
    found: dict[str, repairs.Settings] = {}

    def judge(host: FleetHost[HostFixes]) -> None:
        report = host.report
        call.emit(Event("started", "examine", host=report.name))
        case = examine.diagnose(host.request, host.link, report, not host.request.deep)
        of_the_machine = repairs.list_repairs(case, report.findings)
        errors = {finding.code for finding in report.findings if finding.severity == "error"}
        of_the_project = examine.add_project_findings(case, host.link, report)
        comes_first = not (of_the_project and errors.isdisjoint(of_the_machine))
        found.update(of_the_machine if comes_first else of_the_project)
        call.emit(Event("finished", "examine", host=report.name))
        if any(finding.severity == "error" for finding in report.findings):
            report.result = "failed"

    return call.look(settings, HostFixes, judge, takes_one_host=True).hosts[0], found
