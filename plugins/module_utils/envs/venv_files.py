"""Render and parse the files by which an environment knows its toolkit and guards its torch."""

import io
import re
import shlex
from typing import Dict, List, Optional, Tuple

from ..base import layout
from ..base.problem import Problem
from ..base.system import parse_version
from ..installers.installer_options import UNGUARDED
from ..toolchain import selection
from .venv_options import Pins, Target

CONSTRAINTS = "wslcuda/constraints.txt"
COMPILERS = "wslcuda/bin"
UV_GUARD = COMPILERS + "/uv"
ACTIVATE_HOOK = "wslcuda/activate.sh"
# Not ours, and nor is pip's own file: we add to them.
ACTIVATE = "bin/activate"
STARTUP_MODULE = "_wslcuda_environment"
MARKER = "_WSLCUDA_ENVIRONMENT"
CONDA_PREFIX = "_WSLCUDA_CONDA_PREFIX"
# A list of folders, which a cluster's modules fill too. Ours goes last.
INCLUDE_PATH = "CPATH"

_TAG = "  # wslcuda"

_STARTUP = '''\
"""Written by wslcuda: gives a Python that was never activated this environment's toolkit."""

import os
import sys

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


def _guard_pip():
    words, named = getattr(sys, "argv", []), os.environ.get("PIP_CONSTRAINT", "").split()
    is_pip = words[:1] == ["-m"] or os.path.basename("".join(words[:1])).startswith("pip")
    # Before 26.2, the pip that fills an isolated build obeys this environment's pins too.
    if words[1:2] == ["install"] and "--ignore-installed" in words and "--prefix" in words:
        import configparser

        config = configparser.RawConfigParser()
        config.read(VENV + "/" + {pip_conf!a}, "utf-8")
        listed = named or config.get("install", "constraint", fallback="").split()
        theirs = [each for each in listed if not each.endswith({constraints!a})]
        os.environ["PIP_CONSTRAINT"] = " ".join(theirs) or {no_pins!a}
    # The variable outranks pip.conf, and NVIDIA's images set it.
    elif named and is_pip and "install" in words and {unguarded!a} not in os.environ:
        os.environ["PIP_CONSTRAINT"] = " ".join(named + [{url!a}])


_apply()
_guard_pip()
'''
_APPEND_TO_INCLUDE_PATH = """\
_listed = [folder for folder in os.environ.get("CPATH", "").split(":") if folder]
VARIABLES["CPATH"] = os.environ["CPATH"] = ":".join(dict.fromkeys([*_listed, VARIABLES["CPATH"]]))
"""
# uv has no settings for one environment, and an exported UV_CONSTRAINT would bind all of them.
_UV_GUARD = """\
#!/bin/sh
# Written by wslcuda: runs the real uv, and holds its installs here to this environment's torch.
is_install= real= plan= target=${{UV_PYTHON:-${{VIRTUAL_ENV-}}}} last=
[ -z "${{UV_SYSTEM_PYTHON-}}" ] || target=
for word in "$@"; do
    case "$last $word" in
        "pip install" | "pip sync") is_install=yes ;;
        "-p "* | "--python "*) target=$word ;;
        *" --python="*) target=${{word#*=}} ;;
        *" -p"?* | *" -t"* | *" --system" | *" --target"* | *" --prefix"*) target= ;;
    esac
    last=$word
done
if [ -n "$is_install" ] && [ "${{target%/bin/python*}}" -ef {venv} ]; then
    export UV_CONSTRAINT="${{UV_CONSTRAINT:+$UV_CONSTRAINT }}"{url}
fi
# A script that has found this uv expects one, so wslcuda's own is the last resort.
own=$(dirname "$(readlink -f "$(command -v wslcuda)")")
IFS=:
for folder in $PATH "$own" ~/.cache/wslcuda/uv-* ~/.cache/wslcuda/run-*/bin; do
    case $folder in */{folder} | .) continue ;; esac
    if [ -f "$folder/uv" ] && [ -x "$folder/uv" ]; then real=$folder/uv && break; fi
done
if [ -z "$real" ]; then
    echo "uv: not found. To have it in this environment, run: pip install uv" >&2
    exit 127
fi
# A sync obeys no constraint, so uv is asked what it would do.
case "${{UV_NO_SYNC-}}${{1-}}" in
    sync) plan=$("$real" "$@" --dry-run --no-progress 2>&1) ;;
    add | remove) plan=$("$real" sync --dry-run --no-progress 2>&1) ;;
    run) plan=$("$real" sync --inexact --dry-run --no-progress 2>&1) ;;
esac
synced=$(printf '%s\\n' "$plan" | sed -n 's/^Would [a-z]* project environment at: //p')
if [ "$synced" -ef {venv} ] && printf '%s\\n' "$plan" | grep -q '^ - torch=='; then
    echo "wslcuda: a sync would replace this environment's torch. Install with: wslcuda up ." >&2
    case " $* " in *" --dry-run "* | *" --check "*) ;; *) [ "$1" != sync ] || exit 1 ;; esac
    export UV_NO_SYNC=1
fi
exec "$real" "$@"
"""


