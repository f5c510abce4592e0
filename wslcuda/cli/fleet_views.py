"""Format several hosts as lines of text. Hosts that would read the same are shown once."""

from collections import Counter
from collections.abc import Callable, Sequence

from wslcuda.cli import output, views
from wslcuda.cli.output import style, wrap
from wslcuda.results import Host, HostReport, HostStatus, HostT, Report


def format_plans(report: Report[HostReport]) -> list[str]:
    """Format the plans of the hosts that have steps. The summary covers the rest."""
    return _group_hosts([host for host in report.hosts if host.steps], views.format_plan)


def format_summary(report: Report[HostReport], was_applied: bool) -> list[str]:
    hosts = sorted(report.hosts, key=lambda host: host.result != "ok")
    outcomes = _group_hosts(hosts, lambda host: _format_outcome(host, was_applied))
    return [*outcomes, _format_count(report.hosts, was_applied)]


def _format_outcome(host: HostReport, was_applied: bool) -> list[str]:
    if host.error:
        lines = _format_error(host)
        if host.findings:
            likeliest = host.findings[0]
            lines.append(f"Its log points to: {likeliest.summary} [{likeliest.code}]")
        if host.log:
            lines.append(f"Full log: {host.log}")
        return [*lines, ""]
    stack = host.stack
    if not host.steps:
        verdict = "nothing to do"
    elif not was_applied:
        verdict = f"{output.pluralize(len(host.steps), 'step')} to take"
    elif host.steps[-1].role == "undo":
        verdict, stack = "the last run is undone", None
    else:
        verdict = f"{'changed' if host.changed else 'unchanged'}, {views.summarize_checks(host)}"
    lines = [f"{style('ok', 'green', bold=True)}: {verdict}"]
    if stack:
        lines.append(views.format_stack(stack))
    if was_applied or not host.steps:
        lines += views.format_warnings(host.warnings)
    return [*lines, ""]


def format_status(report: Report[HostStatus]) -> list[str]:
    rows = [("HOST", "SYSTEM", "GPUS", "DRIVER", "TOOLKITS", "TORCH")]
    rows += [_build_status_row(host) for host in report.hosts if not host.error]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    head, *body = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    warned = _group_hosts(
        [host for host in report.hosts if host.warnings and not host.error],
        lambda host: [*views.format_warnings(host.warnings), ""],
    )
    failed = _group_hosts(
        [host for host in report.hosts if host.error], lambda host: [*_format_error(host), ""]
    )
    lines = [style(head, bold=True), *body]
    if notes := warned + failed:
        lines += ["", *notes[:-1]]
    return lines


def _build_status_row(host: HostStatus) -> tuple[str, str, str, str, str, str]:
    toolkits = [toolkit.version + ("*" if toolkit.default else "") for toolkit in host.toolkits]
    torches = [venv.packages["torch"] for venv in host.environments if "torch" in venv.packages]
    driver = host.driver.version if host.driver else "-"
    if host.reboot_due:
        driver += " (reboot due)"
    gpus = views.format_gpus(host.gpus).replace("NVIDIA ", "").replace("GeForce ", "")
    system = (host.system or "").replace(" GNU/Linux", "")
    return host.name, system, gpus, driver, " ".join(toolkits) or "-", " ".join(torches) or "-"


def format_hosts(report: Report[HostT], format_host: Callable[[HostT], list[str]]) -> list[str]:
    """Format each host that was observed with `format_host`, and add its error."""

    def format_with_error(host: HostT) -> list[str]:
        lines = format_host(host) if host.system else []
        if host.error:
            lines += _format_error(host)
        return [*lines, ""]

    return _group_hosts(report.hosts, format_with_error)[:-1]


def _format_error(host: Host) -> list[str]:
    assert host.error is not None
    return output.format_error(host.error, head=host.result)


def _group_hosts(hosts: Sequence[HostT], format_host: Callable[[HostT], list[str]]) -> list[str]:
    groups: dict[tuple[str, ...], list[str]] = {}
    with output.reserve_margin(2):
        for host in hosts:
            groups.setdefault(tuple(format_host(host)), []).append(host.name)
    return [
        line
        for lines, names in groups.items()
        for line in (
            style(wrap("", ", ".join(names)), bold=True),
            *("  " + text.replace("\n", "\n  ") if text else "" for text in lines),
        )
    ]


def _format_count(hosts: list[HostReport], was_applied: bool) -> str:
    def name_state(host: HostReport) -> str:
        if host.result != "ok":
            return host.result
        if was_applied:
            return "changed" if host.changed else "unchanged"
        return "with steps" if host.steps else "up to date"

    states = Counter(map(name_state, hosts))
    counts = ", ".join(f"{count} {state}" for state, count in states.items())
    return style(f"{len(hosts)} hosts: {counts}.", bold=True)
