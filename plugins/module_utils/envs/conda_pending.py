"""The specs of a conda install that has begun and not ended.

conda links one package after another. Killed after torch and before torchvision, it leaves what
looks like an environment that was never meant to have torchvision.
"""

import contextlib
import json
import os
from typing import List, Sequence

from ..base import files

_FORMAT = 1


def read(prefix: str, home: str) -> List[str]:
    try:
        stored = json.loads(files.read_text(_get_path(prefix, home)) or "")
        return [str(each) for each in stored["specs"]] if stored["format"] == _FORMAT else []
    except (ValueError, KeyError, TypeError, RecursionError):
        return []


def write(prefix: str, home: str, wanted: Sequence[str]) -> None:
    files.write(_get_path(prefix, home), json.dumps({"format": _FORMAT, "specs": wanted}).encode())


def remove(prefix: str, home: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(_get_path(prefix, home))


def _get_path(prefix: str, home: str) -> str:
    """Outside the environment, since conda creates one only where there is nothing."""
    return f"{home}/.local/state/wslcuda/conda-{files.hash_bytes(files.encode(prefix))[:16]}.json"
