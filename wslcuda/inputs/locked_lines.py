"""Turn a lock file's packages into lines, and hold each URL to its commit or its hash."""

import re

import msgspec

from wslcuda.inputs.declared import Line, ProjectLock
from wslcuda.target.base import files

# Each build of torch pins its own of these.
TORCHS_LIBRARIES = re.compile(
    r"nvidia-(cublas|cuda-(cupti|nvrtc|runtime)|cudnn|cufft|cufile|curand|cusolver|cusparse(lt)?"
    r"|nccl|nvjitlink|nvshmem|nvtx)(-cu\d+)?|cuda-(toolkit|bindings)"
)
# The user of git@host is none of a revision.
_GIT = re.compile(r"(git\+\w+://(?:[^/@]*@)?[^@#]*)(?:@([^#]*))?(#.*)?")


def find_url(line: Line) -> str | None:
    """Return the repository or the download that a line names, as its file has it."""
    match = re.search(r"(?:^|@ *)((?!file:)[a-z+]+://[^\s;]+)", line.unheld or line.text)
    return match[1] if match else None


def hash_url(url: str) -> str:
    return files.hash_bytes(url.encode())[:16]


def split_git(url: str) -> tuple[str, str | None, str | None] | None:
    """Return a git URL's repository, revision and subdirectory."""
    if not (match := _GIT.fullmatch(url)):
        return None
    folder = re.search(r"[#&]subdirectory=([^&]*)", match[3] or "")
    return match[1].removeprefix("git+"), match[2], folder[1] if folder else None


def hold_urls(lines: list[Line], lock: ProjectLock) -> list[Line]:
    """Return the lines, with the locked commit or hash in each URL that is still the locked one."""
    exact = {_identify(each.url): each.exact_url for each in lock.packages if each.url}

    def hold(line: Line) -> Line:
        if not (url := find_url(line)):
            return line
        own = lock.urls.get(hash_url(url))
        held = pin_url(url, own) if own else exact.get(_identify(url))
        if not held or held == url:
            return line
        return msgspec.structs.replace(line, text=line.text.replace(url, held), unheld=line.text)

    return list(map(hold, lines))


def list_own_lines(lock: ProjectLock) -> list[str]:
    """List a lock's packages as requirements, for a project that has no other file."""
    lines = []
    for each in lock.packages:
        if each.exact_url:
            line = f"{each.name} @ {each.url}" if "://" in each.exact_url else each.exact_url
        elif each.version and not comes_with_torch(each.name):
            line = each.name  # Its version comes with the lock, and can give way.
        else:
            continue
        lines.append(f"{line} ; {each.marker}" if each.marker else line)
    return list(dict.fromkeys(lines))


def comes_with_torch(name: str) -> bool:
    return bool(TORCHS_LIBRARIES.fullmatch(name)) or name in ("triton", "pytorch-triton")


def pin_url(url: str, exact: str) -> str:
    if match := _GIT.fullmatch(url):
        return f"{match[1]}@{exact}{match[3] or ''}"
    return url if "sha256=" in url else f"{url}{'&' if '#' in url else '#'}sha256={exact}"


def _identify(url: str) -> object:
    """Return what two spellings of one URL have in common."""
    if git := split_git(url):
        return git[0].rstrip("/").removesuffix(".git").lower(), *git[1:]
    return url.partition("#")[0]
