"""Record the cases in the lab, or rewrite only their expected results. See README.md."""

import argparse
import hashlib
import json
import re
import tempfile
from pathlib import Path

from tests.cases import replay, store, summary

_ALWAYS_THERE = ("index", "status", "output")
_PLENTY = 100 << 30
_PORT = (r"127\.0\.0\.1:\d+", "127.0.0.1:8000")
# What differs between two recordings, or names the recording machine's servers.
_SCRUBBED = [
    _PORT,
    (r"\b(deb|security)\.debian\.org", "debian.example"),
    (r"\b(pypi|files\.pythonhosted|conda\.anaconda)\.org", "packages.example"),
    (r"/var/tmp/wslcuda-apt-\w+", "/var/tmp/wslcuda-apt"),
    (r"/wslcuda-uv-\w+", "/wslcuda-uv-lab"),
    (r'"lock": "[^"]*"', '"lock": "lab"'),
    (r'free_bytes": \d{10,}', f'free_bytes": {_PLENTY}'),
    (r'"(now|newest_stamp)": \d+', r'"\1": 1767225600'),
    (r"\b20\d\d-\d\d-\d\d \d\d:\d\d\b", "2026-01-01 00:00"),
    (r"(?<!up-)\b20\d{6}-\d{6}-\w+", "20260101-000000-lab"),
    (r'(?<=["/])(\d)-[0-9a-f]{8}\b', r"\1-00000000"),
    (r"\.before-20\d{6}", ".before-20260101"),
]


def scrub(recording):
    text = json.dumps(recording)
    # The facts have only the hash of our source file, and its text has the port in it.
    for uri, keyring in re.findall(r'"uri": "(\S+)", "suite": "/", "signed_by": "(\S+)"', text):
        line = f"deb [signed-by={keyring}] {uri} /\n"
        text = text.replace(_hash(line), _hash(re.sub(*_PORT, line)))
    text = drop_other_libraries(text)
    for pattern, plain in _SCRUBBED:
        text = re.sub(pattern, plain, text)
    devices = list(dict.fromkeys(re.findall(r'"device": \d+', text)))
    text = re.sub(r'"device": \d+', lambda match: f'"device": {devices.index(match[0])}', text)
    return json.loads(text)


def drop_other_libraries(text):
    """Of the installed packages, most are libraries that no decision looks at."""
    library = r'"lib(?![^"]*(cu|nv|npp|-dev|tinfo|gl|gomp|python))[\w.+-]+": "[^"]*", '
    return re.sub(r'"installed": \{[^}]*\}', lambda table: re.sub(library, "", table[0]), text)


def _hash(text):
    return hashlib.sha256(text.encode()).hexdigest()


def write_with_results(session, cases):
    """Replay the cases and store them, each with its results. Return those, uncut."""
    replayed = {}
    for name, case in cases.items():
        case.pop("expected", None)
        with tempfile.TemporaryDirectory() as home:
            replayed[name] = replay.run(case, Path(home).resolve())
        case["expected"] = summary.cut(f"{session}/{name}", replayed[name])
    store.write_session(session, cases)
    return replayed


def save(session, recordings):
    """Replace a session's cases, and return those whose replay differs from the real run."""
    recordings = {
        name: scrub({key: value for key, value in case.items() if value or key in _ALWAYS_THERE})
        for name, case in recordings.items()
    }
    index, outcomes = dict(store.read_index()), {}
    for name, case in recordings.items():
        answers = case.pop("index").items()
        index |= {request: answer for request, answer in answers if answer.get("status") != 403}
        outcomes[name] = case.pop("status"), case.pop("output", None)
    store.write(store.INDEX, dict(sorted(index.items())))
    store.read_index.cache_clear()
    unfaithful = []
    for name, results in write_with_results(session, recordings).items():
        status, output = outcomes[name]
        if "internal-error" in json.dumps(results):
            unfaithful.append(name)
        elif output is not None:
            real = json.loads(replay.scrub(json.dumps(replay.parse(output))))
            if (status, real) != (results["status"], results.get("output", [])):
                unfaithful.append(name)
    return unfaithful


def main():
    from tests.cases import recording, sessions

    parser = argparse.ArgumentParser(prog="python -m tests.cases.record", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SESSION", help=", ".join(sessions.SESSIONS))
    parser.add_argument(
        "--expected",
        action="store_true",
        help="keep the inputs, and start no container",
    )
    arguments = parser.parse_args()
    names = arguments.names or list(sessions.SESSIONS)
    if unknown := [name for name in names if name not in sessions.SESSIONS]:
        parser.error("there is no " + ", ".join(unknown))
    if arguments.expected:
        for session in names:
            own = [name for name in store.list_cases() if name.startswith(session + "/")]
            write_with_results(session, {Path(name).name: store.read_case(name) for name in own})
        return
    unfaithful = []
    for name in names:
        session = recording.Session()
        sessions.SESSIONS[name](session)
        unfaithful += save(name, session.recordings)
    if unfaithful:
        raise SystemExit("The replay differs from the real run: " + ", ".join(unfaithful))


if __name__ == "__main__":
    main()
