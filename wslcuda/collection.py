"""Locate the Ansible collection: inside the wheel, or at the root of a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "_collection" if (PACKAGE / "_collection").is_dir() else PACKAGE.parent
TARGET_CODE = ROOT / "plugins" / "module_utils"


def expose(folder: Path) -> Path:
    """Make `folder` a collections path that holds this collection."""
    link = folder / "ansible_collections" / "wslcuda" / "gpu"
    link.parent.mkdir(parents=True, exist_ok=True)
    if not link.is_symlink():
        link.symlink_to(ROOT)
    return folder
