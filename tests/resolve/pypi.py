"""A small PyPI on loopback. Each release's pins and wheels are those of the real one's."""

import hashlib
import http.server
import io
import json
import re
import tarfile
import threading
import zipfile

from packaging.requirements import Requirement

from wslcuda.catalog import packages

MACHINE = {"gpu": "RTX 3090", "driver": "580", "distro": "ubuntu:24.04", "offline": True}
_OLD = "2019-01-01"
# Each release, its day, the Pythons that have a wheel (None for any), and what it requires.
RELEASES = [
    ("numpy==1.18.5", "2020-06-03", "6 7 8", []),
    ("numpy==1.23.3", "2022-09-09", "8 9 10 11", []),
    ("numpy==1.26.4", "2024-02-05", "9 10 11 12", []),
    ("numpy==2.1.0", "2024-08-18", "10 11 12 13", []),
    ("scikit-learn==0.21.3", "2019-07-30", "6 7", []),
    ("scikit-learn==1.2.2", "2023-03-09", "8 9 10 11", []),
    ("scikit-learn==1.5.0", "2024-05-21", "9 10 11 12", []),
    ("einops==0.4.1", "2022-03-04", None, []),
    ("einops==0.8.0", "2024-04-28", None, []),
    ("certifi==2022.9.24", "2022-09-24", None, []),
    ("certifi==2025.1.31", "2025-01-31", None, []),
    ("typing-extensions==4.3.0", "2022-07-01", None, []),
    ("typing-extensions==4.15.0", "2025-08-25", None, []),
    ("setuptools==65.4.1", "2022-09-30", None, []),
    ("setuptools==80.9.0", "2025-05-27", None, []),
    ("torchdata==0.6.1", "2023-05-08", "8 9 10 11", ["torch==2.0.1"]),
    ("timm==0.9.12", "2023-11-24", None, ["torch>=1.7", "torchvision"]),
    ("vllm==0.2.2", "2023-11-19", "8 9 10 11 12", ["torch>=2.1.0"]),
    ("vllm==0.11.0", "2025-10-04", "9 10 11 12", ["torch==2.8.0", "torchvision==0.23.0"]),
    ("vllm==0.28.0", "2026-08-01", "10 11 12", ["torch==2.13.0"]),
    ("vllm==0.36.0", "2026-12-01", "12", ["torch==2.14.0", "torchvision==0.29.2"]),
    ("torchcodec==0.5", "2025-07-23", "9 10 11 12", []),
    ("torchcodec==1.0.0", "2026-10-01", "10 11 12", []),
    ("onnxruntime-gpu==1.18.0", "2024-05-17", "8 9 10 11 12", []),
    ("onnxruntime-gpu==1.26.0", "2026-05-01", "11 12", []),
    ("onnxruntime-gpu==1.27.0", "2026-07-01", "11 12", []),
    ("opencv-python==4.6.0.66", "2022-06-08", None, []),
    ("pillow==12.0.0", "2025-10-15", None, []),
    ("gradio==3.36.1", "2023-07-07", None, ["pillow"]),
    ("gradio==4.44.1", "2024-09-30", None, ["pillow<11"]),
    ("imageio==2.37.0", "2025-01-20", None, ["pillow>=8.3.2"]),
    ("fvcore==0.1.5", "2022-12-21", "", ["einops<0.5"]),
    ("flash-attn==2.7.4.post1", "2025-01-29", "", ["torch", "einops"]),
    ("flash-attn==2.8.3", "2025-08-15", "", ["torch", "einops"]),
    ("torch-scatter==2.1.2", "2023-10-06", "", []),
    ("xformers==0.0.34", "2026-01-23", None, ["torch==2.10.0"]),
    ("xformers==0.0.35", "2026-02-20", None, ["torch>=2.10"]),
    ("xformers==0.0.36", "2026-10-01", None, ["torch>=2.10"]),
]
_PLAIN = ["pip==24.0", "ninja==1.10", "wheel==0.37", "pillow==9.2", "six==1.16.0"]


