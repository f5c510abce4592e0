"""Apply the fixes that are ours to make, and look again: `doctor --fix`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from wslcuda.api import examine
from wslcuda.api.common import build_report_factory, require_one_host, serialize_events
from wslcuda.api.up import up
from wslcuda.diagnosis import repairs
from wslcuda.engine import connect, fleet
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.results import Emit, Event, HostFixes, HostReport, Report, UsageError
from wslcuda.settings.request import list_settings
from wslcuda.settings.sources import Config

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import DoctorSettings, Settings

_ONLY_FOR_DOCTOR = ("venv", "python", "timeout")


def fix(
    *,
    yes: bool = False,
    confirm: Callable[[Report[HostReport]], bool] | None = None,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[DoctorSettings]",
) -> Report[HostFixes]:
    """Mend one host by runs of `up`, each with its plan and consent, and report what is left."""
    if settings.get("from_"):
        raise UsageError("--fix needs the machine itself, not a snapshot")
    emit = serialize_events(on_event)
    shared = {
        name: value
        for name, value in settings.items()
        if name in list_settings("up") and name not in _ONLY_FOR_DOCTOR
    }
    tried: list[str] = []
    runs: list[HostReport] = []
    while True:
        report, found = _look(settings, config, emit, sudo_password, vault_password)
        codes, joint = repairs.join({code: found[code] for code in found if code not in tried})
        if not codes or (runs and runs[-1].result != "ok"):
            break
        tried += codes
        runs += up(
            yes=yes,
            confirm=confirm,
            config=config,
            on_event=emit,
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


def _look(
    settings: "DoctorSettings",
    config: Config,
    emit: Emit,
    sudo_password: Password,
    vault_password: str | None,
) -> tuple[HostFixes, dict[str, repairs.Settings]]:
    found: dict[str, repairs.Settings] = {}

    def judge(host: FleetHost[HostFixes]) -> None:
        report = host.report
        emit(Event("started", "examine", host=report.name))
        case = examine.diagnose(host.request, host.link, report, not host.request.deep)
        emit(Event("finished", "examine", host=report.name))
        found.update(repairs.list_repairs(case, report.findings))
        if any(finding.severity == "error" for finding in report.findings):
            report.result = "failed"

    with fleet.open_hosts(
        settings, config, "doctor", build_report_factory(HostFixes), vault_password
    ) as hosts:
        connect.connect([require_one_host(hosts)], connect.build_sudo_prompt(sudo_password), emit)
        fleet.run_on_all(hosts, judge, emit)
    return hosts[0].report, found