def list_owned_paths(venv: str, python: str) -> List[str]:
    startup = f"{layout.get_site_packages(venv, python)}/{STARTUP_MODULE}"
    paths = [CONSTRAINTS, startup + ".py", startup + ".pth"]
    return paths if layout.is_windows(venv) else [*paths, ACTIVATE_HOOK, UV_GUARD]


def list_constraints(wanted: Pins) -> List[str]:
    pins = [f"{name}=={version}" for name, version in sorted(wanted["packages"].items())]
    return pins + list_caps(wanted)


def list_caps(wanted: Pins) -> List[str]:
    """Return the upper limits that this torch needs on other packages."""
    return sorted(extra for extra in wanted["extras"] if "<" in extra)


def list_torch_caps(torch: str, is_windows: bool) -> List[str]:
    """Return the limits that a torch needs on other packages, but does not declare."""
    release = parse_version(torch.partition("+")[0])[:3]
    if release < (2, 2):  # Its cpp_extension imports what setuptools 70 dropped.
        return ["numpy<2", "setuptools<70"]
    return ["numpy<2"] if release < (2, 3) or (is_windows and release <= (2, 4, 0)) else []


def cap_extras(extras: List[str], torch: str, is_windows: bool) -> List[str]:
    """Put this torch's limits on the extras that have none."""
    caps = {cap.partition("<")[0]: cap for cap in list_torch_caps(torch, is_windows)}
    capped = [caps.get(extra, extra) for extra in extras]
    # Before 70, setuptools builds no wheel by itself.
    return list(dict.fromkeys([*capped, "wheel"])) if "setuptools<70" in capped else capped


def render_owned_files(wanted: Target, python: str) -> Dict[str, str]:
    """Return the text of each file that is wholly ours, by its path in the environment."""
    venv, (folders, variables) = wanted["path"], build_activation(wanted)
    startup = _STARTUP.format(
        venv=venv,
        folders=folders,
        variables=variables,
        marker=MARKER,
        pip_conf=layout.get_pip_conf(venv),
        constraints="/" + CONSTRAINTS,
        no_pins="nul" if layout.is_windows(venv) else "/dev/null",
        unguarded=UNGUARDED,
        url=_get_constraints_url(venv),
    )
    if INCLUDE_PATH in variables:
        startup = startup.replace("\n_apply()\n", f"\n{_APPEND_TO_INCLUDE_PATH}_apply()\n")
    head = "# Written by wslcuda: pip and uv may not replace these."
    texts = (
        "\n".join([head, *list_constraints(wanted), ""]),
        startup.replace('":"', '";"') if layout.is_windows(venv) else startup,
        f"import {STARTUP_MODULE}\n" + _render_conda_lines(wanted.get("conda_prefix"), python),
        _render_activate_hook(folders, variables),
        _UV_GUARD.format(
            venv=shlex.quote(venv), url=shlex.quote(_get_constraints_url(venv)), folder=COMPILERS
        ),
    )
    return dict(zip(list_owned_paths(venv, python), texts))


def _render_conda_lines(prefix: Optional[str], python: str) -> str:
    """Return the .pth lines for conda's Python packages, which come after the environment's own.

    They need conda's libstdc++. That serves torch too, so it is loaded before torch loads another.
    """
    site, library = f"{prefix}/lib/python{python}/site-packages", f"{prefix}/lib/libstdc++.so.6"
    is_there = f"os.path.isdir({site!a}) and os.path.exists({library!a})"
    load = f"import os; {is_there} and __import__('ctypes').CDLL({library!a})"
    return f"{site}\n{load}\n" if prefix else ""


def build_activation(wanted: Target) -> Tuple[List[str], Dict[str, str]]:
    """Return the folders that go first on PATH, and the other variables."""
    return _list_path_folders(wanted), _build_variables(wanted)


