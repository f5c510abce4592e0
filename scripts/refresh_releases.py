"""Rewrite data/releases.json from PyPI: the day of each release of torch, and what it needs."""

import io
import json
import re
import subprocess
import sys
import urllib.request
import zipfile
from email.parser import BytesParser
from urllib.parse import urljoin

from packaging.requirements import Requirement

from wslcuda.catalog import DATA, torch

_JSON = {"Accept": "application/vnd.pypi.simple.v1+json"}
# These differ between the builds of one release.
_OF_THE_BUILD = re.compile(r"nvidia-|cuda-")


def find_index() -> str:
    """Return the index that uv uses by default."""
    argv = [sys.executable, "-m", "uv", "pip", "compile", "--emit-index-url", "-"]
    printed = subprocess.run(argv, input="", capture_output=True, text=True, check=True)
    return printed.stdout.partition("--index-url ")[2].split()[0]


class RemoteFile(io.RawIOBase):
    """This reads a file by ranges, so that a wheel's metadata comes without its gigabytes."""

    def __init__(self, url: str, size: int) -> None:
        self._url, self._size, self._place = url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._place = (0, self._place, self._size)[whence] + offset
        return self._place

    def read(self, size: int = -1) -> bytes:
        end = self._size if size < 0 else self._place + size
        request = urllib.request.Request(self._url, headers={"Range": f"bytes={self._place}-{end}"})
        with urllib.request.urlopen(request) as response:
            content: bytes = response.read(end - self._place)
        self._place += len(content)
        return content


def read_requirements(url: str, size: int) -> list[str]:
    with zipfile.ZipFile(RemoteFile(url, size)) as wheel:
        [name] = (name for name in wheel.namelist() if re.fullmatch(r"[^/]+/METADATA", name))
        lines = BytesParser().parsebytes(wheel.read(name)).get_all("Requires-Dist", [])
    return [
        str(Requirement(line))
        for line in lines
        if not (_OF_THE_BUILD.match(line) or re.search(r"\bextra *==", line))
    ]


def main() -> None:
    page = find_index() + "/torch/"
    with urllib.request.urlopen(urllib.request.Request(page, headers=_JSON)) as response:
        files = json.load(response)["files"]
    releases = {}
    for build in torch.load_builds("linux-x86_64"):
        version = torch.strip_variant(build.torch)
        name = rf"torch-{re.escape(version)}-.*linux.*x86_64\.whl"
        wheels = [file for file in files if re.fullmatch(name, file["filename"])]
        if wheels and version not in releases:
            releases[version] = {
                "day": min(wheel["upload-time"] for wheel in wheels)[:10],
                "requires": read_requirements(urljoin(page, wheels[-1]["url"]), wheels[-1]["size"]),
            }
    rows = ",\n".join(f" {json.dumps(key)}: {json.dumps(row)}" for key, row in releases.items())
    (DATA / "releases.json").write_text(f"{{\n{rows}\n}}\n")


if __name__ == "__main__":
    main()
