"""Read apt's sources and trusted keys, and take single entries out of them."""

import glob
import os
import re
import stat
from typing import Dict, Iterable, List, Optional, Sequence

from ..base import files, shell
from ..base.problem import Json
from . import openpgp

MAIN_LIST = "/etc/apt/sources.list"

_LINE = re.compile(r'(deb|deb-src)\s+(?:\[([^\]]*)\]\s*)?("[^"]+"|\w\S*)\s+(\S+)(\s+\S.*)?')
# apt passes over a file with any other character in its name.
_FILE_NAME = re.compile(r"[\w:-][\w:.-]*\.(list|sources)", re.ASCII)
_OFF = re.compile(r"no|false|without|off|disable|0+", re.IGNORECASE)
_URL = re.compile(r"(?:https?|file):/[^\s\"']+")
_STANZA = re.compile(r"(?m)(?:^[^\S\n]*\S.*\n?)+|.*\n|.+")
_FIELD = r"(?im)^{}:(.*(?:(?:\n#.*)*\n[ \t].*)*)"


def list_source_files(root: str = "") -> List[str]:
    """In the order in which apt reads them."""
    parts = sorted(glob.glob(root + MAIN_LIST + ".d/*"))
    return [root + MAIN_LIST] + [it for it in parts if _FILE_NAME.fullmatch(os.path.basename(it))]


def parse(path: str, text: str) -> List[Json]:
    """The enabled entries. `place` counts lines in a .list, and blocks in a .sources."""
    read = _parse_stanza if path.endswith(".sources") else _parse_line
    return [
        {**entry, "file": path, "place": place, "uri": shell.redact(entry["uri"])}
        for place, piece in enumerate(_split_pieces(path, text))
        for entry in read(piece)
    ]


def drop_entries(path: str, text: str, entries: Sequence[Json]) -> str:
    """`text` less those of `entries` that are in this file; every other byte stays."""
    pieces = _split_pieces(path, text)
    for entry in entries:
        if entry["file"] == path:
            piece = pieces[entry["place"]]
            in_stanza = path.endswith(".sources")
            pieces[entry["place"]] = _drop_uri(piece, entry["uri"]) if in_stanza else ""
    return "".join(pieces)


def observe() -> Json:
    entries = [
        entry for path in list_source_files() for entry in parse(path, files.read_text(path) or "")
    ]
    for entry in entries:
        folder = re.sub("^file:/+", "/", entry["uri"])
        entry["folder_is_gone"] = folder.startswith("/") and not os.path.isdir(folder)
    stores = ["/etc/apt/trusted.gpg", *glob.glob("/etc/apt/trusted.gpg.d/*")]
    named = [entry["signed_by"] or "" for entry in entries]
    return {
        "entries": entries,
        "trusted": _read_fingerprints(path for path in stores if path.endswith((".gpg", ".asc"))),
        "keyrings": _read_fingerprints(named + glob.glob("/usr/share/keyrings/cuda-*")),
    }


def _read_fingerprints(paths: Iterable[str]) -> Dict[str, List[str]]:
    found = {}
    for path in sorted(set(paths)):
        content = files.read_bytes(path) if path.startswith("/") else None
        # apt reads keys as its own user, so a private file is as good as none, for root too.
        if content is not None and os.stat(path).st_mode & stat.S_IROTH:
            try:
                found[path] = [key.fingerprint for key in openpgp.read_keys(content)]
            except ValueError:
                found[path] = []
    return found


def _split_pieces(path: str, text: str) -> List[str]:
    return re.findall(_STANZA if path.endswith(".sources") else r".*\n|.+", text)


def _build_entry(
    uri: str, suite: str, signed_by: Optional[str], malformed: bool, types: Sequence[str] = ("deb",)
) -> Json:
    found = {"uri": uri, "suite": suite, "signed_by": signed_by, "malformed": malformed}
    return found if malformed or "deb" in types else {**found, "is_source_only": True}


def _parse_line(line: str) -> List[Json]:
    line = line.partition("#")[0].strip()
    match = _LINE.fullmatch(line)
    if match is None:
        return [_build_entry(url, "", None, True) for url in _URL.findall(line)[:1]]
    kind, options, uri, suite, components = match.groups()
    words = [each.replace('"', "") for each in re.findall(r'(?:"[^"]*"|\S)+', options or "")]
    assigned = [each.partition("=") for each in words]
    signed_by = next((value for name, _, value in assigned if name == "signed-by"), None)
    suite = suite.strip('"')
    # A flat repository's suite ends in a slash and takes no components; any other needs some.
    malformed = suite.endswith("/") == bool(components) or not all(map(all, assigned))
    return [_build_entry(uri.strip('"'), suite, signed_by or None, malformed, [kind])]


def _read_field(stanza: str, name: str) -> List[str]:
    match = re.search(_FIELD.format(name), stanza)
    return re.sub(r"\n#.*", "", match.group(1)).split() if match else []


def _parse_stanza(stanza: str) -> List[Json]:
    types = _read_field(stanza, "Types")
    # apt reads the types before it looks whether the stanza is enabled.
    has_types = bool(types) and set(types) <= {"deb", "deb-src"}
    if has_types and _OFF.fullmatch("".join(_read_field(stanza, "Enabled"))):
        return []
    suite = (_read_field(stanza, "Suites") or [""])[0]
    signed_by = " ".join(_read_field(stanza, "Signed-By")) or None
    if signed_by and "BEGIN PGP" in signed_by:
        signed_by = "inline"
    is_whole = (
        has_types and suite and suite.endswith("/") != bool(_read_field(stanza, "Components"))
    )
    return [
        _build_entry(uri, suite, signed_by, not is_whole, types)
        for uri in _read_field(stanza, "URIs")
    ]


def _drop_uri(stanza: str, uri: str) -> str:
    others = [each for each in _read_field(stanza, "URIs") if shell.redact(each) != uri]
    if not others:
        return ""
    return re.sub(_FIELD.format("URIs"), lambda _: "URIs: " + " ".join(others), stanza)
