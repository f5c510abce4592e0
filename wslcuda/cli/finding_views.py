"""Format findings as lines of text. A fix is never wrapped, so that it can be pasted."""

import shlex
from typing import TYPE_CHECKING

from wslcuda.cli.output import adapt_commands, pluralize, style, wrap
from wslcuda.results import Finding

if TYPE_CHECKING:
    from wslcuda.diagnosis.explaining import Recognized

_COLORS = {"error": "red", "warning": "yellow", "info": "blue"}


def format_findings(findings: list[Finding], numbered: bool = False) -> list[str]:
    lines = []
    for number, finding in enumerate(findings, 1):
        head = f"{number}. " if numbered else f"{finding.severity}: "
        lines += [
            wrap(
                style(head, _COLORS[finding.severity], bold=True),
                f"{finding.summary} [{finding.code}]",
                2,
            ),
            wrap("  ", finding.evidence, 2),
            *(
                wrap("  Hence: ", f"{symptom.summary} [{symptom.code}]. {symptom.evidence}", 4)
                for symptom in finding.symptoms
            ),
            "  Fix:",
            *(
                "    " + (style(line, dim=True) if line.startswith("#") else adapt_commands(line))
                for line in finding.fix.splitlines()
            ),
            "",
        ]
    return lines


def format_count(findings: list[Finding]) -> str:
    severities = [finding.severity for finding in findings]
    counts = [
        pluralize(count, name) for name in ("error", "warning") if (count := severities.count(name))
    ]
    if not counts:
        return style("No problem found.", "green", bold=True)
    line = style(" and ".join(counts) + ".", bold=True)
    if len(findings) - severities.count("info") > 1:
        line += " Fix the first, then run doctor again."
    return line


def format_unknown(recognized: "Recognized") -> list[str]:
    """Say what a text shows though its cause is unknown, and what to run next."""
    labels = {
        "It comes from": recognized.package,
        "It wants": recognized.library,
        "It ran in": recognized.python,
        "Its torch is": recognized.torch,
    }
    python = ["--python", recognized.python] if recognized.python else []
    return [
        "wslcuda does not know this message.",
        *(f"  {label} {value}" for label, value in labels.items() if value),
        "To examine the machine itself, run:",
        adapt_commands("  " + shlex.join(["wslcuda", "doctor", *python])),
    ]
