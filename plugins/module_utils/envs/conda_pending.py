"""Keep the specs of a conda install that has begun and not ended.

conda links one package after another. Killed after torch and before torchvision, it leaves what
looks like an environment that was never meant to have torchvision.
"""

import contextlib
import os
from typing import List, Sequence

from ..base import files, notes


def read(prefix: str, home: str) -> List[str]:
    return notes.read_strings(_get_path(prefix, home), "specs")


def write(prefix: str, home: str, specs: Sequence[str]) -> None:
    notes.write(_get_path(prefix, home), "specs", specs)


def remove(prefix: str, home: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(_get_path(prefix, home))


def _get_path(prefix: str, home: str) -> str:
    """Return a path outside the environment: conda creates one only where there is nothing."""
    return f"{home}/.local/state/wslcuda/conda-{files.hash_bytes(files.encode(prefix))[:16]}.json"
