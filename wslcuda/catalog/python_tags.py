"""Tell which Pythons a wheel's interpreter and ABI tags admit, as PEP 425 has it."""

import re
from collections.abc import Iterable

from wslcuda.target.base.system import parse_version


def is_compatible(tags: Iterable[str], python: str) -> bool:
    """Tell whether any of `tags`, such as cp39-abi3, installs on a Python such as 3.13t."""
    return any(_is_tag_compatible(tag, python) for tag in tags)


def _is_tag_compatible(tag: str, python: str) -> bool:
    interpreter, _, abi = tag.partition("-")
    match = re.fullmatch(r"(py|cp)3(\d*)", interpreter)
    if match is None:
        return False
    oldest, minor, is_free_threaded = (
        int(match[2] or 0),
        parse_version(python)[1],
        python.endswith("t"),
    )
    if abi == "none":
        return minor >= oldest if match[1] == "py" else minor == oldest
    is_same_threading = abi.endswith("t") == is_free_threaded
    return is_same_threading and (minor >= oldest if abi.startswith("abi3") else minor == oldest)
