"""Tell from a failed build's log how uv can build that source archive after all."""

import re
from typing import List, Optional

_MISSING_MODULE = r"No module named '(\w+)"
_FAILED_PACKAGE = r"Failed to (?:download and )?build\s+`([\w.-]+)(?:==|\s+@)"
# setuptools 81 is the last with pkg_resources, and warns of it.
OLDER_SETUPTOOLS = "setuptools<81"


def lacks_pkg_resources(log: str) -> bool:
    return "pkg_resources" in re.findall(_MISSING_MODULE, log)


def find_undeclared_build(log: str, installed: List[str]) -> Optional[str]:
    """Return the package whose setup.py imports what only the environment has, such as torch.

    A folder or URL has no name before its setup.py has run, which gives an empty one.
    """
    if not {name.lower() for name in re.findall(_MISSING_MODULE, log)} & set(installed):
        return None
    failed = re.search(_FAILED_PACKAGE, log)
    return failed.group(1) if failed else ""
