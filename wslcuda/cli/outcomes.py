"""Show how a verb that changes hosts has ended."""

from collections.abc import Callable

from wslcuda.cli import fleet_views, output
from wslcuda.results import HostReport, Report


def finish_change(
    report: Report[HostReport],
    print_lines: Callable[[list[str]], None],
    dry_run: bool,
    as_json: bool,
    if_idle: str,
) -> int:
    """Print the outcome, and return the exit status."""
    host = report.hosts[0]
    if len(report.hosts) > 1:
        print_lines(fleet_views.format_summary(report, was_applied=not dry_run))
    elif not report.ok:
        output.print_host_error(host, host.log)
    elif not host.steps or dry_run:
        print_lines(["Nothing was changed." if host.steps else if_idle])
    else:
        print_lines(["", output.style("Done.", "green", bold=True)])
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status
