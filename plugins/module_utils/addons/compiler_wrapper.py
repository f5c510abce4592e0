"""Stand in for nvcc, gcc and g++ during one build, and mend what an old source passes them.

This file is copied beside the build and run as a script, so it imports nothing of ours. Each rule
says what it has changed, on standard error, and the user's files are never edited.
"""

import contextlib
import difflib
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from typing import Dict, Iterator, List, NamedTuple, Optional, Tuple

# From each torch on, the standard that its headers demand with an #error.
_STANDARDS = (((2, 14), 20), ((2, 1), 17), ((1, 5), 14))
# gcc 13's and CUDA 12.8's own headers no longer bring these along. simple-knn then lacks FLT_MAX,
# and the Gaussian rasterizer uint32_t.
_HEADERS = ("cfloat", "cstdint")
# From each torch on, a call that it has dropped, and what means the same.
_CALLS = (
    ((2, 6), r"(AT_DISPATCH_\w+\((?:[^;\"{}]*?[\w)\]])\s*\.\s*)type\(\)", r"\1scalar_type()"),
)
_TARGET = re.compile(r"--?(?:gencode|generate-code|arch|gpu-architecture|code|gpu-code)(=.*)?")
_SOURCE = re.compile(r"[^-].*\.(cu|cpp|cc|cxx)")


class Setting(NamedTuple):
    torch: List[int]
    gpus: List[str]  # Such as 86.
    real: Dict[str, str]  # What each of the stand-ins' paths stands for.
    work: str  # The build's scratch folder.
    objects: Optional[str]  # Where compiled files are kept for the next build, if they are.
    identity: str  # All else that they depend on.


def mend(words: List[str], is_nvcc: bool, setting: Setting) -> Tuple[List[str], List[str]]:
    """Return the arguments of a compile, and what was changed."""
    needed = find_standard(setting.torch)

    def raise_standard(match: "re.Match[str]") -> str:
        year = {"0x": 11, "1y": 14, "1z": 17, "98": 0}.get(match.group(2))
        is_old = (int(match.group(2)) if year is None else year) < needed
        return f"{match.group(1)}{needed}" if is_old else match.group()

    pattern = r"((?:std=|^)(?:c|gnu)\+\+)(\d\d|0x|1y|1z)\b"
    raised = [re.sub(pattern, raise_standard, word) for word in words]
    changes = [f"{old} -> {new}" for old, new in zip(words, raised) if old != new]
    if is_nvcc:
        raised, change = _replace_targets(raised, setting.gpus)
        changes += change
    return [*raised, *list_added_words(setting.torch)], changes


def find_standard(torch: List[int]) -> int:
    return next((year for first, year in _STANDARDS if tuple(torch) >= first), 11)


def list_added_words(torch: List[int]) -> List[str]:
    renamed = ["-DAT_CHECK=TORCH_CHECK"] if tuple(torch) >= (1, 5) else []
    return [*renamed, *(word for name in _HEADERS for word in ("-include", name))]


def _replace_targets(words: List[str], gpus: List[str]) -> Tuple[List[str], List[str]]:
    """Compile for these GPUs alone. A target such as sm_90a has its own instructions, and stays."""
    rest, named, waiting = [], [], iter(words)
    for word in waiting:
        match = _TARGET.fullmatch(word)
        if match:
            named += re.findall(r"(?:sm|compute)_(\d+[a-z]?)", match.group(1) or next(waiting, ""))
        else:
            rest.append(word)
    named = list(dict.fromkeys(named))
    own = [
        next((each for each in named if each[:-1] == gpu and each[-1].isalpha()), gpu)
        for gpu in gpus
    ]
    is_special = named and not any(map(str.isdigit, named))
    if not gpus or is_special or set(named) == set(own):
        return words, []
    flags = [f"-gencode=arch=compute_{each},code=sm_{each}" for each in own]
    return [*rest, *flags], [f"GPUs {' '.join(named) or 'by default'} -> {' '.join(own)}"]


