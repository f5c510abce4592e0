"""Facts about CUDA releases, torch builds, GPUs and distros, from the files in data/."""

import json
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent / "data"


def load(name: str) -> Any:
    return json.loads((DATA / f"{name}.json").read_bytes())
