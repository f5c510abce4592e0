"""Facts about CUDA releases, torch builds and GPUs, from the files in data/."""

import json
from pathlib import Path
from typing import Any


def load(name: str) -> Any:
    return json.loads((Path(__file__).parent / "data" / f"{name}.json").read_bytes())
