"""Read the values that say where something is: paths, URLs and hosts. A bad one is a ValueError."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wslcuda import lockfile
from wslcuda.settings.values import (
    parse_sha256,
    parse_switch,
    parse_text,
    parse_texts,
    refuse_float,
    require_match,
)
from wslcuda.target import Problem
from wslcuda.target.base import layout
from wslcuda.target.installers.wheel_names import normalize_hyphens


class HostPath(str):
    """A path on the host that is worked on."""


class LocalPath(str):
    """A file that wslcuda reads on this machine."""


class PathOfThisMachine(str):
    """A HostPath that was relative, so it means nothing on another."""


class UrlWithLogin(str):
    """A URL whose text is without its login."""

    login: tuple[str, str, str]


def parse_path(value: object) -> HostPath:
    given = layout.to_slashes(parse_text(value))
    after_drive = given[2:] if os.name == "nt" else given
    if ":" in after_drive:
        raise ValueError(f"{given!r} has a colon, which PATH cannot hold; in WSL, C:\\ is /mnt/c/")
    if re.match(r"~[^/]", given):
        raise ValueError(f"{given!r}: only ~ and ~/ are understood, as the owner's home")
    return HostPath(given)


def parse_local_path(value: object) -> LocalPath:
    return LocalPath(parse_text(value))


def parse_local_paths(value: object) -> tuple[LocalPath, ...]:
    return tuple(map(LocalPath, parse_texts(value)))


def anchor_paths(value: object, folder: Path | None) -> object:
    """Count each relative path in `value` from `folder`. `~` is left for later."""
    if isinstance(value, tuple):
        return tuple(anchor_paths(item, folder) for item in value)
    if not isinstance(value, HostPath | LocalPath):
        return value
    if value.startswith(("~", "/")) or layout.is_windows(value):
        return str(value)
    if isinstance(value, LocalPath):
        return str(folder / value) if folder else str(value)
    if folder is None:
        raise ValueError(f"{value!r} must begin with / or ~")
    return PathOfThisMachine(layout.to_slashes(os.path.normpath(folder.absolute() / value)))


def parse_python(value: object) -> str:
    refuse_float(value)
    if "/" in layout.to_slashes(parse_text(value)):
        return parse_path(value)
    pattern = r"(?:(?:c?python|py|cp)[ @-]?3\.?|3\.)(\d\d?)(?:\.\d+)?(t?)(?:\.exe)?"
    match = require_match(value, pattern, "a version such as 3.10 or python3.10, or a path")
    return "3." + "".join(match.groups()).lower()


def parse_conda(value: object) -> str:
    if "/" in layout.to_slashes(parse_text(value)):
        return parse_path(value)
    return require_match(value, r"\w[\w.+-]*", "an environment's name, or a path with a /").group()


def parse_lock_file(value: object) -> str | None:
    if isinstance(value, bool) or re.fullmatch(
        "(?i)true|yes|on|1|false|no|off|0", parse_text(value)
    ):
        return lockfile.NAME if parse_switch(value) else None
    return parse_text(value) if parse_text(value) == lockfile.NAME else parse_local_path(value)


def parse_url(value: object) -> str:
    from wslcuda.target.nvidia import repository  # Slow to import, and --help needs none of it.

    given = parse_text(value)
    match = re.fullmatch(r"(https?://)([^/]*)@(.*)", given)
    try:
        plain = repository.require_mirror(match[1] + match[3] if match else given)
        urlsplit(plain).port  # noqa: B018
    except Problem as problem:
        raise ValueError(problem.message) from None
    except ValueError:
        raise ValueError("its host or port cannot be read") from None
    if not match:
        return plain
    name, _, password = match[2].partition(":")
    url = UrlWithLogin(plain)
    url.login = (plain, unquote(name), unquote(password))
    return url


def parse_addon_mirrors(value: object) -> tuple[str, ...]:
    """Return each as HOST=URL, HOST=none or none. A variable holds several, between spaces."""
    return tuple(
        _parse_addon_mirror(word) for given in parse_texts(value) for word in given.split()
    )


def _parse_addon_mirror(given: str) -> str:
    from wslcuda.target.addons.hosts import HOSTS

    if given.lower() == "none":
        return "none"
    host, _, place = given.partition("=")
    if host.lower() not in HOSTS or not place:
        raise ValueError(f"expected none or HOST=URL, where HOST is one of {', '.join(HOSTS)}")
    url = "none" if place.lower() == "none" else parse_url(place)
    whole = type(url)(f"{host.lower()}={url}")
    if isinstance(whole, UrlWithLogin) and isinstance(url, UrlWithLogin):
        whole.login = url.login
    return whole


def parse_mirror(value: object) -> str:
    return "none" if parse_text(value).lower() == "none" else parse_url(value)


def parse_cuda_mirror(value: object) -> str:
    return "none" if parse_mirror(value) == "none" else parse_apt_url(value)


def parse_apt_url(value: object) -> str:
    url = parse_url(value)
    if isinstance(url, UrlWithLogin) and not all(re.fullmatch(r"\S+", part) for part in url.login):
        raise ValueError("apt needs both a user and a password, and neither may hold a space")
    return url


def parse_torch_mirror(value: object) -> str:
    return "pypi" if parse_text(value).lower() == "pypi" else parse_mirror(value)


def parse_proxy(value: object) -> str:
    if parse_text(value).lower() == "none":
        return "none"
    if not re.match("https?://", parse_text(value)):
        raise ValueError("it must be none, or a URL such as http://proxy:3128")
    return parse_url(value)


def parse_file_or_url(value: object) -> str:
    given = parse_text(value)
    if not re.match("https?://", given):
        return parse_path(
            unquote(given.removeprefix("file://")) if given.startswith("file:///") else given
        )
    address, mark, digest = normalize_hyphens(given).partition("#")
    url = parse_url(address)
    if not mark:
        return url
    whole = type(url)(f"{url}#sha256={parse_sha256(digest)}")
    if isinstance(whole, UrlWithLogin) and isinstance(url, UrlWithLogin):
        whole.login = url.login
    return whole


def parse_local_installer(value: object) -> str | None:
    if isinstance(value, bool) or re.fullmatch(
        "(?i)auto|true|yes|on|1|false|no|off|0", parse_text(value)
    ):
        return "auto" if str(value).lower() == "auto" or parse_switch(value) else None
    return parse_file_or_url(value)


def parse_wheels(value: object) -> tuple[str, ...]:
    from wslcuda.catalog import wheel_names

    sources = tuple(map(parse_file_or_url, parse_texts(value)))
    names = [wheel_names.parse(source).project for source in sources]
    if len(set(names)) < len(names):
        raise ValueError("two of them are wheels of one package")
    return sources


def parse_hosts(value: object) -> tuple[str, ...]:
    names = tuple(name.strip() for given in parse_texts(value) for name in given.split(","))
    for name in names:
        split_host(name)
    return names


def split_host(name: str) -> tuple[str | None, str, str | None]:
    """Split [USER@]HOST[:PORT] into its three parts."""
    named, bare_ipv6 = r"(\w[\w.-]*|\[[\w:%.]+\])(?::([1-9]\d{0,4}))?", r"([\da-f]*:[\w:]*:[\w%.]+)"
    pattern = rf"(?:(\w[\w.@-]*)@)?(?:{named}|{bare_ipv6})"
    user_name, host, port, bare = require_match(name, pattern, "[USER@]HOST[:PORT]").groups()
    return user_name, bare or host.strip("[]"), port
