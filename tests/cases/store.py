"""Read and write the case files. A large value is kept once, and cases refer to it."""

import functools
import json
import textwrap
from pathlib import Path

DATA = Path(__file__).parent / "data"
INDEX = DATA / "index.json"
_WIDTH = 100
_SHARED_FROM = 900  # Characters.
_REPEATED_FROM = 90
_ORDERED_UP_TO = 20  # Keys. In a longer table, such as of packages, their order means nothing.


def list_cases():
    """Return the names, such as fresh/cuda-11.7."""
    return sorted(f"{path.parent.name}/{path.stem}" for path in DATA.glob("*/*.json"))


def read_case(name):
    case = read(DATA / f"{name}.json")
    return _expand(case, (DATA / name).parent, case)


def write_expected(name, expected):
    path = DATA / f"{name}.json"
    write(path, read(path) | {"expected": _fold_repeats(expected, ["expected"], {})})


def write_inputs(name, case):
    """Write a case without its results. Empty parts are left out."""
    folder = (DATA / name).parent
    case = {key: value for key, value in case.items() if value}
    if "facts" in case:
        case["facts"] = [_share(facts, folder, "facts") for facts in case["facts"]]
    if "greeting" in case:
        case["greeting"] = _share(case["greeting"], folder, "greeting", 0)
    if "files" in case:
        files = case["files"].items()
        case["files"] = {path: _share(value, folder, "file", 0) for path, value in files}
    if "replies" in case:
        case["replies"] = {
            call: [_share(reply, folder, "reply") for reply in replies]
            for call, replies in case["replies"].items()
        }
    write(DATA / f"{name}.json", case)


def read(path):
    return json.loads(path.read_text("utf-8"))


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(format_json(value) + "\n", "utf-8")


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
    is_table = len(parts) > _ORDERED_UP_TO and all(
        isinstance(member, str) and " " not in member for member in members
    )
    if is_table:
        text = ", ".join(part.replace(" ", "\0") for part in parts)
        lines = textwrap.wrap(text, _WIDTH - len(inner), break_on_hyphens=False)
        body = f"\n{inner}".join(lines).replace("\0", " ")
    else:
        body = f",\n{inner}".join(parts)
    return f"{ends[0]}\n{inner}{body}\n{indent}{ends[1]}"


def _share(value, folder, kind, smallest=_SHARED_FROM):
    size = len(json.dumps(value))
    if size < smallest or not isinstance(value, dict):
        return value
    paths = sorted(folder.glob(f"shared/{kind}-*.json"))
    changes = {path: _find_changes(read(path), value) for path in paths}
    nearest = min(paths, key=lambda path: len(json.dumps(changes[path])), default=None)
    if nearest is None or len(json.dumps(changes[nearest])) > size / 6:
        nearest = folder / f"shared/{kind}-{len(paths) + 1}.json"
        write(nearest, value)
    reference = {"like": f"shared/{nearest.name}"}
    if changes.get(nearest):
        reference["except"] = changes[nearest]
    return reference


def _find_changes(old, new):
    changes = {}
    for key, value in new.items():
        if key in old and json.dumps(old[key]) == json.dumps(value):
            continue
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            changes[key] = _find_changes(old[key], value)
        else:
            changes[key] = value
    if gone := [key for key in old if key not in new]:
        changes["(without)"] = gone
    if len(new) <= _ORDERED_UP_TO and list(_apply(old, changes)) != list(new):
        changes["(order)"] = list(new)
    return changes


def _apply(old, changes):
    new = {key: value for key, value in old.items() if key not in changes.get("(without)", ())}
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            new[key] = _apply(old[key], value)
        elif key not in ("(without)", "(order)"):
            new[key] = value
    return {key: new[key] for key in changes.get("(order)", new)}


def _fold_repeats(value, place, seen):
    """Replace each long value that came before by the place where it did."""
    text = json.dumps(value)
    if not isinstance(value, dict | list) or len(text) < _REPEATED_FROM:
        return value
    if text in seen:
        return {"same_as": seen[text]}
    seen[text] = " > ".join(place)
    if isinstance(value, dict):
        return {key: _fold_repeats(member, [*place, key], seen) for key, member in value.items()}
    return [_fold_repeats(member, [*place, str(at)], seen) for at, member in enumerate(value)]


def _expand(value, folder, case):
    if isinstance(value, list):
        return [_expand(member, folder, case) for member in value]
    if not isinstance(value, dict):
        return value
    if "like" in value:
        return _apply(read(folder / value["like"]), value.get("except", {}))
    if "same_as" in value:
        original = case
        for key in value["same_as"].split(" > "):
            original = original[int(key) if isinstance(original, list) else key]
        return _expand(original, folder, case)
    return {key: _expand(member, folder, case) for key, member in value.items()}


@functools.cache
def read_index():
    return read(INDEX) if INDEX.exists() else {}
