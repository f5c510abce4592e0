"""Run a whole command inside a WSL distro, through wsl.exe.

A copy of wslcuda goes into the distro's cache, and sets itself up there as a clone's `run` does.
"""

import base64
import io
import json
import os
import re
import shutil
import subprocess
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from wslcuda import collection
from wslcuda.hosts import interrupts, session
from wslcuda.target import Problem
from wslcuda.target.base import command_line, files

# Names the distro to the wslcuda inside, whose suggestions are typed outside.
VARIABLE = "_WSLCUDA_WSL"
_SENT = (
    "run",
    "pyproject.toml",
    "constraints.txt",
    "galaxy.yml",
    "meta",
    "playbooks",
    "plugins",
    "roles",
)
# Its state is in the user's language, and may be several words.
_ROW = re.compile(r"(?m)^\*? +(\S+) +.*? ([12]) *$")
_WINDOWS_PATH = re.compile(r"(--[\w-]+=)?((?:[A-Za-z]:[\\/]|[^\s:]*\\).*)")
_RECEIVE = """\
import base64, io, os, shutil, subprocess, zipfile
folder = os.path.expanduser("~/.cache/wslcuda/from-windows")
if not os.path.exists(folder + "/{digest}"):
    shutil.rmtree(folder, ignore_errors=True)
    zipfile.ZipFile(io.BytesIO(base64.b64decode({code!r}))).extractall(folder)
    open(folder + "/{digest}", "w").close()
outputs = (subprocess.check_output(["wslpath", "-u", path]) for path in {paths!a})
paths = [os.fsdecode(output[:-1]) for output in outputs]
print("wslcuda " + json.dumps([folder, paths]))
"""


def run(distro: str, arguments: Sequence[str]) -> int:
    """Run wslcuda in `distro` on this terminal, and return its exit status."""
    program = shutil.which("wsl.exe")
    if program is None:
        raise Problem(
            "no-wsl", "there is no wsl.exe", hint="In Windows, run: wsl --install Ubuntu-24.04"
        )
    name = _require_distro(program, distro)
    inside = [program, "--distribution", name, "--exec"]
    inner_arguments, logins = command_line.split_logins(arguments)
    folder, inner_arguments = _install_copy(inside, name, inner_arguments)
    settings = {
        key: value for key, value in os.environ.items() if key.startswith(("WSLCUDA_", "NO_COLOR"))
    }
    passed = settings | logins | {VARIABLE: name}
    shared = ":".join(filter(None, [os.environ.get("WSLENV"), *passed]))
    argv = [*inside, "python3", folder + "/run", *inner_arguments]
    with interrupts.divert(lambda: None):  # It has the Ctrl-C too, and lets dpkg finish.
        return subprocess.call(argv, env={**os.environ, **passed, "WSLENV": shared})


def decode_output(raw: bytes) -> str:
    """Decode wsl.exe's output: its own is UTF-16, unless WSL_UTF8 is set; Linux's is UTF-8."""
    is_wide = b"\0" in raw or raw.startswith(b"\xff\xfe")
    return (
        raw.decode("utf-16-le" if is_wide else "utf-8", "replace")
        .lstrip("\ufeff")
        .replace("\r", "")
    )


def _require_distro(program: str, distro: str) -> str:
    done = _run_wsl([program, "--list", "--verbose"], b"")
    versions = dict(_ROW.findall(decode_output(done.stdout)))
    name: str | None = next(
        (listed for listed in versions if listed.lower() == distro.lower()), None
    )
    if name is None:
        output = decode_output(done.stdout + done.stderr).strip().splitlines()[:2]
        evidence = [f"Installed: {', '.join(versions)}."] if versions else output
        hint = "To add one, run: wsl --install Ubuntu-24.04"
        raise Problem("no-such-distro", f"WSL has no distro {distro}", evidence, hint)
    if versions[name] == "1":
        hint = f"Run: wsl --set-version {name} 2"
        raise Problem("wsl1", f"{name} runs on WSL1, which has no GPU access", hint=hint)
    return name


def _install_copy(inside: list[str], name: str, arguments: list[str]) -> tuple[str, list[str]]:
    """Copy wslcuda into the distro. Return its folder, and `arguments` with Linux paths."""
    paths = {
        place: match
        for place, word in enumerate(arguments)
        if (match := _WINDOWS_PATH.fullmatch(word))
    }
    code = _build_archive()
    script = _RECEIVE.format(
        digest=files.hash_bytes(code)[:16],
        code=base64.b64encode(code).decode(),
        paths=[match[2] for match in paths.values()],
    )
    done = _run_wsl(
        [*inside, *session.build_command("python3")], session.frame_script(script).encode()
    )
    _, marker, answer = done.stdout.rpartition(b"wslcuda [")
    if done.returncode != 0 or not marker:
        output = (decode_output(done.stdout) + decode_output(done.stderr)).strip().splitlines()[-3:]
        hint = f"It needs python3 there: wsl -d {name} -u root apt install python3"
        raise Problem("no-such-python", f"wslcuda cannot start in {name}", output, hint)
    folder, inner = json.loads(b"[" + answer)
    changed = {
        place: (match[1] or "") + path
        for (place, match), path in zip(paths.items(), inner, strict=True)
    }
    return folder, [changed.get(place, word) for place, word in enumerate(arguments)]


def _run_wsl(argv: list[str], given: bytes) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(argv, input=given, capture_output=True, timeout=180, check=False)
    except subprocess.TimeoutExpired:
        raise Problem("unreachable", "WSL does not answer", hint="Run: wsl --shutdown") from None


def _build_archive() -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for root, top in [
            *((collection.ROOT, name) for name in _SENT),
            (collection.PACKAGE.parent, "wslcuda"),
        ]:
            for path in _list_files(root / top):
                # Undated, so that the same files give the same archive.
                entry = zipfile.ZipInfo(path.relative_to(root).as_posix())
                archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _list_files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
        return
    for child in sorted(path.iterdir()):
        if child.name not in ("__pycache__", "_collection"):
            yield from _list_files(child)
