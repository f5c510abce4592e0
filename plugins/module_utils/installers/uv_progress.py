"""Read the progress bars that uv draws."""

import re
from typing import Dict, Optional, Tuple

_AMOUNT = r"([\d.]+) ?([KMG]?)i?B"
_SCALE = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
_BAR = re.compile(rf"(\S+) +-+ +{_AMOUNT}/{_AMOUNT}")
SPINNER = re.compile(r"\s*[\u2800-\u28ff\u2588\u2591]")


class DownloadProgress:
    """This adds up uv's progress bars. uv draws them as one line, and drops the finished ones."""

    def __init__(self) -> None:
        self._sizes: Dict[str, float] = {}

    def read(self, line: str) -> Optional[Tuple[float, int]]:
        """Return the fraction done and the total bytes, if `line` has bars."""
        left = 0.0
        bars = _BAR.findall(line)
        for name, done, done_unit, size, size_unit in bars:
            self._sizes[name] = float(size) * _SCALE[size_unit]
            left += self._sizes[name] - float(done) * _SCALE[done_unit]
        total = sum(self._sizes.values())
        return (1 - left / total, int(total)) if bars and total else None
