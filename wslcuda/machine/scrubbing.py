"""Take the user names, host names and secrets out of what a snapshot holds."""

import re
from collections.abc import Callable, Iterable, Mapping

from wslcuda.target.apt.apt_sources import Sources
from wslcuda.target.facts.probe import Facts
from wslcuda.target.nvidia import repository

_HOME = "/home/user"
_PUBLIC = re.compile(r"(.*\.)?(nvidia\.(com|cn)|nvidia\.github\.io|pytorch\.org)")
_URL = re.compile(r"\b([a-z+]+)://(?:[^/\s@]*@)?([^/\s'\"]+)([^\s'\"]*)")
_REPOSITORY = re.compile(rf"/({'|'.join(repository.PUBLISHED)})/(x86_64|sbsa)/?$")
_USER_FOLDER = re.compile(
    r"(?i)((?:/home|/Users|/users|/run/media|[a-z]:\\Users)[/\\])[^/\\:\n'\"]+"
)
_SECRET = re.compile(
    r"(?i)((?:token|secret|password|passwd|api[_-]?key)\w*\s*[=:]\s*)\S+|\b(?:hf|gh[pousr]|sk)[_-]\w{16,}"
)
# As a name these tell nothing, and as a word they are all over the evidence.
_COMMON = re.compile(
    r"(?i)admin|bin|cpu|cuda\w*|debian|dev|gpu|lib|linux|local(host)?|nvidia|opt|python\w*|root"
    r"|torch\w*|ubuntu|user|usr|venv|wsl\w*"
)


def scrub_snapshot(
    facts: Facts, parts: Mapping[str, object], names: Iterable[str]
) -> dict[str, object]:
    """Return a snapshot's parts without private details. `names` are hosts' and users'."""
    home = facts["owner"]["home"].rstrip("/")
    hosts: dict[str, str] = {}
    renamed = _alias_source_files(facts["sources"])
    private = {
        part for name in [*names, facts["owner"]["name"]] for part in (name, name.split(".")[0])
    }
    words = sorted(
        (word for word in private if word and not _COMMON.fullmatch(word)), key=len, reverse=True
    )
    named = re.compile(
        rf"(?i)(?<![a-z0-9])(?:{'|'.join(map(re.escape, words)) or '(?!)'})(?![a-z0-9])"
    )

    def hide_url(match: re.Match[str]) -> str:
        scheme, host, path = match.groups()
        if _PUBLIC.fullmatch(host):
            return f"{scheme}://{host}{path.partition('?')[0]}"
        # A private path may hold a token.
        tail = _REPOSITORY.search(path)
        alias = hosts.setdefault(
            host + path[: tail.start() if tail else None], f"host-{len(hosts) + 1}.invalid"
        )
        return f"{scheme}://{alias}{tail.group() if tail else '/'}"

    def scrub(text: str) -> str:
        if not re.search(r"[/\\\s]", text):
            return text  # A package's name or version, or a field's.
        text = _URL.sub(hide_url, renamed.get(text, text))
        if home:
            text = re.sub(rf"(?<![\w.-]){re.escape(home)}(?![\w.-])", _HOME, text)
        text = _SECRET.sub(
            lambda match: (match[1] or "") + "***", _USER_FOLDER.sub(r"\1user", text)
        )
        return named.sub("user", text)

    dpkg = facts["dpkg"]
    # What else is installed may tell whose machine it is.
    relevant = (
        r"g\+\+|gcc|python3|linux-|xserver-xorg-core|xwayland|lib(jpeg|freetype|gdal|tinfo|urcu)"
        r"|zlib1g|gdal-|pkg-config"
    )
    installed = {
        name: version
        for name, version in dpkg["installed"].items()
        if name in dpkg["nvidia"] or re.match(relevant, name)
    }
    facts = {
        **facts,
        "owner": facts["owner"] | {"name": "user"},
        "dpkg": dpkg
        | {
            "installed": installed,
            "held": [name for name in dpkg.get("held", []) if name in installed],
        },
        "system": facts["system"] | {"kernel": named.sub("user", facts["system"]["kernel"])},
    }
    return {key: _map_strings(part, scrub) for key, part in {"evidence": facts, **parts}.items()}


def _alias_source_files(sources: Sources) -> dict[str, str]:
    """Return a neutral path for each source or key file, since many are named after a host."""
    named = (entry["signed_by"] or "" for entry in sources["entries"])
    paths = [*(entry["file"] for entry in sources["entries"]), *sources["trusted"], *named]
    usual = re.compile(r"(sources|trusted|(wsl)?cuda(-[a-z0-9_-]+)?|debian|ubuntu)\.\w+")
    return {
        path: f"{path.rpartition('/')[0]}/file-{number}.{path.rpartition('.')[2][:7]}"
        for number, path in enumerate(dict.fromkeys(paths))
        if path.startswith("/") and not usual.fullmatch(path.rpartition("/")[2])
    }


def _map_strings(value: object, change: Callable[[str], str]) -> object:
    if isinstance(value, dict):
        return {change(key): _map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
