"""Let an environment import an image's torch, and never write into that image.

Each of the image's packages gets a .dist-info in the environment whose RECORD lists none of the
image's files. So pip and uv count it as installed, and replacing it touches only the environment.
An import hook finds its modules in the image, after the environment's own. No link leads there.
"""

import base64
import configparser
import contextlib
import hashlib
import os
import re
import shlex
from typing import Dict, List, Optional

from ..base import distributions, files, image_hook, layout
from ..base.problem import Problem
from . import image as images
from . import venv_backup
from .states import Layer, VenvState
from .venv_options import Image

_HOOK = '''\
"""Written by wslcuda: finds the packages that this environment takes from another Python."""

import sys
from importlib.machinery import PathFinder

PYTHON = {python!a}
FOLDERS = {folders!a}


class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [FOLDERS[name]]) if name in FOLDERS else None


sys.meta_path.append(Finder)
'''
# As pip writes it for a path with spaces: sh starts the Python, to which that line is a string.
_SCRIPT = """\
#!/bin/sh
'''exec' {python} "$0" "$@"
' '''
import sys
import {module}
sys.exit({module}.{function}())
"""


def observe(venv: str) -> Optional[Layer]:
    python = image_hook.read(venv, "PYTHON")
    if not isinstance(python, str):
        return None
    return {"python": python, "names": sorted(image_hook.list_stubs(venv))}


def is_current(state: VenvState, image: Optional[Image]) -> bool:
    """Tell whether an environment is on that image as the image is now, or else on none."""
    if not (image and "layer" in state):
        return not (image or "layer" in state)
    names = state["layer"]["names"]
    return (image["python"], True) == (state["layer"]["python"], "torch" in names) and all(
        state["packages"][name] == image["packages"].get(name) for name in names
    )


def predict(state: VenvState, image: Optional[Image]) -> VenvState:
    """Return the state that an environment has once it is on that image, or on none."""
    if is_current(state, image):
        return {**state, "image": image} if image else state
    taken = state["layer"]["names"] if "layer" in state else []
    own = {name: each for name, each in state.get("packages", {}).items() if name not in taken}
    after: VenvState = {**state, "packages": own, "additions": {}, "pins": {}}
    if not image:
        return after
    packages = {**image["packages"], **own}
    return {
        **after,
        "state": "venv",
        "python": image["version"],
        "image": image,
        "packages": packages,
        "pins": {name: packages[name] for name in images.MATCHED_SET if name in packages},
        "torch_cuda": image["torch_cuda"],
    }


def require_image(python: str) -> Image:
    image = images.describe(python)
    if image is None:
        raise Problem("bad-environment", f"{python} has no CUDA build of torch")
    return image


def write(venv: str, version: str, python: Optional[str], wanted: Dict[str, str]) -> None:
    """Put the environment on that Python's packages, or on none. `wanted` is its matched set."""
    site = layout.get_site_packages(venv, version)
    stale = {path for stub in image_hook.list_stubs(venv).values() for path in stub.list_paths()}
    venv_backup.remove_files(
        venv, {*stale, f"{site}/{image_hook.MODULE}.py", f"{site}/{image_hook.MODULE}.pth"}
    )
    if python is None:
        return
    packages, own, folders = images.list_packages(python), distributions.list_installed(venv), {}
    for name, package in packages.items():
        is_wanted = name not in images.MATCHED_SET or wanted.get(name) == package.version
        if is_wanted and name not in own:
            _write_stub(venv, site, name, package, images.list_requirements(name, packages))
            folders.update(dict.fromkeys(package.list_modules(), package.site))
    hook = _HOOK.format(python=python, folders=folders)
    files.write(f"{venv}/{site}/{image_hook.MODULE}.py", hook.encode())
    files.write(f"{venv}/{site}/{image_hook.MODULE}.pth", f"import {image_hook.MODULE}\n".encode())


def _write_stub(
    venv: str, site: str, name: str, package: images.Package, requires: List[str]
) -> None:
    folder = f"{name.replace('-', '_')}-{package.version}.dist-info"
    about = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {package.version}"]
    texts = {
        f"{folder}/METADATA": "\n".join(
            [*about, *("Requires-Dist: " + each for each in requires), ""]
        ),
        f"{folder}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{folder}/entry_points.txt": package.read("entry_points.txt"),
        **_render_scripts(venv, package.read("entry_points.txt")),
        f"{folder}/INSTALLER": image_hook.INSTALLER,  # Last: a file that is newer counts as edited.
    }
    rows = [f"{folder}/RECORD,,"]
    for path, text in texts.items():
        content = files.encode(text)
        files.write(f"{venv}/{site}/{path}", content, 0o755 if path.startswith("..") else 0o644)
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        rows.append(f"{path},sha256={digest},{len(content)}")
    files.write(f"{venv}/{site}/{folder}/RECORD", files.encode("\n".join([*rows, ""])))


def _render_scripts(venv: str, entry_points: str) -> Dict[str, str]:
    """Return each command, such as torchrun. The image's own would start the image's Python."""
    config, scripts = configparser.RawConfigParser(delimiters=("=",)), {}
    with contextlib.suppress(configparser.Error):
        config.read_string(entry_points)
        for name, target in config.items("console_scripts"):
            match = re.match(r"([\w.]+) *: *([\w.]+)", target)
            is_free = re.fullmatch(r"\w[\w.-]*", name) and not os.path.lexists(f"{venv}/bin/{name}")
            if match and is_free:
                scripts["../../../bin/" + name] = _SCRIPT.format(
                    python=shlex.quote(layout.get_python(venv)),
                    module=match.group(1),
                    function=match.group(2),
                )
    return scripts
