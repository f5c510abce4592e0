"""The files by which an environment knows its toolkit and guards its torch. Pure."""

import io
import re
import shlex
from typing import Dict, List, Optional, Tuple

from . import compiler, layout
from .problem import Json, Problem

CONSTRAINTS = "wslcuda/constraints.txt"
COMPILERS = "wslcuda/bin"
ACTIVATE_HOOK = "wslcuda/activate.sh"
# Not ours, and nor is pip's own file: we add to them.
ACTIVATE = "bin/activate"
STARTUP_MODULE = "_wslcuda_environment"
MARKER = "_WSLCUDA_ENVIRONMENT"

_TAG = "  # wslcuda"
_PIP_KEYS = ("constraint", "build-constraint")

_STARTUP = '''\
"""Written by wslcuda: gives a Python that was never activated this environment's toolkit."""

import os

VENV = {venv!a}
FOLDERS = {folders!a}
VARIABLES = {variables!a}


def _apply():
    active = os.environ.get({marker!a})
    if active == VENV:
        return
    for name, value in VARIABLES.items():
        # The caller's own values stand, but not a stray toolkit or another environment's.
        if active or name == "CUDA_HOME" or name not in os.environ:
            os.environ[name] = value
    rest = os.environ.get("PATH", os.defpath).split(":")
    os.environ["PATH"] = ":".join(FOLDERS + [each for each in rest if each not in FOLDERS])


_apply()
'''


def owned_paths(venv: str, python: str) -> List[str]:
    startup = f"{layout.site_packages(venv, python)}/{STARTUP_MODULE}"
    hook = [ACTIVATE_HOOK] * (not layout.is_windows(venv))
    return [CONSTRAINTS, startup + ".py", startup + ".pth", *hook]


def constraints(wanted: Json) -> List[str]:
    pins = [f"{name}=={version}" for name, version in sorted(wanted["packages"].items())]
    return pins + [each for each in wanted["extras"] if "<" in each]


def owned_texts(wanted: Json, python: str) -> Dict[str, str]:
    """The text of each file that is wholly ours, by its path in the environment."""
    venv, (folders, variables) = wanted["path"], activation(wanted)
    startup = _STARTUP.format(venv=venv, folders=folders, variables=variables, marker=MARKER)
    head = "# Written by wslcuda: pip and uv may not replace these."
    texts = (
        "\n".join([head, *constraints(wanted), ""]),
        startup.replace('":"', '";"') if layout.is_windows(venv) else startup,
        f"import {STARTUP_MODULE}\n",
        _activate_hook(folders, variables),
    )
    return dict(zip(owned_paths(venv, python), texts))


def activation(wanted: Json) -> Tuple[List[str], Dict[str, str]]:
    """The folders that go first on PATH, and the other variables."""
    return _folders(wanted), _variables(wanted)


def compiler_links(wanted: Json) -> Dict[str, str]:
    return compiler.links(wanted["gcc"]) if wanted["gcc"] else {}


def unhooked_activate(text: str) -> str:
    return "".join(line + "\n" for line in text.splitlines() if not line.endswith(_TAG))


def hooked_activate(text: str, venv: str) -> str:
    """`bin/activate`, made to load our variables and to drop them on `deactivate`."""
    lines = unhooked_activate(text).splitlines()
    restore = "    if command -v _wslcuda_restore >/dev/null 2>&1; then _wslcuda_restore; fi"
    for number, line in enumerate(lines):
        if re.match(r"deactivate\s*\(\)\s*\{\s*$", line):
            lines.insert(number + 1, restore + _TAG)
            break
    lines.append(". " + shlex.quote(f"{venv}/{ACTIVATE_HOOK}") + _TAG)
    return "\n".join(lines) + "\n"


def guarded_pip_conf(text: str, venv: str) -> str:
    """`pip.conf` with our constraints beside the user's; unchanged if they are there."""
    import configparser  # Slow to import, and needless where there is no environment.

    config = configparser.RawConfigParser()
    try:
        config.read_string(text)
    except configparser.Error as error:
        reason = type(error).__name__  # Its message quotes the line, which may hold a password.
        message = f"pip cannot read {venv}/{layout.pip_conf(venv)} ({reason})"
        raise Problem("bad-environment", message) from None
    url = _constraints_url(venv)
    if all(url in config.get("install", key, fallback="").split() for key in _PIP_KEYS):
        return text
    if not config.has_section("install"):
        config.add_section("install")
    for key in _PIP_KEYS:
        theirs = config.get("install", key, fallback=config.get("global", key, fallback="")).split()
        others = [each for each in theirs if not each.endswith("/" + CONSTRAINTS)]
        config.set("install", key, "\n".join([*others, url]))
    written = io.StringIO()
    config.write(written)
    return written.getvalue()


def unguarded_pip_conf(text: str) -> str:
    """Without our URL, and without a key that then has no value."""
    text = re.sub(rf"[ \t]*file://\S*/{re.escape(CONSTRAINTS)}", "", text)
    return re.sub(r"(?m)^(build-)?constraint *=[ \t]*\n(?![ \t]+\S)", "", text)


def _constraints_url(venv: str) -> str:
    # Both pip and uv split this setting at spaces.
    return layout.as_url(f"{venv}/{CONSTRAINTS}")


def _folders(wanted: Json) -> List[str]:
    compilers = [f"{wanted['path']}/{COMPILERS}"] if wanted["gcc"] else []
    toolkit = [wanted["cuda_home"] + "/bin"] if wanted["cuda_home"] else []
    return [layout.scripts(wanted["path"]), *compilers, *toolkit]


def _variables(wanted: Json) -> Dict[str, str]:
    venv = wanted["path"]
    # CC and CXX name the system's paths: build tools split them at spaces.
    compilers = compiler_links(wanted)
    values: Dict[str, Optional[str]] = {
        MARKER: venv,
        "CUDA_HOME": wanted["cuda_home"],
        "CC": compilers.get("gcc"),
        "CXX": compilers.get("g++"),
        "TORCH_CUDA_ARCH_LIST": ";".join(wanted["arch_list"]),
        "UV_CONSTRAINT": _constraints_url(venv),
        "UV_BUILD_CONSTRAINT": _constraints_url(venv),
    }
    return {name: value for name, value in values.items() if value}


def _activate_hook(folders: List[str], variables: Dict[str, str]) -> str:
    lines = ["# Written by wslcuda; bin/activate loads it.", "_wslcuda_restore () {"]
    for name in variables:
        old = "_WSLCUDA_OLD_" + name
        lines.append(
            f'    if [ -n "${{{old}+set}}" ]; then export {name}="${old}"; unset {old}; '
            f"else unset {name}; fi"
        )
    lines += ["    unset -f _wslcuda_restore", "}"]
    for name, value in variables.items():
        lines.append(f'if [ -n "${{{name}+set}}" ]; then _WSLCUDA_OLD_{name}="${name}"; fi')
        lines.append(f"export {name}={shlex.quote(value)}")
    # deactivate restores PATH by itself.
    lines += [
        f'export PATH={shlex.quote(":".join(folders))}":$PATH"',
        "hash -r 2>/dev/null || true",
    ]
    return "\n".join(lines) + "\n"