def _list_torchs_own():
    """Yield a release of each package that some torch needs, but for those above."""
    taken = {pin.partition("=")[0] for pin, *_ in RELEASES}
    for release in packages.load_releases().values():
        for needed in map(Requirement, release.requires):
            floors = [part.version for part in needed.specifier if part.operator[-1] == "="]
            if needed.name.replace("_", "-").lower() not in taken:
                yield f"{needed.name.lower()}=={min(floors, default='1').removesuffix('.*')}"


def _build_wheel(stem, about):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        for name, text in {
            "METADATA": about,
            "WHEEL": "Wheel-Version: 1.0\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"{stem}.dist-info/{name}", text)
    return content.getvalue()


def write_index(folder, *pins):
    """Make an index of a folder, and return its URL. A pin may be followed by what it requires."""
    for pin, *requires in map(str.split, pins):
        name, version = pin.split("==")
        stem = f"{name.replace('-', '_')}-{version}"
        about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel = _build_wheel(stem, about + "".join(f"Requires-Dist: {r}\n" for r in requires))
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / (file := f"{stem}-py3-none-any.whl")).write_bytes(wheel)
        with (folder / name / "index.html").open("a") as page:
            page.write(f'<a href="{file}#sha256={hashlib.sha256(wheel).hexdigest()}">{file}</a>')
    return folder.as_uri()


def _build_source_archive(stem, name, version, requires, trace):
    """As setuptools wrote them before 2023: only requires.txt has the requirements."""
    content = io.BytesIO()
    texts = {
        "PKG-INFO": f"Metadata-Version: 1.1\nName: {name}\nVersion: {version}\n",
        f"{name}.egg-info/requires.txt": "\n".join([*requires, "", "[all]", "absent-extra>=3."]),
        "setup.py": f"open({str(trace)!r}, 'w').close()\n",
    }
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, text in texts.items():
            entry = tarfile.TarInfo(f"{stem}/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


class Server(http.server.ThreadingHTTPServer):
    """`trace` is a file that every setup.py here would make."""

    request_queue_size = 128

    def __init__(self, trace):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.trace = f"http://127.0.0.1:{self.server_port}", trace
        self.asked, self.files, self.pages = [], {}, {}
        plain = dict.fromkeys([*_PLAIN, *_list_torchs_own()])
        for release in [*RELEASES, *((pin, _OLD, None, []) for pin in plain)]:
            self._add(*release)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def _add(self, pin, day, minors, requires):
        name, version = pin.split("==")
        stem = f"{name.replace('-', '_')}-{version}"
        about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        about += "".join(f"Requires-Dist: {line}\n" for line in requires)
        tags = [
            f"cp3{minor}-cp3{minor}{'m' if int(minor) < 8 else ''}-manylinux2014_x86_64"
            for minor in (minors or "").split()
        ]
        wheel = _build_wheel(stem, about)
        files = {
            f"{stem}-{tag}.whl": wheel for tag in (["py3-none-any"] if minors is None else tags)
        }
        if name in ("numpy", "scikit-learn") or minors == "":
            files[stem + ".tar.gz"] = _build_source_archive(
                stem, name, version, requires, self.trace
            )
        for file, content in files.items():
            self.files[file] = content
            self.pages.setdefault(name, []).append(
                {
                    "filename": file,
                    "url": "/files/" + file,
                    "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
                    "upload-time": day + "T12:00:00Z",
                    "requires-python": f">=3.{minors.split()[0]}" if minors else None,
                }
            )


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        name = re.findall(r"[^/]+", self.path)[-1]
        content, kind = self.server.files.get(name), "application/octet-stream"
        if self.path.startswith("/simple/") and name in self.server.pages:
            page = {"meta": {"api-version": "1.0"}, "name": name, "files": self.server.pages[name]}
            content, kind = json.dumps(page).encode(), "application/vnd.pypi.simple.v1+json"
        self.send_response(200 if content else 404)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content or b"")))
        self.send_header("Cache-Control", "max-age=600")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content or b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
