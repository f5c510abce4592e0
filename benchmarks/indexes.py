"""Real wheels, laid out as PyPI and PyTorch's cu117 index have them."""

import base64
import csv
import hashlib
import io
import re
import shutil
import sys
import zipfile
from pathlib import Path
from urllib.parse import quote

from packaging.utils import canonicalize_name
from uv import find_uv_bin

from tests.lab import cache

_SET = "torch==2.0.1 torchvision==0.15.2 torchaudio==2.0.2"
_BESIDE = "numpy<2 setuptools<70 pip ninja wheel"
# The newest that the cu117 pages list. They have lit only as a source archive.
_STALE = (
    "certifi==2022.12.7 charset-normalizer==2.1.1 cmake==3.25.0 filelock==3.13.1 idna==3.4 "
    "jinja2==3.1.3 markupsafe==2.1.5 mpmath==1.3.0 networkx==3.2.1 numpy==1.26.3 pillow==10.2.0 "
    "requests==2.28.1 setuptools==70.0.0 sympy==1.12 triton==2.0.0 typing-extensions==4.9.0 "
    "urllib3==1.26.13"
)
_WHEELS_ONLY = ("--only-binary", ":all:", "--python-version", "3.11")


def folder() -> Path:
    """Return a folder that has simple/ and whl/cu117/."""

    def build(root: Path) -> None:
        pypi, own = root / "simple", root / "whl/cu117"
        _download(pypi, *_WHEELS_ONLY, *_SET.split(), *_BESIDE.split())
        _download(own, *_WHEELS_ONLY, "--no-deps", *_STALE.split())
        _download(own, "--no-deps", "--no-binary", "lit", "lit==15.0.7")
        bundled = sorted(pypi.glob("nvidia_*.whl"))
        for wheel in sorted(pypi.glob("torch*.whl")):
            _repack(wheel, bundled if wheel.name.startswith("torch-") else [], own)
            wheel.unlink()
        for wheel in bundled:
            wheel.unlink()
        for index in (pypi, own):
            for path in sorted(index.iterdir()):
                _list(path, has_metadata=index == pypi)

    return Path(cache.cached("bench-indexes", build, __file__))


def _download(destination: Path, *words: str) -> None:
    pip = [find_uv_bin(), "--system-certs", "tool", "run", "--python", sys.executable, "pip"]
    cache.run(*pip, "download", "--dest", destination, *words)


def _repack(wheel: Path, bundled: list[Path], index: Path) -> None:
    """Make PyPI's wheel a +cu117 one, which holds NVIDIA's libraries and does not require them."""
    project, version, *_ = wheel.name.split("-")
    old, new = f"{project}-{version}.dist-info/", f"{project}-{version}+cu117.dist-info/"
    record = io.StringIO()
    rows = csv.writer(record)
    path = index / f"{project}-{version}+cu117-cp311-cp311-linux_x86_64.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for source in (*bundled, wheel):
            with zipfile.ZipFile(source) as archive:
                for entry in archive.infolist():
                    name = entry.filename.replace(old, new)
                    if source != wheel:
                        name = "torch/lib/" + name.rpartition("/")[2] if ".so" in name else ""
                    if not name or name.endswith(("/", "/RECORD")):
                        continue
                    content = archive.read(entry)
                    if name.endswith("/METADATA"):
                        content = re.sub(rb"(?m)^Requires-Dist: nvidia-.*\n", b"", content)
                        content = re.sub(rb"(?m)^Version: \S+", rb"\g<0>+cu117", content, count=1)
                    info = zipfile.ZipInfo(name, entry.date_time)
                    info.external_attr = entry.external_attr
                    packed.writestr(info, content, zipfile.ZIP_DEFLATED)
                    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
                    rows.writerow([name, "sha256=" + digest.decode().rstrip("="), len(content)])
        rows.writerow([new + "RECORD", "", ""])
        packed.writestr(new + "RECORD", record.getvalue())


def _list(path: Path, has_metadata: bool) -> None:
    if has_metadata:
        with zipfile.ZipFile(path) as archive:
            name = min((n for n in archive.namelist() if n.endswith("-info/METADATA")), key=len)
            with archive.open(name) as source, open(f"{path}.metadata", "wb") as copy:
                shutil.copyfileobj(source, copy)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    page = path.parent / canonicalize_name(path.name.partition("-")[0]) / "index.html"
    page.parent.mkdir(exist_ok=True)
    more = ' data-core-metadata="true"' if has_metadata else ""
    with page.open("a") as file:
        file.write(f'<a href="../{quote(path.name)}#sha256={digest}"{more}>{path.name}</a>\n')
