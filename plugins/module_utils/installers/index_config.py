"""Read the mirror of PyPI and the extra indexes that the user has set up for uv or pip.

uv runs with a configuration of ours, so that it installs what the plan showed, and it never reads
pip's. Left at that, a company's mirror would be passed over.
"""

import configparser
import glob
import os
import re
import sys
from typing import Dict, Iterator, List, NamedTuple, Optional, Tuple
from urllib.parse import unquote

from ..base import files, layout, shell, system
from ..base.problem import Problem
from ..base.typed import TypedDict
from ..net import network
from .installer_options import Sources

# People make it their default for a while, but it stands for no PyPI.
_PYTORCH_INDEX = re.compile(r"/whl(/nightly|/test)?(/(cu\d+|cpu|rocm[\d.]+))?/?$")


class Index(NamedTuple):
    url: str
    source: str  # The variable or the file that names it.
    is_default: bool
    ca_file: Optional[str] = None
    is_pips: bool = False


class Mirror(NamedTuple):
    url: str
    source: str
    login: Optional[Tuple[str, str, str]]
    certificates: str


class Extra(TypedDict):
    url: str
    source: str
    is_pips: bool
    login: Optional[Tuple[str, str, str]]
    certificates: str


class IndexConfig(TypedDict):
    # The fields of `Mirror`, which lose their names on the wire.
    mirror: Optional[Tuple[str, str, Optional[Tuple[str, str, str]], str]]
    extra: List[Extra]


def observe(user: Optional[str], venv: str, prefers_pip: bool) -> IndexConfig:
    """Return the owner's `mirror`, if any, and their `extra` indexes."""
    owner = system.find_owner(user)
    system.become(owner)
    home = owner["home"]
    return {"mirror": find(home, venv, prefers_pip), "extra": _list_extra(home, venv, prefers_pip)}


def find(home: str, venv: Optional[str] = None, prefers_pip: bool = False) -> Optional[Mirror]:
    for index in _list_indexes(home, venv, prefers_pip):
        if index.is_default and not _PYTORCH_INDEX.search(index.url):
            return _split_login(index)
    return None


def add_extra_indexes(sources: Sources, home: str, venv: str) -> Sources:
    """Return the sources with the user's own extra indexes, and put their logins to use."""
    urls, relay = list(sources.get("indexes", [])), network.get_active().relay
    is_closed = bool(sources.get("without_pypi"))
    if (relay and relay["is_bundle"]) or (is_closed and not urls):
        return sources
    extras = _list_extra(home, venv, False)
    for extra in extras:
        network.extend(extra["login"], extra["certificates"])
        if extra["url"] not in (url.rstrip("/") for url in urls):
            urls.insert(len(urls) - is_closed, extra["url"])
    is_lenient = bool(extras) and not sources.get("indexes") and all(e["is_pips"] for e in extras)
    return {"is_lenient": is_lenient, **sources, "indexes": urls}


def _list_extra(home: str, venv: Optional[str], prefers_pip: bool) -> List[Extra]:
    extras: Dict[str, Extra] = {}
    for index in _list_indexes(home, venv, prefers_pip):
        url, source, login, certificates = _split_login(index)
        # pip passes over a folder that is not there.
        is_gone = url.startswith("file://") and not os.path.isdir(unquote(url[len("file://") :]))
        if not (index.is_default or is_gone or _PYTORCH_INDEX.search(url) or url in extras):
            extras[url] = {
                "url": url,
                "source": source,
                "is_pips": index.is_pips,
                "login": login,
                "certificates": certificates,
            }
    return list(extras.values())


def _split_login(index: Index) -> Mirror:
    url = shell.redact_login(index.url).rstrip("/")
    userinfo = re.match(r"\w+://([^/:]*):?([^/]*)@", index.url)
    login = (url, unquote(userinfo.group(1)), unquote(userinfo.group(2))) if userinfo else None
    certificates = network.extract_certificates(_read_text(index.ca_file or ""))
    return Mirror(url, index.source, login, "".join(certificates))


def activate_default_mirror(home: str, venv: str) -> Optional[str]:
    """Return the user's own mirror of PyPI, and put its login and certificates to use.

    This serves code that runs without the CLI, which would have done so.
    """
    mirror = find(home, venv)
    if mirror is None:
        return None
    network.extend(mirror.login, mirror.certificates)
    return mirror.url


def is_folder_of_wheels(mirror: Optional[str]) -> bool:
    """Tell a plain folder, as pip download fills one, from an index."""
    folder = unquote(re.sub("^file://(/(?=[A-Za-z]:))?", "", mirror or ""))
    return (mirror or "").startswith("file://") and bool(glob.glob(glob.escape(folder) + "/*.whl"))


def build_pip_variables(mirror: Optional[str]) -> Dict[str, str]:
    """Return the variables that put a mirror in PyPI's place."""
    if mirror and is_folder_of_wheels(mirror):
        return {"PIP_NO_INDEX": "true", "PIP_FIND_LINKS": mirror}
    return {"PIP_INDEX_URL": network.get_active().insert_login(mirror)} if mirror else {}


