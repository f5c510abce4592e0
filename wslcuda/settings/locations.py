"""Read the values that say where something is: paths, URLs and hosts. A bad one is a ValueError."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wslcuda import lockfile
from wslcuda.settings.values import matching, refuse_float, sha256, switch, text, texts
from wslcuda.target import Problem, layout, repository, wheel_text


class HostPath(str):
    """A path on the host that is worked on."""


class LocalPath(str):
    """A file that wslcuda reads on this machine."""


class PathOfThisMachine(str):
    """A HostPath that was relative, so it means nothing on another."""


class UrlWithLogin(str):
    """Its text is without the login."""

    login: tuple[str, str, str]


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


def python(value: object) -> str:
    refuse_float(value)
    if "/" in layout.slashed(text(value)):
        return path(value)
    pattern = r"(?:(?:c?python|py|cp)[ @-]?3\.?|3\.)(\d\d?)(?:\.\d+)?(t?)(?:\.exe)?"
    match = matching(value, pattern, "a version such as 3.10 or python3.10, or a path")
    return "3." + "".join(match.groups()).lower()


def conda(value: object) -> str:
    if "/" in layout.slashed(text(value)):
        return path(value)
    return matching(value, r"\w[\w.+-]*", "an environment's name, or a path with a /").group()


def lock_file(value: object) -> str | None:
    if isinstance(value, bool) or re.fullmatch("(?i)true|yes|on|1|false|no|off|0", text(value)):
        return lockfile.NAME if switch(value) else None
    return text(value) if text(value) == lockfile.NAME else local_path(value)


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


def torch_mirror(value: object) -> str:
    return "pypi" if text(value).lower() == "pypi" else url(value)


def proxy(value: object) -> str:
    if text(value).lower() == "none":
        return "none"
    if not re.match("https?://", text(value)):
        raise ValueError("it must be none, or a URL such as http://proxy:3128")
    return url(value)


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


def hosts(value: object) -> tuple[str, ...]:
    names = tuple(each.strip() for given in texts(value) for each in given.split(","))
    for name in names:
        host_parts(name)
    return names


def host_parts(name: str) -> tuple[str | None, str, str | None]:
    """The user, the host and the port."""
    named, bare_ipv6 = r"(\w[\w.-]*|\[[\w:%.]+\])(?::([1-9]\d{0,4}))?", r"([\da-f]*:[\w:]*:[\w%.]+)"
    pattern = rf"(?:(\w[\w.@-]*)@)?(?:{named}|{bare_ipv6})"
    user_name, host, port, bare = matching(name, pattern, "[USER@]HOST[:PORT]").groups()
    return user_name, bare or host.strip("[]"), port
