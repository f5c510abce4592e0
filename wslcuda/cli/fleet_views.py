"""Several hosts as lines of text. Hosts that would read the same are shown once."""

from collections.abc import Callable, Sequence

from msgspec import structs

from wslcuda.cli import output, views
from wslcuda.cli.output import style, wrap
from wslcuda.results import Host, HostReport, HostStatus, HostT, Report


def format_plans(report: Report[HostReport]) -> list[str]:
    """Of the hosts that have steps; the summary covers the rest."""
    return _group_hosts([each for each in report.hosts if each.steps], views.format_plan)


def format_summary(report: Report[HostReport], was_applied: bool) -> list[str]:
    def outcome(host: HostReport) -> list[str]:
        if host.error:
            log = [f"Full log: {host.log}"] if host.log else []
            causes = [f"Its log points to: {each.summary} [{each.code}]" for each in host.findings]
            return [*_format_error(host), *causes[:1], *log, ""]
        if not host.steps:
            verdict = "nothing to do"
        elif not was_applied:
            verdict = f"{len(host.steps)} step{'s' * (len(host.steps) > 1)} to take"
        elif host.steps[-1].role == "undo":
            verdict, host = "the last run is taken back", structs.replace(host, stack=None)
        else:
            verdict = (
                f"{'changed' if host.changed else 'unchanged'}, {views.summarize_checks(host)}"
            )
        stack = [views.format_stack(host.stack)] if host.stack else []
        warnings = views.format_warnings(host.warnings) if was_applied or not host.steps else []
        return [f"{style('ok', 'green', bold=True)}: {verdict}", *stack, *warnings, ""]

    hosts = sorted(report.hosts, key=lambda host: host.result != "ok")
    return [*_group_hosts(hosts, outcome), _format_count(report.hosts, was_applied)]


def format_status(report: Report[HostStatus]) -> list[str]:
    rows = [("HOST", "SYSTEM", "GPUS", "DRIVER", "TOOLKITS", "TORCH")]
    for host in (each for each in report.hosts if not each.error):
        toolkits = [each.version + "*" * each.default for each in host.toolkits]
        torches = [each.packages["torch"] for each in host.environments if "torch" in each.packages]
        driver = (host.driver.version if host.driver else "-") + " (reboot due)" * host.reboot_due
        gpus = views.format_gpus(host.gpus).replace("NVIDIA ", "").replace("GeForce ", "")
        system = (host.system or "").replace(" GNU/Linux", "")
        rows.append(
            (host.name, system, gpus, driver, " ".join(toolkits) or "-", " ".join(torches) or "-")
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    head, *body = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    failed = _group_hosts(
        [each for each in report.hosts if each.error], lambda h: [*_format_error(h), ""]
    )
    warned = _group_hosts(
        [each for each in report.hosts if each.warnings and not each.error],
        lambda host: [*views.format_warnings(host.warnings), ""],
    )
    notes = [*warned, *failed]
    return [style(head, bold=True), *body, *[""] * bool(notes), *notes[:-1]]


def format_hosts(report: Report[HostT], lines_of: Callable[[HostT], list[str]]) -> list[str]:
    return _group_hosts(
        report.hosts,
        lambda it: [*lines_of(it) * bool(it.system), *(_format_error(it) if it.error else []), ""],
    )[:-1]


def _format_error(host: Host) -> list[str]:
    assert host.error is not None
    return output.format_error(host.error, head=host.result)


def _group_hosts(hosts: Sequence[HostT], lines_of: Callable[[HostT], list[str]]) -> list[str]:
    groups: dict[tuple[str, ...], list[str]] = {}
    with output.reserve_margin(2):
        for host in hosts:
            groups.setdefault(tuple(lines_of(host)), []).append(host.name)
    return [
        line
        for lines, names in groups.items()
        for line in (
            style(wrap("", ", ".join(names)), bold=True),
            *("  " + each.replace("\n", "\n  ") if each else "" for each in lines),
        )
    ]


def _format_count(hosts: list[HostReport], was_applied: bool) -> str:
    def word(host: HostReport) -> str:
        if host.result != "ok":
            return host.result
        if was_applied:
            return "changed" if host.changed else "unchanged"
        return "with steps" if host.steps else "up to date"

    words = list(map(word, hosts))
    counts = ", ".join(f"{words.count(each)} {each}" for each in dict.fromkeys(words))
    return style(f"{len(hosts)} hosts: {counts}.", bold=True)
