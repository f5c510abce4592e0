"""Keep the index's answers for a short while. Anything that goes wrong here is a miss."""

import contextlib
import hashlib
import os
import tempfile
import time
from pathlib import Path

import platformdirs

FRESH_S = 600


class Cache:
    def __init__(self, may_read: bool = True) -> None:
        self._folder = platformdirs.user_cache_path("wslcuda", appauthor=False) / "index"
        self._may_read = may_read

    def get(self, url: str) -> bytes | None:
        with contextlib.suppress(OSError):
            if self._may_read and self._is_fresh(self._locate(url)):
                return self._locate(url).read_bytes()
        return None

    def put(self, url: str, content: bytes) -> None:
        with contextlib.suppress(OSError):
            if not self._is_ours():
                return
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.write(content)
            os.replace(file.name, self._locate(url))
            for path in self._folder.iterdir():
                if not self._is_fresh(path):
                    path.unlink()

    def find_uv_folder(self) -> str | None:
        """Return where uv may keep what it has learned of PyPI, which it renews by itself."""
        folder = self._folder.with_name("resolver")
        with contextlib.suppress(OSError):
            if self._is_ours():
                folder.mkdir(parents=True, exist_ok=True)
                return str(folder) if os.access(folder, os.W_OK) else None
        return None

    def _locate(self, url: str) -> Path:
        return self._folder / hashlib.sha256(url.encode()).hexdigest()

    def _is_fresh(self, path: Path) -> bool:
        return abs(time.time() - path.stat().st_mtime) < FRESH_S

    def _is_ours(self) -> bool:
        """Tell whether the folder is this user's. Under sudo -E, root would litter another's."""
        existing = next(path for path in (self._folder, *self._folder.parents) if path.exists())
        return not hasattr(os, "geteuid") or existing.stat().st_uid == os.geteuid()
