"""Read and write the case files. A value that recurs is kept once, in a session's shared.json."""

import collections
import functools
import json
import re
import shutil
from pathlib import Path

DATA = Path(__file__).parent / "data"
INDEX = DATA / "index.json"
_SHARED = "shared.json"
_NEVER_SHARED = ("expected", "stack", "steps")  # A case shows what it is about.
_WIDTH = 100
_SHARED_FROM = 120  # Characters.
_SHORT = 72  # Characters. Members up to this length share their lines.


def list_cases():
    """Return the names, such as fresh/cuda-11.7."""
    paths = (path for path in DATA.glob("*/*.json") if path.name != _SHARED)
    return sorted(f"{path.parent.name}/{path.stem}" for path in paths)


def read_case(name):
    return _expand(read(DATA / f"{name}.json"), read((DATA / name).parent / _SHARED))


def write_session(session, cases):
    """Replace a session's cases. A shared value is named after its key and its first case."""
    counts, names, shared = collections.Counter(), {}, {}

    def fold(value, key, case):
        text = json.dumps(value)
        if counts[text] < 2 or key in _NEVER_SHARED:
            return fold_members(value, key, case)
        if text not in names:
            name = f"{case}.{re.split('[./]', key)[-1]}"
            taken = sum(each.rstrip("'") == name for each in names.values())
            names[text] = name + "'" * taken
            shared[names[text]] = fold_members(value, key, case)
        return {"$ref": f"{_SHARED}#/{names[text]}"}

    def fold_members(value, key, case):
        if isinstance(value, dict):
            return {key: fold(member, key, case) for key, member in value.items()}
        return [fold(member, key, case) for member in value] if isinstance(value, list) else value

    _count(list(cases.values()), counts)
    shutil.rmtree(DATA / session, ignore_errors=True)
    for name, case in sorted(cases.items()):
        write(DATA / session / f"{name}.json", fold_members(case, "", name))
    write(DATA / session / _SHARED, dict(sorted(shared.items())))


def read(path):
    return json.loads(path.read_text("utf-8"))


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(format_json(value) + "\n", "utf-8")


@functools.cache
def read_index():
    return read(INDEX) if INDEX.exists() else {}


def format_json(value, indent="", taken=0):
    """Return JSON in which whatever fits on a line is on one."""
    flat = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict | list) or len(indent) + taken + len(flat) < _WIDTH:
        return flat
    inner = indent + "  "
    if isinstance(value, dict):
        heads = [json.dumps(key, ensure_ascii=False) + ": " for key in value]
        members, ends = list(value.values()), "{}"
    else:
        heads, members, ends = [""] * len(value), value, "[]"
    parts = [
        head + format_json(member, inner, len(head))
        for head, member in zip(heads, members, strict=True)
    ]
    lines, has_room = [], False
    for part, member in zip(parts, members, strict=True):
        is_prose = isinstance(member, str) and " " in member
        is_short = len(part) <= _SHORT and not is_prose
        if has_room and is_short and len(f"{inner}{lines[-1]}, {part},") <= _WIDTH:
            lines[-1] += ", " + part
        else:
            lines.append(part)
        has_room = is_short
    body = f",\n{inner}".join(lines)
    return f"{ends[0]}\n{inner}{body}\n{indent}{ends[1]}"


def _count(value, counts):
    text = json.dumps(value)
    if isinstance(value, dict | list) and len(text) >= _SHARED_FROM:
        counts[text] += 1
        if counts[text] == 1:
            for member in value.values() if isinstance(value, dict) else value:
                _count(member, counts)


def _expand(value, shared):
    if isinstance(value, list):
        return [_expand(member, shared) for member in value]
    if not isinstance(value, dict):
        return value
    if "$ref" in value:
        return _expand(shared[value["$ref"].partition("#/")[2]], shared)
    return {key: _expand(member, shared) for key, member in value.items()}
