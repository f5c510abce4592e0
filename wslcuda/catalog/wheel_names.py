"""Read from a wheel's name where it runs."""

import re
from dataclasses import dataclass

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from wslcuda.target.installers import wheel_names

# Each platform's wheel tag. Its group, if it matches, is the oldest glibc or macOS.
TAGS = {
    "linux-x86_64": r"(?:linux|manylinux\d+|manylinux_(\d+_\d+))_x86_64",
    "linux-aarch64": r"(?:linux|manylinux\d+|manylinux_(\d+_\d+))_aarch64",
    "windows-x86_64": r"win_amd64()",
    "macos-x86_64": r"macosx_(\d+_\d+)_(?:x86_64|universal2)",
    "macos-arm64": r"macosx_(\d+_\d+)_(?:arm64|universal2)",
}


@dataclass(frozen=True)
class WheelName:
    file_name: str
    project: str
    version: str
    tags: tuple[Tag, ...]

    @property
    def python_tags(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(f"{tag.interpreter}-{tag.abi}" for tag in self.tags))

    def match_platform(self, platform: str) -> tuple[str | None, str | None] | None:
        """Return the one Python and the oldest glibc or macOS that it needs there, if any.

        A wheel that is not for this platform gives None.
        """
        for tag in self.tags:
            match = re.fullmatch(TAGS[platform], tag.platform)
            if (match or tag.platform == "any") and re.fullmatch(r"py3\d*|cp3\d+", tag.interpreter):
                return _read_python(tag), match[1].replace("_", ".") if match and match[1] else None
        return None


def parse(source: str) -> WheelName:
    """Parse the name at the end of a path or a URL, or raise a ValueError."""
    name = wheel_names.parse_file_name(source)
    try:
        project, version, _, tags = parse_wheel_filename(name)
    except (InvalidWheelFilename, ValueError):
        raise ValueError(
            f"{name!r} is not a wheel's name; keep the one that it came with"
        ) from None
    return WheelName(name, project, str(version), tuple(sorted(tags, key=str)))


def _read_python(tag: Tag) -> str | None:
    if tag.interpreter.startswith("py") or tag.abi.startswith("abi3"):
        return None
    return "3." + tag.interpreter[3:] + ("t" if tag.abi.endswith("t") else "")
