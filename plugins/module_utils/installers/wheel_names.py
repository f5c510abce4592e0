"""Parse a wheel's file name, and torch's own version.py."""

import re
from typing import Optional
from urllib.parse import unquote

from ..base.typed import TypedDict

# Web pages and word processors put these in place of a hyphen.
_HYPHENS = re.compile("[\u2010-\u2015\u2212\ufe63\uff0d]")


class WheelFacts(TypedDict):
    cuda: Optional[str]  # The series that the torch in it was built for.


def normalize_hyphens(text: str) -> str:
    return _HYPHENS.sub("-", text)


def parse_file_name(source: str) -> str:
    """Return the name that the wheel was built under. A browser may have kept a URL's %2B."""
    return normalize_hyphens(unquote(source.partition("#")[0].rpartition("/")[2]))


def parse_cuda_series(version_py: str) -> Optional[str]:
    """Return the CUDA series that a torch was built for."""
    match = re.search(r"(?m)^cuda\b.*= *['\"](\d+\.\d+)", version_py)
    return match.group(1) if match else None
