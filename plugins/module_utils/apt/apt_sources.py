"""Read apt's sources and trusted keys, and take single entries out of them."""

import glob
import os
import re
import stat
from typing import Dict, Iterable, List, NamedTuple, Optional, Sequence

from ..base import files, shell
from ..base.typed import TypedDict

MAIN_LIST = "/etc/apt/sources.list"

_LINE = re.compile(r'(deb|deb-src)\s+(?:\[([^\]]*)\]\s*)?("[^"]+"|\w\S*)\s+(\S+)(\s+\S.*)?')
# apt passes over a file with any other character in its name.
_FILE_NAME = re.compile(r"[\w:-][\w:.-]*\.(list|sources)", re.ASCII)
_OFF = re.compile(r"no|false|without|off|disable|0+", re.IGNORECASE)
_URL = re.compile(r"(?:https?|file):/[^\s\"']+")
_STANZA = re.compile(r"(?m)(?:^[^\S\n]*\S.*\n?)+|.*\n|.+")
_FIELD = r"(?im)^{}:(.*(?:(?:\n#.*)*\n[ \t].*)*)"


class _ParsedEntry(TypedDict):
    uri: str
    suite: str
    signed_by: Optional[str]
    malformed: bool
    file: str
    place: int  # It counts lines in a .list, and blocks in a .sources.


class ParsedEntry(_ParsedEntry, total=False):
    is_source_only: bool


class Entry(ParsedEntry):
    folder_is_gone: bool


class Sources(TypedDict):
    """`trusted` and `keyrings` hold the fingerprints in each file."""

    entries: List[Entry]
    trusted: Dict[str, List[str]]
    keyrings: Dict[str, List[str]]


class _Fields(NamedTuple):
    uri: str
    suite: str
    signed_by: Optional[str]
    malformed: bool
    types: Sequence[str] = ("deb",)


def list_source_files(root: str = "") -> List[str]:
    """List the files of sources in the order in which apt reads them."""
    parts = sorted(glob.glob(root + MAIN_LIST + ".d/*"))
    return [root + MAIN_LIST] + [
        path for path in parts if _FILE_NAME.fullmatch(os.path.basename(path))
    ]


def parse(path: str, text: str) -> List[ParsedEntry]:
    """Return the enabled entries of one file."""
    parse_piece = _parse_stanza if path.endswith(".sources") else _parse_line
    return [
        _build_entry(fields, path, place)
        for place, piece in enumerate(_split_pieces(path, text))
        for fields in parse_piece(piece)
    ]


def drop_entries(path: str, text: str, entries: Sequence[ParsedEntry]) -> str:
    """Return `text` less those of `entries` that are in this file. Every other byte stays."""
    pieces = _split_pieces(path, text)
    for entry in entries:
        if entry["file"] == path:
            piece = pieces[entry["place"]]
            in_stanza = path.endswith(".sources")
            pieces[entry["place"]] = _drop_uri(piece, entry["uri"]) if in_stanza else ""
    return "".join(pieces)


def observe() -> Sources:
    entries: List[Entry] = [
        {**entry, "folder_is_gone": _is_missing_folder(entry["uri"])}
        for path in list_source_files()
        for entry in parse(path, files.read_text(path) or "")
    ]
    stores = ["/etc/apt/trusted.gpg", *glob.glob("/etc/apt/trusted.gpg.d/*")]
    named = [entry["signed_by"] or "" for entry in entries]
    return {
        "entries": entries,
        "trusted": _read_fingerprints(path for path in stores if path.endswith((".gpg", ".asc"))),
        "keyrings": _read_fingerprints(named + glob.glob("/usr/share/keyrings/cuda-*")),
    }


def list_servers() -> List[str]:
    """List the URLs that the sources fetch from, without logins. A source may name a list."""
    entries = (parse(path, files.read_text(path) or "") for path in list_source_files())
    uris = [entry["uri"] for listed in entries for entry in listed]
    for uri in list(uris):
        if uri.startswith("mirror+file:"):
            uris += (files.read_text(uri[len("mirror+file:") :]) or "").split()
    return sorted({shell.redact(uri) for uri in uris if re.match("https?://", uri)})


def _is_missing_folder(uri: str) -> bool:
    folder = re.sub("^file:/+", "/", uri)
    return folder.startswith("/") and not os.path.isdir(folder)


def _read_fingerprints(paths: Iterable[str]) -> Dict[str, List[str]]:
    from . import openpgp  # hashlib is slow to import, and `pick` reads no keys.

    fingerprints = {}
    for path in sorted(set(paths)):
        content = files.read_bytes(path) if path.startswith("/") else None
        # apt reads keys as its own user, so a private file is as good as none, for root too.
        if content is not None and os.stat(path).st_mode & stat.S_IROTH:
            try:
                fingerprints[path] = [key.fingerprint for key in openpgp.read_keys(content)]
            except ValueError:
                fingerprints[path] = []
    return fingerprints


def _split_pieces(path: str, text: str) -> List[str]:
    return re.findall(_STANZA if path.endswith(".sources") else r".*\n|.+", text)


def _build_entry(fields: _Fields, path: str, place: int) -> ParsedEntry:
    entry: ParsedEntry = {
        "uri": shell.redact(fields.uri),
        "suite": fields.suite,
        "signed_by": fields.signed_by,
        "malformed": fields.malformed,
        "file": path,
        "place": place,
    }
    if not fields.malformed and "deb" not in fields.types:
        entry["is_source_only"] = True
    return entry


def _parse_line(line: str) -> List[_Fields]:
    line = line.partition("#")[0].strip()
    match = _LINE.fullmatch(line)
    if match is None:
        return [_Fields(url, "", None, True) for url in _URL.findall(line)[:1]]
    kind, options, uri, suite, components = match.groups()
    words = [word.replace('"', "") for word in re.findall(r'(?:"[^"]*"|\S)+', options or "")]
    assigned = [word.partition("=") for word in words]
    signed_by = next((value for name, _, value in assigned if name == "signed-by"), None)
    suite = suite.strip('"')
    # A flat repository's suite ends in a slash and takes no components; any other needs some.
    malformed = suite.endswith("/") == bool(components) or not all(map(all, assigned))
    return [_Fields(uri.strip('"'), suite, signed_by or None, malformed, [kind])]


def _read_field(stanza: str, name: str) -> List[str]:
    match = re.search(_FIELD.format(name), stanza)
    return re.sub(r"\n#.*", "", match.group(1)).split() if match else []


def _parse_stanza(stanza: str) -> List[_Fields]:
    types = _read_field(stanza, "Types")
    # apt reads the types before it looks whether the stanza is enabled.
    has_types = bool(types) and set(types) <= {"deb", "deb-src"}
    if has_types and _OFF.fullmatch("".join(_read_field(stanza, "Enabled"))):
        return []
    suite = (_read_field(stanza, "Suites") or [""])[0]
    signed_by = " ".join(_read_field(stanza, "Signed-By")) or None
    if signed_by and "BEGIN PGP" in signed_by:
        signed_by = "inline"
    is_complete = (
        has_types and suite and suite.endswith("/") != bool(_read_field(stanza, "Components"))
    )
    return [
        _Fields(uri, suite, signed_by, not is_complete, types)
        for uri in _read_field(stanza, "URIs")
    ]


def _drop_uri(stanza: str, uri: str) -> str:
    others = [other for other in _read_field(stanza, "URIs") if shell.redact(other) != uri]
    if not others:
        return ""
    return re.sub(_FIELD.format("URIs"), lambda _: "URIs: " + " ".join(others), stanza)
