"""Write docs/reference/causes.md from the causes that doctor knows."""

import textwrap
from pathlib import Path

from wslcuda.diagnosis.cause import Cause
from wslcuda.diagnosis.causes import CAUSES, SUBJECTS

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/causes.md"
_HEAD = """\
<!-- Generated from wslcuda/diagnosis/causes/ by scripts/troubleshooting.py. -->

# Causes

Each code that [`wslcuda doctor`](../guides/troubleshooting.md) gives. It prints the fix for your
own machine; the ones here are general, with capitals for what you fill in."""


def render_page() -> str:
    parts = [_HEAD]
    for title, causes in SUBJECTS.items():
        parts += [f"## {title}", *map(_render_cause, causes)]
    return "\n\n".join(parts) + "\n"


def _render_cause(cause: Cause) -> str:
    ways = {"on the machine": cause.check, "by `--explain`": cause.patterns}
    symptoms = ", ".join(f"[{code}](#{code})" for code in cause.explains if code in CAUSES)
    sentences = [
        f"{_escape(cause.summary)}.",
        f"To tell: {_escape(cause.tell)}",
        f"Found {' and '.join(way for way, exists in ways.items() if exists)}.",
    ]
    if symptoms:
        sentences.append(f"It can show as {symptoms}.")
    text = textwrap.fill(" ".join(sentences), 100, break_on_hyphens=False, break_long_words=False)
    return f"### {cause.code}\n\n{text}\n\n```sh\n{cause.remedy}\n```"


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace("*", "\\*").replace("$", "\\$")


if __name__ == "__main__":
    PAGE.write_text(render_page())
