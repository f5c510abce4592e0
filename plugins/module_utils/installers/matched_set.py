"""Install torch, its companions and triton from PyTorch's index, and the rest from PyPI.

That index also has torch's dependencies, but few versions of each: a certifi of 2022, and lit only
as a source archive. Neither pip nor uv pip can tie a package to an index, so this takes steps.
"""

import re
from typing import List, Optional, Sequence

from ..base import distributions
from ..base.problem import Problem
from . import install_failure
from .installer_choice import Installer

_TRITON = re.compile(r"(pytorch[-_]|torch)?triton(?![\w.-])", re.IGNORECASE)


def install(
    installer: Installer,
    pins: Sequence[str],
    caps: Sequence[str],
    index: Optional[str],
    reinstall: Sequence[str] = (),
    provided: Sequence[str] = (),
) -> str:
    """Install `pins` with all that they need, within `caps`, and return the log.

    `provided` are wheel files, each taken in place of an index's package if that is needed.
    """
    if not index:
        return installer.install([*pins, *caps], reinstall=reinstall, provided=provided)
    log = installer.install_from(index, pins, reinstall)
    has_own_triton = any(map(_TRITON.match, provided))
    tritons = [] if has_own_triton else _list_triton_requirements(installer.root)
    try:
        if tritons:
            log += installer.install_from(index, tritons)
    except Problem as problem:
        if not install_failure.is_unsolvable(problem):
            raise
    try:
        return log + installer.install([*pins, *caps], provided=provided)
    except Problem as problem:
        if not install_failure.is_unsolvable(problem):
            raise
    # A nightly can need a version that only its own index has.
    return log + installer.install([*pins, *caps], extra_index=index, provided=provided)


def _list_triton_requirements(root: str) -> List[str]:
    torch = distributions.list_installed(root).get("torch")
    return list(filter(_TRITON.match, torch.read_requirement_lines())) if torch else []
