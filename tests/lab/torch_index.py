"""A stand-in for PyTorch's index: real names, versions and pins, on tiny wheels."""

import base64
import hashlib
import io
import random
import tarfile
import zipfile
from urllib.parse import quote

from tests.lab import cache, libraries

_OLD = "sm_37 sm_50 sm_60 sm_70 sm_75 sm_80 sm_86"
_NEW = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"
# Index folder, then torch, torchvision and torchaudio, then the minors of Python 3.
SETS = [
    ("whl/cu102", "1.12.1", "0.13.1", "0.12.1", (9, 10)),
    ("whl/cu116", "1.13.1", "0.14.1", "0.13.1", (9, 10)),
    ("whl/cu117", "1.13.1", "0.14.1", "0.13.1", (9, 10)),
    ("whl/cu117", "2.0.1", "0.15.2", "2.0.2", (9, 10, 11)),
    ("whl/cu124", "2.6.0", "0.21.0", "2.6.0", (9, 10, 11)),
    ("whl/cu126", "2.14.0", "0.29.0", "2.11.0", (11,)),
    ("whl/cu132", "2.15.0", "0.29.2", "2.11.1", (11, 12, 13)),
    ("whl/nightly/cu116", "1.13.0.dev20220523", "0.13.0.dev20220523", None, (9, 10)),
    ("whl/nightly/cu116", "1.13.0.dev20220524", "0.13.0.dev20220524", None, (9, 10)),
    # The newest torch has no torchvision yet, as happens most days.
    ("whl/nightly/cu116", "1.13.0.dev20220525", None, None, (9, 10)),
    # Debian 12's Python has no wheel here, as Ubuntu 24.04's has none on the real index.
    ("whl-to-3.10/cu117", "2.0.1", "0.15.2", "2.0.2", (9, 10)),
]
# The index's only or newest versions of these, as its cu117 pages list them.
STALE = {"certifi": "2022.12.7", "requests": "2.28.1", "urllib3": "1.26.13"}


def folder():
    def build_all(root):
        cudnn = {
            f"torch/lib/{it.name}": it.read_bytes() for it in libraries.folder().glob("*cudnn*")
        }
        build(root, mirrored=STALE.items(), cudnn=cudnn)
        build(root / "windows", [("whl/cu118", "2.0.1", "0.15.2", "2.0.2", (11,))], tag="win_amd64")
        for version in ("1.13.1", "2.0.1"):
            name = f"libtorch-cxx11-abi-shared-with-deps-{version}+cu117.zip"
            write_libtorch(root / "libtorch/cu117" / name, version + "+cu117")
        write_libtorch(
            root / "libtorch/nightly/cu132/libtorch-shared-with-deps-latest.zip",
            "2.17.0.dev20261224+cu132",
        )

    return cache.cached("torch", build_all, __file__, libraries.__file__, cache.LAB / "stand_ins")


def build(root, sets=SETS, mirrored=(), tag="linux_x86_64", cudnn=None):
    """`mirrored` are names and versions of further packages, which get empty wheels.

    With `cudnn`, its files, torch 2.0.1+cu117 bundles it and has its real wheel's dependencies.
    """
    for index, *versions, minors in sets:
        variant = index.rpartition("/")[2]
        for project, version in zip(("torch", "torchvision", "torchaudio"), versions, strict=True):
            for minor in minors if version else ():
                _write_torch_wheel(
                    root / index,
                    project,
                    f"{version}+{variant}",
                    f"{versions[0]}+{variant}",
                    f"cp3{minor}-cp3{minor}-{tag}",
                    cudnn if (variant, versions[0]) == ("cu117", "2.0.1") else None,
                )
    for index in {root / each[0] for each in sets}:
        # The real index mirrors some of PyPI, in few versions; old torch cannot use this one.
        for name, version in (("setuptools", "70.2.0"), *mirrored):
            _write_wheel(index, name, version, "py3-none-any", {}, [])
        if cudnn:
            _write_wheel(index, "triton", "2.0.0", "py3-none-any", {}, ["lit"])
            _write_source_archive(index, "lit", "15.0.7")
        for project in {each.name.partition("-")[0] for each in index.glob("*-*.*")}:
            links = "".join(_link(each) for each in sorted(index.glob(f"{project}-*.*")))
            page = index / project.replace("_", "-") / "index.html"
            page.parent.mkdir()
            page.write_text(f"<html><body>\n{links}</body></html>\n")


def write_libtorch(path, version, *more):
    """`more` are further entries, each a name or a ZipInfo, and its content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    entries = [
        ("libtorch/build-version", version + "\n"),
        ("libtorch/share/cmake/Torch/TorchConfig.cmake", "# A stand-in.\n"),
        ("libtorch/lib/libtorch.so", "A stand-in.\n"),
    ]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in [*entries, *more]:
            archive.writestr(name, content)


def _link(wheel):
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    return f'<a href="../{quote(wheel.name)}#sha256={digest}">{wheel.name}</a><br/>\n'


def _write_torch_wheel(index, project, version, torch_version, tag, cudnn):
    variant = version.partition("+")[2]
    cuda = f"{variant[2:-1]}.{variant[-1]}"
    kernels = _NEW if cuda > "13" else _OLD
    source = cache.LAB / "stand_ins"
    files = {
        str(path.relative_to(source)): path.read_bytes()
        for path in (source / project).rglob("*.py")
    }
    files[f"{project}/version.py"] = (
        f"__version__ = {version!r}\ncuda = {cuda!r}\nkernels = {kernels!r}\n"
    )
    # Large enough for a download to have a progress bar.
    files[f"{project}/ballast"] = random.Random(0).randbytes(3_000_000 * (project == "torch"))
    requires = ["typing-extensions"] if project == "torch" else [f"torch=={torch_version}", "numpy"]
    if cudnn and project == "torch":
        files, requires = files | cudnn, [*requires, 'triton==2.0.0; platform_system == "Linux"']
    if cudnn and project == "torchvision":
        requires.append("requests")
    _write_wheel(index, project, version, tag, files, requires)


def _write_source_archive(index, project, version):
    setup = f"import setuptools; setuptools.setup(name={project!r}, version={version!r})".encode()
    entry = tarfile.TarInfo(f"{project}-{version}/setup.py")
    entry.size = len(setup)
    with tarfile.open(index / f"{project}-{version}.tar.gz", "w:gz") as archive:
        archive.addfile(entry, io.BytesIO(setup))


def _write_wheel(index, project, version, tag, files, requires):
    info = f"{project}-{version}.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
    }
    index.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(index / f"{project}-{version}-{tag}.whl", "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
        rows = [_record_row(name, wheel.read(name)) for name in files]
        wheel.writestr(f"{info}/RECORD", "".join([*rows, f"{info}/RECORD,,\n"]))


def _record_row(name, content):
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(content)}\n"
