"""Take from a log who failed, which library it wanted, and which Python ran."""

import re
import shlex
from typing import NamedTuple

# How each shows in a path, a library's name or its own messages.
_MARKS = {
    "onnxruntime-gpu": r"onnxruntime|cudaexecutionprovider|provider_bridge_ort",
    "ctranslate2": r"ctranslate2|faster[_-]whisper|whisperx",
    "jax": r"\bjax(?:lib|_plugins|_cuda\d+\w{0,8})?\b",
    "tensorflow": r"tensorflow|dso_loader\.cc|gpu_device\.cc",
    "cupy": r"\bcupy(?:_backends)?\b",
    "bitsandbytes": r"bitsandbytes",
    "llama-cpp-python": r"llama[_.-]cpp|libllama|libggml|\bllama\.dll",
    "paddlepaddle-gpu": r"[/\\]paddle[/\\]",
    "torchvision": r"[/\\]torchvision[/\\]",
    "torchaudio": r"[/\\]torchaudio[/\\]",
    "triton": r"[/\\]triton[/\\]",
    # torch's other files are only on the way from a caller to its callee.
    "torch": r"[/\\]torch[/\\]{1,2}(?:__init__\.py|lib[/\\]|cuda[/\\]|backends[/\\]"
    r"|nn[/\\]{1,2}(?:functional|modules[/\\]{1,2}(?:conv|rnn|linear)))|\bimport torch\b",
}
NEIGHBOURS = tuple(_MARKS)[: tuple(_MARKS).index("torchvision")]
_MARK = re.compile("|".join(f"({mark})" for mark in _MARKS.values()))
_PACKAGE = re.compile(r"-packages[/\\]{1,2}([a-z][a-z0-9_]{1,40})[/\\.]")
_ON_THE_WAY = re.compile(r"torch|pip|setuptools|ipy\w*|_\w*")
_NAMES = (
    r"cudart|cublas(?:lt)?|cufft|curand|cusolver|cusparse|cupti|nvrtc|nvjitlink|cudnn[a-z_]{0,32}"
)
_LIBRARY = rf"\blib(?:{_NAMES})\.so\.\d[\d.]{{0,12}}|\b(?:{_NAMES})64_\d[\d_]{{0,6}}\.dll"
_FAILURE = (
    r"(?:can ?not|could ?n[o']t|unable to|failed to|fail to|error) "
    r"(?:open|load|locate|find|dlopen|loading|while loading|be loaded)"
    r"|not found|no such file|is missing|nicht gefunden"
)
MISSING_LIBRARY = (
    rf"(?:{_LIBRARY})['\"]?[:,;.]? (?:is |was |=> |which )?(?:{_FAILURE})"
    rf"|(?:{_FAILURE})(?:(?!success).){{0,40}}?(?:{_LIBRARY})"
)
_POSIX_SITE = re.compile(
    r"""(?:File "(/[^"]{0,300}?)|(?<![\w.~-])(~?/[^\s"']{0,300}?))"""
    r"/lib(?:64)?/(python3\.\d{1,2}t?)/(?:site|dist)-packages/"
)
_WINDOWS_SITE = re.compile(r"(?i)\b([a-z]:\\[\w .\\()+-]{0,300}?)\\+lib\\+site-packages\\")
_TEMPORARY = re.compile(r"pip-build-env|builds-v\d|build-env-")


class Library(NamedTuple):
    file: str
    is_cudnn: bool
    major: int | None
    """cuDNN's own, or else that of the CUDA that has this library, where the name tells."""


class Interpreter(NamedTuple):
    path: str
    venv: str | None
    """Its folder, if that may be a venv."""

    def format_command(self) -> str:
        if "\\" in self.path:  # PowerShell runs a quoted path only after this operator.
            return f"& '{self.path}'" if re.search(r"[ ()]", self.path) else self.path
        return quote_path(self.path)


def quote_path(path: str) -> str:
    return "~/" + shlex.quote(path[2:]) if path.startswith("~/") else shlex.quote(path)


def find_package(text: str, place: int | None) -> str | None:
    """Return the package that is named last up to the failure at `place`, or else right after."""
    end = len(text) if place is None else place
    start = max(end - 3000, 0)
    named = [(match.start(), _name_mark(match)) for match in _MARK.finditer(text, start, end)]
    for match in _PACKAGE.finditer(text, start, end):
        if not _ON_THE_WAY.fullmatch(match[1]):
            named.append((match.start(), match[1].replace("_", "-")))
    after = _MARK.search(text, end, end + 400)
    known = [name for _, name in sorted(named) if name in _MARKS]
    innermost = max(named)[1] if named else None
    # An unknown package within a known one is most often its helper.
    if known and (innermost in _MARKS or known[-1] in NEIGHBOURS):
        return known[-1]
    return innermost or (_name_mark(after) if after else None)


def _name_mark(match: re.Match[str]) -> str:
    return list(_MARKS)[(match.lastindex or 1) - 1]


def parse_library(passage: str) -> Library | None:
    """Return the last of CUDA's libraries in a passage: the one that another has asked for."""
    files = re.findall("(?i)" + _LIBRARY, passage)
    if not files:
        return None
    file = files[-1].rstrip(".")
    name, number = re.findall(r"(?:lib)?([a-z_]+?)(?:\.so\.|64_)(\d+)", file.lower())[0]
    if name.startswith("cudnn"):
        return Library(file, True, int(number[0]))
    tells_cuda = name in ("cudart", "cublas", "cublaslt", "nvrtc", "nvjitlink", "cupti")
    return Library(file, False, int(number[:2]) if tells_cuda else None)


def find_interpreter(shown: str) -> Interpreter | None:
    """Return the Python whose site-packages the log names last."""
    found = None
    for place in [match.end() for match in re.finditer(r"-packages[/\\]", shown)][-20:]:
        found = _parse_site(shown[max(place - 400, 0) : place]) or found
    return found


def _parse_site(passage: str) -> Interpreter | None:
    """Read the path that `passage` ends in."""
    posix = [match for match in _POSIX_SITE.finditer(passage) if match.end() == len(passage)]
    if posix and not _TEMPORARY.search(posix[0].group()):
        root, python = posix[0][1] or posix[0][2], posix[0][3]
        if root in ("/usr", "/usr/local") or root.endswith("/.local"):
            return Interpreter(python, None)
        is_shared = re.search(r"conda|mamba|forge|\.pyenv|/uv/python", root)
        return Interpreter(root + "/bin/python", None if is_shared else root)
    windows = [match for match in _WINDOWS_SITE.finditer(passage) if match.end() == len(passage)]
    if not windows or _TEMPORARY.search(windows[0].group()):
        return None
    root = re.sub(r"\\+", r"\\", windows[0][1])
    is_whole = re.search(r"(?i)\\(\w*python[\w.-]*|py3\d*|\w*(conda|forge)3?|envs\\[^\\]+)$", root)
    return Interpreter(root + ("\\python.exe" if is_whole else "\\Scripts\\python.exe"), None)
