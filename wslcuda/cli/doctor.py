"""Define `wslcuda doctor`."""

import json
import re
import sys
from typing import TYPE_CHECKING

import click
import msgspec

import wslcuda
from wslcuda import stored
from wslcuda.cli import finding_views, fleet_views, options, output, prompts, views
from wslcuda.cli.progress import Display
from wslcuda.results import SCHEMA, HostFindings, UsageError
from wslcuda.settings.request import list_settings
from wslcuda.target.base import user_files

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import DoctorFlags

_SETTINGS = [name for name in list_settings("doctor") if name not in ("extension", "model")]
_MOST_BYTES = 17 << 20  # Just over the library's limit, in UTF-16.
_LIKE_A_FILE = re.compile(r"\S*(/\S*|\.\w{2,4})")


@click.command(
    "doctor",
    cls=options.GroupedCommand,
    params=[
        options.build_path_argument(),
        *options.build_setting_options(_SETTINGS, options.DIAGNOSIS_HELPS),
        options.build_sudo_option(),
    ],
)
@click.option("--explain", metavar="TEXT|FILE|-", help="Rank the causes of an error or a log.")
@click.option("--save", metavar="FILE", help="Write a snapshot, without names or secrets.")
@click.option("--fix", is_flag=True, help="Plan, ask for and apply the fixes that up can make.")
@click.option("-y", "--yes", is_flag=True, help="With --fix, do not ask.")
def command(
    explain: str | None,
    save: str | None,
    fix: bool,
    yes: bool,
    as_json: bool,
    **settings: "Unpack[DoctorFlags]",
) -> int:
    """Say what is wrong, and which command fixes it. Only --fix changes anything.

    \b
    Examples:
      wslcuda doctor
      wslcuda doctor --fix
      wslcuda doctor --venv ~/paper/.venv --save snapshot.json
      wslcuda doctor --explain "Torch not compiled with CUDA enabled"
      pip install flash-attn 2>&1 | wslcuda doctor --explain -
    """
    if fix and (explain is not None or save):
        raise UsageError(
            "--fix acts only on what it finds itself, so it takes no --explain or --save"
        )
    if fix:
        return _fix(yes, as_json, settings)
    if explain is not None:
        if save or settings["from_"] or settings["host"] or settings["inventory"]:
            raise UsageError("--explain reads no machine, so it takes no --save, --from, -H or -i")
        return _explain(explain, as_json, settings)
    with Display(as_json, settings["sudo_password"]) as display:
        report = wslcuda.doctor(save=save, on_event=display, **settings)
    if len(report.hosts) > 1:
        display.print_lines(fleet_views.format_hosts(report, _format_host))
    elif report.hosts[0].error:
        output.print_host_error(report.hosts[0])
    else:
        lines = _format_host(report.hosts[0])
        if save:
            lines.append(f"Wrote {save}. Read it before you share it.")
        display.print_lines(lines)
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status


def _fix(yes: bool, as_json: bool, settings: "DoctorFlags") -> int:
    with Display(as_json, settings["sudo_password"]) as display:
        report = wslcuda.fix(yes=yes, confirm=prompts.confirm_plan, on_event=display, **settings)
    host = report.hosts[0]
    output.print_host_error(host, host.runs[-1].log if host.runs else None)
    if host.system and not (host.error and host.error.code == "not-confirmed"):
        lines = [""] if host.runs else [*views.format_examined_host(host), ""]
        if host.fixed:
            lines.append(output.style(f"Fixed: {', '.join(host.fixed)}.", "green", bold=True))
        if changes := sum(run.changed for run in host.runs):
            times = f", {changes} times" if changes > 1 else ""
            lines += [output.adapt_commands(f"To revert this: wslcuda undo{times}"), ""]
        if host.findings:
            is_left = any(finding.severity != "info" for finding in host.findings)
            lines += ["This is left for you:", ""] if is_left else []
            lines += finding_views.format_findings(host.findings)
        display.print_lines([*lines, finding_views.format_count(host.findings)])
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status


def _format_host(host: HostFindings) -> list[str]:
    return [
        *views.format_examined_host(host),
        "",
        *finding_views.format_findings(host.findings),
        finding_views.format_count(host.findings),
        *views.format_warnings(host.warnings),
    ]


def _read_text(given: str) -> str:
    if given == "-":
        raw = sys.stdin.buffer.read(_MOST_BYTES)
    elif user_files.exists(given):
        raw = stored.read_bytes(given, _MOST_BYTES, was_typed=True)
    else:
        return given
    # PowerShell redirects into UTF-16.
    return raw.decode(json.detect_encoding(raw), "replace")


def _explain(given: str, as_json: bool, settings: "DoctorFlags") -> int:
    from wslcuda.api.doctor import explain_fully

    text = _read_text(given)
    findings, _, recognized = explain_fully(
        text, settings["path"], settings["offline"], settings["pypi_mirror"], settings["config"]
    )
    if not findings and text is given and _LIKE_A_FILE.fullmatch(given):
        raise UsageError(f"--explain: there is no file {given}, and no such message is known")
    title = "The likely causes, the likeliest first:" if findings[1:] else "The likely cause:"
    if findings and all(finding.code == "harmless-warning" for finding in findings):
        title = "No fault is seen:"
    unknown = finding_views.format_unknown(recognized)
    lines = (
        [title, "", *finding_views.format_findings(findings, numbered=True)[:-1]]
        if findings
        else unknown
    )
    click.echo("\n".join(lines), err=as_json)
    if as_json:
        document = {"schema": SCHEMA, "findings": findings, "recognized": recognized, "error": None}
        output.print_json(msgspec.to_builtins(document))
    return 0
