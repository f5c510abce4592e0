"""wslcuda doctor"""

import json
import re
import sys
from typing import Any

import click
import msgspec

import wslcuda
from wslcuda import stored
from wslcuda.cli import finding_views, fleet_views, options, output, views
from wslcuda.cli.progress import Display
from wslcuda.results import SCHEMA, HostFindings, UsageError
from wslcuda.settings.request import settings_of
from wslcuda.target import user_files

_SETTINGS = [name for name in settings_of("doctor") if name not in ("extension", "model")]
_MOST_BYTES = 17 << 20  # Just over the library's limit, in UTF-16.
_LIKE_A_FILE = re.compile(r"\S*(/\S*|\.\w{2,4})")


@click.command(
    "doctor",
    cls=options.GroupedCommand,
    params=[*options.for_settings(_SETTINGS, options.EXAMINED), options.for_sudo()],
)
@click.option("--explain", metavar="TEXT|FILE|-", help="Rank the causes of an error or a log.")
@click.option("--save", metavar="FILE", help="Write a snapshot, without names or secrets.")
def command(explain: str | None, save: str | None, as_json: bool, **settings: Any) -> int:
    """Name what is wrong, and the command that mends it. Changes nothing and needs no sudo.

    \b
    Examples:
      wslcuda doctor
      wslcuda doctor --venv ~/paper/.venv --save snapshot.json
      wslcuda doctor --explain "Torch not compiled with CUDA enabled"
      pip install flash-attn 2>&1 | wslcuda doctor --explain -
    """
    if explain is not None:
        if save or settings["from_"] or settings["host"] or settings["inventory"]:
            raise UsageError("--explain reads no machine, so it takes no --save, --from, -H or -i")
        return _explain(explain, as_json)
    with Display(as_json, settings["sudo_password"]) as display:
        report = wslcuda.doctor(save=save, on_event=display, **settings)
    if len(report.hosts) > 1:
        display.say(fleet_views.each_host(report, _lines))
    elif report.hosts[0].error:
        output.print_host_error(report.hosts[0])
    else:
        saved = [f"Wrote {save}. Read it before you share it."] * bool(save)
        display.say([*_lines(report.hosts[0]), *saved])
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status


def _lines(host: HostFindings) -> list[str]:
    return [
        *views.examined_lines(host),
        "",
        *finding_views.lines(host.findings),
        finding_views.count_line(host.findings),
        *views.warning_lines(host.warnings),
    ]


def _read(given: str) -> str:
    if given == "-":
        raw = sys.stdin.buffer.read(_MOST_BYTES)
    elif user_files.exists(given):
        raw = stored.read_bytes(given, _MOST_BYTES, was_typed=True)
    else:
        return given
    # PowerShell redirects into UTF-16.
    return raw.decode(json.detect_encoding(raw), "replace")


def _explain(given: str, as_json: bool) -> int:
    text = _read(given)
    findings = wslcuda.explain(text)
    if not findings and text is given and _LIKE_A_FILE.fullmatch(given):
        raise UsageError(f"--explain: there is no file {given}, and no such message is known")
    title = "The likely causes, the likeliest first:" if findings[1:] else "The likely cause:"
    unknown = [
        "wslcuda does not know this message. To examine the machine itself, run:",
        output.as_typed_here("  wslcuda doctor"),
    ]
    lines = [title, "", *finding_views.lines(findings, numbered=True)[:-1]] if findings else unknown
    click.echo("\n".join(lines), err=as_json)
    if as_json:
        output.print_json(
            {"schema": SCHEMA, "findings": msgspec.to_builtins(findings), "error": None}
        )
    return 0
