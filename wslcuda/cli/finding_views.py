"""Findings as lines of text. A fix is never folded, so that it can be pasted."""

from wslcuda.cli.output import adapt_commands, style, wrap
from wslcuda.results import Finding

_COLORS = {"error": "red", "warning": "yellow", "info": "blue"}


def format_findings(findings: list[Finding], numbered: bool = False) -> list[str]:
    found = []
    for number, finding in enumerate(findings, 1):
        head = f"{number}. " if numbered else f"{finding.severity}: "
        found += [
            wrap(
                style(head, _COLORS[finding.severity], bold=True),
                f"{finding.summary} [{finding.code}]",
                2,
            ),
            wrap("  ", finding.evidence, 2),
            *(
                wrap("  Hence: ", f"{each.summary} [{each.code}]. {each.evidence}", 4)
                for each in finding.symptoms
            ),
            "  Fix:",
            *(
                "    " + (style(line, dim=True) if line.startswith("#") else adapt_commands(line))
                for line in finding.fix.splitlines()
            ),
            "",
        ]
    return found


def format_count(findings: list[Finding]) -> str:
    severities = [each.severity for each in findings]
    counts = [
        f"{count} {name}{'s' * (count > 1)}"
        for name in ("error", "warning")
        if (count := severities.count(name))
    ]
    if not counts:
        return style("No problem found.", "green", bold=True)
    return style(
        " and ".join(counts) + ".", bold=True
    ) + " Mend the first, then run doctor again." * (len(findings) - severities.count("info") > 1)
