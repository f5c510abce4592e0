"""Write docs/reference/causes.md from the causes that doctor knows."""

import textwrap
from pathlib import Path

from wslcuda.diagnosis.cause import Cause
from wslcuda.diagnosis.causes import SUBJECTS

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/causes.md"
_HEAD = """\
<!-- Generated from wslcuda/diagnosis/causes/ by scripts/troubleshooting.py. -->

# Causes

The codes of [`wslcuda doctor`](../guides/troubleshooting.md). `doctor` prints the fix for your
machine. The fixes here are general, with capitals for what you fill in."""


def render_page() -> str:
    parts = [_HEAD]
    for title, causes in SUBJECTS.items():
        parts += [f"## {title}", *map(_render_cause, causes)]
    return "\n\n".join(parts) + "\n"


def _render_cause(cause: Cause) -> str:
    text = f"{_escape(cause.summary)}. To tell: {_escape(cause.tell)}"
    text = textwrap.fill(text, 100, break_on_hyphens=False, break_long_words=False)
    return f"### {cause.code}\n\n{text}\n\n```sh\n{cause.remedy}\n```"


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace("*", "\\*").replace("$", "\\$")


if __name__ == "__main__":
    PAGE.write_text(render_page())