def parse_activation(startup: str) -> Optional[Tuple[List[str], Dict[str, str]]]:
    """Read back what `build_activation` put into the start-up module, or None if it is damaged."""
    import ast  # Needless where there is no environment.

    literals = dict(re.findall(r"(?m)^(FOLDERS|VARIABLES) = (.*)", startup))
    try:
        folders = [str(folder) for folder in ast.literal_eval(literals["FOLDERS"])]
        assigned = ast.literal_eval(literals["VARIABLES"])
        if all(re.fullmatch(r"\w+", name, re.ASCII) for name in assigned):
            return folders, {name: str(value) for name, value in assigned.items()}
    except (KeyError, ValueError, SyntaxError, TypeError, AttributeError):
        pass
    return None


def unhook_activate(text: str) -> str:
    return "".join(line + "\n" for line in text.splitlines() if not line.endswith(_TAG))


def hook_activate(text: str, venv: str) -> str:
    """Return `bin/activate`, made to load our variables and to drop them on `deactivate`."""
    lines = unhook_activate(text).splitlines()
    restore = "    if command -v _wslcuda_restore >/dev/null 2>&1; then _wslcuda_restore; fi"
    for number, line in enumerate(lines):
        if re.match(r"deactivate\s*\(\)\s*\{\s*$", line):
            lines.insert(number + 1, restore + _TAG)
            break
    lines.append(". " + shlex.quote(f"{venv}/{ACTIVATE_HOOK}") + _TAG)
    return "\n".join(lines) + "\n"


def guard_pip_conf(text: str, venv: str) -> str:
    """Return `pip.conf` with our constraints beside the user's; unchanged if they are there."""
    import configparser  # Slow to import, and needless where there is no environment.

    config = configparser.RawConfigParser()
    try:
        config.read_string(text)
    except configparser.Error as error:
        reason = type(error).__name__  # Its message quotes the line, which may hold a password.
        message = f"pip cannot read {venv}/{layout.get_pip_conf(venv)} ({reason})"
        raise Problem("bad-environment", message) from None
    url = _get_constraints_url(venv)
    # Older environments have this key, which pip 25.3 refuses beside --no-build-isolation.
    is_stale = config.get("install", "build-constraint", fallback="") == url
    if is_stale:
        config.remove_option("install", "build-constraint")
    elif url in config.get("install", "constraint", fallback="").split():
        return text
    if not config.has_section("install"):
        config.add_section("install")
    for_all = config.get("global", "constraint", fallback="")
    user_constraints = _drop_our_constraints(
        config.get("install", "constraint", fallback=for_all).split()
    )
    config.set("install", "constraint", "\n".join([*user_constraints, url]))
    written = io.StringIO()
    config.write(written)
    return written.getvalue()


def unguard_pip_conf(text: str) -> str:
    """Return `pip.conf` without our URL, and without a key that then has no value."""
    text = re.sub(rf"[ \t]*file://\S*/{re.escape(CONSTRAINTS)}", "", text)
    return re.sub(r"(?m)^constraint *=[ \t]*\n(?![ \t]+\S)", "", text)


def _drop_our_constraints(constraint_files: List[str]) -> List[str]:
    return [path for path in constraint_files if not path.endswith("/" + CONSTRAINTS)]


def _get_constraints_url(venv: str) -> str:
    # Both pip and uv split this setting at spaces.
    return layout.to_url(f"{venv}/{CONSTRAINTS}")


def _list_path_folders(wanted: Target) -> List[str]:
    cuda_home = wanted["toolchain"]["cuda_home"]
    # Ours is first, so that a uv which is installed into the environment is guarded too.
    ours = [] if layout.is_windows(wanted["path"]) else [f"{wanted['path']}/{COMPILERS}"]
    toolkit = [cuda_home + "/bin"] if cuda_home else []
    conda = [f"{wanted['conda_prefix']}/bin"] if wanted.get("conda_prefix") else []
    return [*ours, layout.get_scripts_folder(wanted["path"]), *toolkit, *conda]


def _build_variables(wanted: Target) -> Dict[str, str]:
    values = {
        MARKER: wanted["path"],
        **selection.build_variables(wanted["toolchain"]),
        "TORCH_CUDA_ARCH_LIST": ";".join(wanted["arch_list"]),
        CONDA_PREFIX: wanted.get("conda_prefix"),
        **wanted.get("variables", {}),
    }
    return {name: value for name, value in values.items() if value}


def format_export(name: str, value: str) -> str:
    before = f'"${{{name}:+${name}:}}"' if name == INCLUDE_PATH else ""
    return f"export {name}={before}{shlex.quote(value)}"


def _render_activate_hook(folders: List[str], variables: Dict[str, str]) -> str:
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
        lines.append(format_export(name, value))
    # deactivate restores PATH by itself.
    lines += [
        f'export PATH={shlex.quote(":".join(folders))}":$PATH"',
        "hash -r 2>/dev/null || true",
    ]
    return "\n".join([*lines, ""])