def _list_indexes(home: str, venv: Optional[str], prefers_pip: bool) -> List[Index]:
    """List every configured index, such that the first default one is the one that counts."""
    uv_variables = _read_variables("UV_DEFAULT_INDEX UV_INDEX_URL", "UV_INDEX UV_EXTRA_INDEX_URL")
    pip_variables = _read_variables("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL")
    pip_variables = [index._replace(is_pips=True) for index in pip_variables]
    uv_files = [index for path in _list_uv_configs(home) for index in _read_uv_toml(path)]
    pip_files = list(_read_pip_configs(_list_pip_configs(home, venv)))
    if prefers_pip:
        return [*pip_variables, *pip_files, *uv_variables, *uv_files]
    return [*uv_variables, *pip_variables, *uv_files, *pip_files]


def _read_variables(default_names: str, extra_names: str) -> List[Index]:
    return [
        _add_uv_login(*_split_name(word), source=name, is_default=name in default_names.split())
        for name in f"{default_names} {extra_names}".split()
        for word in os.environ.get(name, "").split()
    ]


def _split_name(word: str) -> Tuple[str, Optional[str]]:
    """Split uv's NAME=URL."""
    named = re.match(r"([\w.-]+)=(.*)", word)
    return (named.group(2), named.group(1)) if named else (word, None)


def _add_uv_login(url: str, name: Optional[str], source: str, is_default: bool) -> Index:
    stem = "UV_INDEX_" + re.sub(r"\W", "_", name or "").upper()
    user, password = (os.environ.get(stem + suffix, "") for suffix in ("_USERNAME", "_PASSWORD"))
    if name and (user or password) and url == shell.redact(url):
        url = network.Network(logins=((url, user, password),)).insert_login(url)
    return Index(url, source, is_default)


def _list_uv_configs(home: str) -> List[str]:
    if os.environ.get("UV_CONFIG_FILE"):
        return [os.environ["UV_CONFIG_FILE"]]
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes"):
        return []
    return [folder + "/uv/uv.toml" for folder in _list_config_folders(home)] + ["/etc/uv/uv.toml"]


def _list_pip_configs(home: str, venv: Optional[str]) -> List[str]:
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    user_config, *shared = (f"{folder}/pip/{name}" for folder in _list_config_folders(home))
    user_configs = [
        user_config,
        f"{home}/pip/pip.ini" if os.name == "nt" else f"{home}/.pip/pip.conf",
    ]
    if sys.platform == "darwin":
        user_configs.insert(0, home + "/Library/Application Support/pip/pip.conf")
    if named and os.path.exists(named):  # pip then reads none of the user's.
        user_configs = []
    venv_config = f"{venv}/{layout.get_pip_conf(venv)}" if venv else None
    return [*filter(None, [named, venv_config]), *user_configs, "/etc/pip.conf", *shared]


def _list_config_folders(home: str) -> List[str]:
    """List the user's folder, then the system's."""
    if os.name == "nt":
        return [
            layout.to_slashes(os.environ.get(name, home)) for name in ("APPDATA", "PROGRAMDATA")
        ]
    shared = os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg"
    return [os.environ.get("XDG_CONFIG_HOME") or home + "/.config", *shared.split(":")]


def _read_uv_toml(path: str) -> List[Index]:
    text = _read_text(path)
    if not text:
        return []
    from .. import tomli  # Few hosts have such a file.

    try:
        config = tomli.loads(text)
        indexes = [
            _add_uv_login(table["url"], table.get("name"), path, table.get("default", False))
            for table in config.get("index", [])
            if not table.get("explicit")
        ]
        for table in (config.get("pip", {}), config):
            urls = [table.get("index-url"), *table.get("extra-index-url", [])]
            indexes += [Index(url, path, not place) for place, url in enumerate(urls) if url]
    except (tomli.TOMLDecodeError, KeyError, TypeError, AttributeError, RecursionError) as error:
        # It may name a mirror, so PyPI must not be taken in its place.
        why = [str(error)] if isinstance(error, tomli.TOMLDecodeError) else []
        raise Problem("bad-setting", f"the indexes in {path} cannot be read", why) from None
    return indexes


def _read_pip_configs(paths: List[str]) -> Iterator[Index]:
    settings = []
    for path in paths:
        config = configparser.RawConfigParser(strict=False)
        try:
            config.read_string(_read_text(path))
        except configparser.Error:
            continue  # pip itself does not start with it.
        for section in filter(config.has_section, ("install", "global")):
            settings += [
                (key.replace("_", "-"), value, path) for key, value in config.items(section)
            ]
    ca_file = next((os.path.expanduser(value) for key, value, _ in settings if key == "cert"), None)
    for key, value, path in settings:
        if key in ("index-url", "extra-index-url"):
            yield from (
                Index(url, path, key == "index-url", ca_file, True) for url in value.split()
            )


def _read_text(path: str) -> str:
    raw = files.read_bytes(path) if os.path.isfile(path) else None
    return (raw or b"").decode("utf-8-sig", "replace")