@contextlib.contextmanager
def _mending_source(path: str, setting: Setting) -> Iterator[List[str]]:
    """Yield the words that stand for a source: itself, or a mended copy."""
    with open(path, encoding="utf-8", errors="surrogateescape") as file:
        text = mended = file.read()
    for first, pattern, replacement in _CALLS:
        mended = re.sub(pattern, replacement, mended) if tuple(setting.torch) >= first else mended
    if mended == text:
        yield [path]
        return
    before, after = text.splitlines(), mended.splitlines()
    _say("\n".join(difflib.unified_diff(before, after, path, "its copy", n=0, lineterm="")))
    with tempfile.TemporaryDirectory(dir=setting.work) as folder:
        copy = os.path.join(folder, os.path.basename(path))
        with open(copy, "w", encoding="utf-8", errors="surrogateescape") as file:
            file.write(f"#line 1 {json.dumps(path, ensure_ascii=False)}\n{mended}")
        yield [copy, "-I" + os.path.dirname(os.path.abspath(path))]


class _KeptObject:
    """One compile's result. It serves again while every file that the compiler read is the same."""

    def __init__(self, words: List[str], source: str, setting: Setting) -> None:
        self._output = _find_value(words, "-o")
        self._rules = _find_value(words, "-MF") or _find_value(words, "--dependency-output")
        steady = [word for word in words if word not in (self._output, self._rules)]
        key = json.dumps([setting.identity, steady]).replace(setting.work, "")
        self._path = f"{setting.objects}/{hashlib.sha256(key.encode()).hexdigest()[:32]}"
        self._is_possible = bool(setting.objects and self._output and self._rules)
        self._source, self._work, self._started = source, setting.work, time.time()

    def restore(self) -> bool:
        with contextlib.suppress(OSError, ValueError), open(self._path, "rb") as kept:
            digests = json.loads(kept.readline())
            if self._is_possible and all(_hash(path) == digests[path] for path in digests):
                with open(self._output, "wb") as output:
                    shutil.copyfileobj(kept, output)
                names = (re.sub(r"([ #])", r"\\\1", path) for path in [self._output, *digests])
                with open(self._rules, "w", errors="surrogateescape") as rules:
                    rules.write(next(names) + ": " + " ".join(names) + "\n")
                return True
        return False

    def store(self) -> None:
        if not self._is_possible:
            return
        with contextlib.suppress(OSError), open(self._rules, errors="surrogateescape") as rules:
            words = re.findall(r"(?:\\[ #]|[^\s\\])+", rules.read().partition(": ")[2])
            read = (os.path.abspath(re.sub(r"\\([ #])", r"\1", word)) for word in words)
            # The mended copy is gone. Any other file of the scratch folder differs next time.
            paths = {
                path for path in read if os.path.exists(path) or not path.startswith(self._work)
            }
            digests = {path: _hash(path) for path in {*paths, os.path.abspath(self._source)}}
            if all(os.stat(path).st_ctime < self._started - 0.02 for path in digests):
                os.makedirs(os.path.dirname(self._path), exist_ok=True)
                partial = f"{self._path}.{os.getpid()}"
                with open(partial, "wb") as kept, open(self._output, "rb") as output:
                    kept.write(json.dumps(digests).encode() + b"\n")
                    shutil.copyfileobj(output, kept)
                os.replace(partial, self._path)


def _find_value(words: List[str], option: str) -> str:
    return words[words.index(option) + 1] if option in words[:-1] else ""


def _hash(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


def _say(text: str) -> None:
    sys.stderr.buffer.write(
        os.fsencode("".join(f"wslcuda: {line}\n" for line in text.splitlines()))
    )
    sys.stderr.flush()


def main(setting: Setting, words: List[str]) -> int:
    # Nothing that is built may name a stand-in, and nvcc calls the real gcc.
    for ours, real in setting.real.items():
        words = [word.replace(ours, real) for word in words]
    sources = [word for word in words if _SOURCE.fullmatch(word) and os.path.isfile(word)]
    if "-c" not in words or len(sources) != 1:
        return subprocess.call(words, close_fds=False)
    [source] = sources
    words, changes = mend(words, os.path.basename(words[0]) == "nvcc", setting)
    kept = _KeptObject(words, source, setting)
    if kept.restore():
        _say(f"{source} has not changed")
        return 0
    _say("".join(f"{os.path.basename(source)}: {change}\n" for change in changes))
    with _mending_source(source, setting) as own:
        place = words.index(source)
        status = subprocess.call([words[0], *own[1:], *words[1:place], own[0], *words[place + 1 :]])
    if status == 0:
        kept.store()
    return status


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as given:
        ended = main(Setting(**json.load(given)), sys.argv[2:])
    sys.exit(ended if ended >= 0 else 128 - ended)
