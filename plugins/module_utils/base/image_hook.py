"""Read which packages an environment takes from an image, without running it. See envs/layer.py."""

import contextlib
import glob
import re
from typing import Dict, Optional

from . import distributions, files

MODULE = "_wslcuda_image"
INSTALLER = "wslcuda-image\n"


def read(venv: str, name: str) -> object:
    """Return one of the hook's constants."""
    for path in glob.glob(f"{glob.escape(venv)}/lib/python3*/site-packages/{MODULE}.py"):
        import ast  # Needless for most environments.

        with contextlib.suppress(ValueError, SyntaxError, IndexError):
            return ast.literal_eval(
                re.findall(rf"(?m)^{name} = (.*)", files.read_text(path) or "")[0]
            )
    return None


def list_stubs(venv: str) -> Dict[str, distributions.Distribution]:
    return {
        name: package
        for name, package in distributions.list_installed(venv).items()
        if files.read_text(f"{venv}/{package.folder}/INSTALLER") == INSTALLER
    }


def find_site(venv: str, name: str) -> Optional[str]:
    """Return the image's folder that has a package, unless the environment has its own."""
    folders = read(venv, "FOLDERS")
    return folders.get(name) if isinstance(folders, dict) and name in list_stubs(venv) else None
