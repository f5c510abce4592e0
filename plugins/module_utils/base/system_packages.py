"""Name apt's package for a library, a header or a program that an import or a build has missed."""

import re
from typing import Optional, Tuple

# From Debian's and Ubuntu's lists of files.
_FILES = {
    "libGL.so.1": "libgl1",
    "libEGL.so.1": "libegl1",
    "libGLU.so.1": "libglu1-mesa",
    "libOpenGL.so.0": "libopengl0",
    "libOSMesa.so": "libosmesa6",
    "libSM.so.6": "libsm6",
    "libX11.so.6": "libx11-6",
    "libXext.so.6": "libxext6",
    "libXi.so.6": "libxi6",
    "libXrender.so.1": "libxrender1",
    "libxcb.so.1": "libxcb1",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgthread-2.0.so.0": "libglib2.0-0",
    "libgomp.so.1": "libgomp1",
    "libaio.so.1": "libaio-dev",
    "libcairo.so.2": "libcairo2",
    "libnuma.so.1": "libnuma1",
    "libibverbs.so.1": "libibverbs1",
    "libmpi.so": "libopenmpi-dev",
    "libopenblas.so.0": "libopenblas0",
    "libsox.so": "libsox-dev",
    "libsndfile.so": "libsndfile1",
    "libtk8.6.so": "tk",
    "libavutil.so": "ffmpeg",
    "libusb-1.0.so.0": "libusb-1.0-0",
    "libvulkan.so.1": "libvulkan1",
    "EGL/egl.h": "libegl-dev",
    "GL/gl.h": "libgl-dev",
    "GL/glew.h": "libglew-dev",
    "GL/osmesa.h": "libosmesa6-dev",
    "Eigen/Core": "libeigen3-dev",
    "Eigen/Dense": "libeigen3-dev",
    "google/dense_hash_map": "libsparsehash-dev",
    "ffi.h": "libffi-dev",
    "libaio.h": "libaio-dev",
    "mpi.h": "libopenmpi-dev",
    "portaudio.h": "portaudio19-dev",
    "sndfile.h": "libsndfile1-dev",
}
_PROGRAMS = {
    **{name: name for name in ("cargo", "cmake", "ffmpeg", "git", "git-lfs", "patchelf", "sox")},
    **{name: name for name in ("espeak", "espeak-ng", "pkg-config", "swig", "unzip", "wget")},
    **dict.fromkeys(("cc", "c++", "gcc", "g++", "make", "x86_64-linux-gnu-gcc"), "build-essential"),
    "ffprobe": "ffmpeg",
    "java": "default-jre-headless",
    "mpicc": "libopenmpi-dev",
    "ninja": "ninja-build",
    "rustc": "cargo",
    "tesseract": "tesseract-ocr",
}
# These say it in words of their own.
_PHRASES = {
    "sndfile library not found": ("libsndfile", "libsndfile1"),
    "portaudio library not found": ("PortAudio", "libportaudio2"),
    "can't find rust compiler": ("Rust", "cargo"),
    "rust package manager, is not installed": ("Rust", "cargo"),
    "cmake must be installed": ("cmake", "cmake"),
    "cmake is not installed": ("cmake", "cmake"),
    "ninja is required": ("ninja", "ninja-build"),
    "failed to find c compiler": ("a C compiler", "build-essential"),
    "cannot load mpi library": ("MPI", "libopenmpi-dev"),
    "cannot compile mpi programs": ("MPI", "libopenmpi-dev"),
    "espeak not installed": ("espeak", "espeak-ng"),
    "no module named 'tkinter'": ("Tk", "python3-tk"),
}
_FILE = "|".join(re.escape(name.lower()) for name in _FILES)
_PROGRAM = "|".join(map(re.escape, sorted(_PROGRAMS, key=len, reverse=True)))
# For a text in lower case.
PATTERN = "|".join(
    [
        rf"({_FILE})[\d.]*'?: (?:cannot open|no such file|file not found)",
        rf"(?:no such file or directory: |unable to execute |cannot find command |couldn't find )"
        rf"'?({_PROGRAM})(?:'| or )",
        rf"(?<![\w/.-])({_PROGRAM})'?:? (?:command |was |is )?not found",
        rf"command '({_PROGRAM})' failed: no such file",
        "({})".format("|".join(_PHRASES)),
    ]
)


def find(output: str) -> Optional[Tuple[str, str]]:
    """Return what the output misses, and the package that has it."""
    match = re.search(PATTERN, output.lower())
    if match is None:
        return None
    said = next(filter(None, match.groups()))
    named = {name.lower(): (name, package) for name, package in {**_FILES, **_PROGRAMS}.items()}
    return {**named, **_PHRASES}[said]
