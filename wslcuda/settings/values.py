"""Read each kind of value as people type it. A bad one raises ValueError with the reason."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wslcuda import lockfile
from wslcuda.catalog import cuda as cuda_catalog
from wslcuda.catalog import distros, gpus
from wslcuda.target import (
    Problem,
    layout,
    numbers,
    repository,
    torch_checks,
    venv_state,
    wheel_text,
)

FORMATS = ("pip", "uv", "conda", "requirements", "pyproject", "dockerfile", "libtorch")


def text(value: object) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"expected one value, not {type(value).__name__}")
    stripped = str(value).strip()
    if not stripped or not stripped.isprintable():
        raise ValueError("it is empty, or holds a character that cannot be printed")
    return stripped


def _matching(value: object, pattern: str, expected: str) -> re.Match[str]:
    given = text(value)
    match = re.fullmatch(pattern, given, re.ASCII | re.IGNORECASE)
    if match is None:
        raise ValueError(f"{given!r} is not {expected}")
    return match


def cuda(value: object) -> str:
    pattern = r"([1-9]\d?)[.-](\d\d?)(?:\.\d+)?|cu([1-9]\d?)(\d)"
    match = _matching(value, pattern, "a CUDA version such as 11.7, 11-7 or cu117")
    return ".".join(filter(None, match.groups()))


class SeveralSeries(str):
    """Its text is the first."""

    others: tuple[str, ...]


def cuda_list(value: object) -> SeveralSeries:
    every = list(dict.fromkeys(map(cuda, _listed(value))))
    found = SeveralSeries(every[0])
    found.others = tuple(every[1:])
    return found


def _listed(value: object) -> tuple[str, ...]:
    """A list, or words between commas."""
    words = texts([each for given in texts(value) for each in given.split(",")])
    if not words:
        raise ValueError("the list is empty")
    return words


def torch(value: object) -> str:
    _refuse_float(value)
    pattern = r"none|any|\d+\.\d+(\.\d+)?(\.dev\d{8})?(\+cu[1-9]\d\d?|\+cpu)?"
    return (
        _matching(value, pattern, "a version such as 1.13.1 or 1.13.1+cu117, or none")
        .group()
        .lower()
    )


def torch_series(version: str | None) -> str | None:
    """The CUDA series that a version such as 1.13.1+cu117 names."""
    variant = (version or "").partition("+")[2]
    return cuda_catalog.series_of(variant) if variant.startswith("cu") else None


def python(value: object) -> str:
    _refuse_float(value)
    if "/" in layout.slashed(text(value)):
        return path(value)
    match = _matching(value, r"(3\.\d\d?)(?:\.\d+)?(t?)", "a version such as 3.10, or a path")
    return "".join(match.groups()).lower()


def _refuse_float(value: object) -> None:
    if isinstance(value, float):
        raise ValueError(f"write it in quotes: as a number, {value}0 and {value} are the same")


class HostPath(str):
    """A path on the host that is worked on."""


class LocalPath(str):
    """A file that wslcuda reads on this machine."""


class PathOfThisMachine(str):
    """A HostPath that was relative, so it means nothing on another."""


def path(value: object) -> HostPath:
    given = layout.slashed(text(value))
    if ":" in given[2 * (os.name == "nt") :]:
        raise ValueError(f"{given!r} has a colon, which PATH cannot hold; in WSL, C:\\ is /mnt/c/")
    if re.match(r"~[^/]", given):
        raise ValueError(f"{given!r}: only ~ and ~/ are understood, as the owner's home")
    return HostPath(given)


def local_path(value: object) -> LocalPath:
    return LocalPath(text(value))


def local_paths(value: object) -> tuple[LocalPath, ...]:
    return tuple(map(LocalPath, texts(value)))


def anchored(value: object, folder: Path | None) -> object:
    """With each relative path counted from `folder`. `~` is left for later."""
    if isinstance(value, tuple):
        return tuple(anchored(each, folder) for each in value)
    if not isinstance(value, HostPath | LocalPath):
        return value
    if value.startswith(("~", "/")) or layout.is_windows(value):
        return str(value)
    if isinstance(value, LocalPath):
        return str(folder / value) if folder else str(value)
    if folder is None:
        raise ValueError(f"{value!r} must begin with / or ~")
    return PathOfThisMachine(layout.slashed(os.path.normpath(folder.absolute() / value)))


def conda(value: object) -> str:
    if "/" in layout.slashed(text(value)):
        return path(value)
    return _matching(value, r"\w[\w.+-]*", "an environment's name, or a path with a /").group()


def installer(value: object) -> str:
    return _matching(value, "uv|pip", "uv or pip").group().lower()


def packages(value: object) -> tuple[str, ...]:
    known = venv_state.MATCHED_SET
    pattern, expected = "(?:torch)?(vision|audio)|torch", "one of " + ", ".join(known)
    words = (word for each in _listed(value) for word in each.split())
    named = {"torch" + (_matching(each, pattern, expected)[1] or "").lower() for each in words}
    return tuple(name for name in known if name == "torch" or name in named)


def cudnn(value: object) -> str | None:
    match = _matching(str(value), "([789])|(auto|true|yes|on|1)|false|no|off|0", "7, 8 or 9")
    return match.group(1) or ("auto" if match.group(2) else None)


def sha256(value: object) -> str:
    return _matching(value, "(?:sha256[:=])?([0-9a-f]{64})", "a sha256 of 64 hex digits")[1].lower()


def file_or_url(value: object) -> str:
    given = text(value)
    if not re.match("https?://", given):
        return path(
            unquote(given.removeprefix("file://")) if given.startswith("file:///") else given
        )
    address, mark, digest = wheel_text.mended(given).partition("#")
    found = url(address)
    if not mark:
        return found
    whole = type(found)(f"{found}#sha256={sha256(digest)}")
    if isinstance(whole, UrlWithLogin) and isinstance(found, UrlWithLogin):
        whole.login = found.login
    return whole


def local_installer(value: object) -> str | None:
    if isinstance(value, bool) or re.fullmatch(
        "(?i)auto|true|yes|on|1|false|no|off|0", text(value)
    ):
        return "auto" if str(value).lower() == "auto" or switch(value) else None
    return file_or_url(value)


def wheels(value: object) -> tuple[str, ...]:
    from wslcuda.catalog import wheel_names

    sources = tuple(map(file_or_url, texts(value)))
    names = [wheel_names.parse(each).project for each in sources]
    if len(set(names)) < len(names):
        raise ValueError("two of them are wheels of one package")
    return sources


def user(value: object) -> str:
    return _matching(value, r"\w[\w.@-]*\$?", "a user name").group()


def purge(value: object) -> str:
    return _matching(value, "conflicts|all|none", "one of conflicts, all and none").group().lower()


def switch(value: object) -> bool:
    if isinstance(value, bool):
        return value
    match = _matching(value, "(1|true|yes|on)|0|false|no|off", "true or false")
    return bool(match.group(1))


class UrlWithLogin(str):
    """Its text is without the login."""

    login: tuple[str, str, str]


def url(value: object) -> str:
    given = text(value)
    match = re.fullmatch(r"(https?://)([^/]*)@(.*)", given)
    try:
        plain = repository.checked_mirror(match[1] + match[3] if match else given)
        urlsplit(plain).port  # noqa: B018
    except Problem as problem:
        raise ValueError(problem.message) from None
    except ValueError:
        raise ValueError("its host or port cannot be read") from None
    if not match:
        return plain
    name, _, password = match[2].partition(":")
    found = UrlWithLogin(plain)
    found.login = (plain, unquote(name), unquote(password))
    return found


def cuda_mirror(value: object) -> str:
    found = url(value)
    if isinstance(found, UrlWithLogin) and not all(re.fullmatch(r"\S+", s) for s in found.login):
        raise ValueError("apt needs both a user and a password, and neither may hold a space")
    return found


def proxy(value: object) -> str:
    if text(value).lower() == "none":
        return "none"
    if not re.match("https?://", text(value)):
        raise ValueError("it must be none, or a URL such as http://proxy:3128")
    return url(value)


def lock_file(value: object) -> str | None:
    if isinstance(value, bool) or re.fullmatch("(?i)true|yes|on|1|false|no|off|0", text(value)):
        return lockfile.NAME if switch(value) else None
    return text(value) if text(value) == lockfile.NAME else local_path(value)


def torch_mirror(value: object) -> str:
    return "pypi" if text(value).lower() == "pypi" else url(value)


def fingerprint(value: object) -> str:
    if isinstance(value, int | float):
        raise ValueError("write it in quotes: it has been read as a number")
    try:
        return repository.checked_fingerprint(text(value))
    except Problem as problem:
        raise ValueError(problem.message) from None


def gpu_names(value: object) -> tuple[str, ...]:
    names = texts(value if isinstance(value, list | tuple) else text(value).split(","))
    for name in names:
        chips = gpus.capabilities(name)
        if not chips:
            near = gpus.similar_names(name)
            guess = f"did you mean {' or '.join(near)}? Else " if near else ""
            raise ValueError(
                f"{name!r} is not a known GPU; {guess}give its capability, such as sm_86"
            )
        # Kernels for the oldest chip also serve the others of its major.
        if len({numbers(each)[0] for each in chips}) > 1:
            choices = " or ".join(map(torch_checks.sm, chips))
            raise ValueError(f"{name!r} was sold with several chips; give {choices}")
    return names


def driver(value: object) -> str:
    _refuse_float(value)
    return _matching(value, r"\d{3}(\.\d+){0,2}", "a driver version such as 551.61").group()


def os_name(value: object) -> str:
    expected = "one of wsl2, linux, windows and macos"
    name = _matching(value, "wsl2?|linux|windows|macos", expected).group().lower()
    return "wsl2" if name == "wsl" else name


def distro(value: object) -> str:
    match = _matching(value, r"([a-z]+)[: -]?(\d+(?:\.\d+)?)", "a distro such as ubuntu:24.04")
    name = ":".join(match.groups()).lower()
    if name not in distros.known() and not name.startswith("macos:"):
        known = ", ".join(distros.known())
        raise ValueError(f"{name} is none of {known}; for any other, give --os linux alone")
    return name


def arch(value: object) -> str:
    match = _matching(value, "(x86[_-]64|amd64|x64)|aarch64|arm64|sbsa", "x86_64 or aarch64")
    return "x86_64" if match.group(1) else "aarch64"


def format_name(value: object) -> str:
    return _matching(value, "|".join(FORMATS), "one of " + ", ".join(FORMATS)).group().lower()


def driver_branch(value: object) -> str | None:
    if isinstance(value, bool):
        return "auto" if value else None
    match = _matching(value, r"(\d{3})|(auto|true|yes|1)|false|no|0", "a branch such as 580")
    return match.group(1) or ("auto" if match.group(2) else None)


def texts(value: object) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, list | tuple) else [value]))


def hosts(value: object) -> tuple[str, ...]:
    names = tuple(each.strip() for given in texts(value) for each in given.split(","))
    for name in names:
        host_parts(name)
    return names


def host_parts(name: str) -> tuple[str | None, str, str | None]:
    """The user, the host and the port."""
    named, bare_ipv6 = r"(\w[\w.-]*|\[[\w:%.]+\])(?::([1-9]\d{0,4}))?", r"([\da-f]*:[\w:]*:[\w%.]+)"
    pattern = rf"(?:(\w[\w.@-]*)@)?(?:{named}|{bare_ipv6})"
    user_name, host, port, bare = _matching(name, pattern, "[USER@]HOST[:PORT]").groups()
    return user_name, bare or host.strip("[]"), port


def count(value: object) -> int:
    return int(_matching(value, r"[1-9]\d{0,5}", "a whole number from 1").group())


def count_from_zero(value: object) -> int:
    return int(_matching(value, r"\d{1,6}", "a whole number").group())
