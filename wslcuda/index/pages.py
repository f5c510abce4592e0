"""Read an index's project pages and its wheels' metadata."""

import email.parser
import html
import re
from urllib.parse import unquote, urldefrag, urljoin

from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from wslcuda.solve.listing import Wheel

# Each platform's wheel tag. Its group, if it matches, is the oldest glibc or macOS.
_TAGS = {
    "linux-x86_64": r"(?:linux|manylinux\d+|manylinux_(\d+_\d+))_x86_64",
    "linux-aarch64": r"(?:linux|manylinux\d+|manylinux_(\d+_\d+))_aarch64",
    "windows-x86_64": r"win_amd64()",
    "macos-x86_64": r"macosx_(\d+_\d+)_x86_64",
    "macos-arm64": r"macosx_(\d+_\d+)_arm64",
}
# Not html.parser: it takes ten times as long, and a nightly page has 10,000 links.
_LINK = re.compile(r"""<a\s[^<>]{0,4096}>""", re.IGNORECASE)
_HREF = re.compile(r"""\bhref\s*=\s*["']?([^"'\s>]+)""", re.IGNORECASE)


def is_project_page(text: str, project: str) -> bool:
    """A login page of a proxy or a hotel's network also comes with status 200."""
    is_blank = not re.sub(r"<[^<>]*>|\s", "", text[: 1 << 16])
    return is_blank or bool(re.search(rf"{project}-\d|Links for", text, re.IGNORECASE))


def wheels(text: str, url: str, platform: str) -> list[Wheel]:
    """The page's wheels for `platform`."""
    ours = re.compile(rf"(?:{_TAGS[platform]}|-any)\.whl$")
    found = []
    for link in _LINK.finditer(text):
        target = _HREF.search(link.group())
        href = html.unescape(target.group(1)).partition("#")[0] if target else ""
        if not href.endswith(".whl") or not ours.search(href[-80:]):
            continue
        try:
            project, version, _, tags = parse_wheel_filename(unquote(href.rpartition("/")[2]))
            address = urldefrag(urljoin(url, href)).url
        except (InvalidWheelFilename, ValueError):
            continue
        has_metadata = bool(re.search("data-(core|dist-info)-metadata", link.group()))
        for tag in sorted(tags, key=str):
            match = re.fullmatch(_TAGS[platform], tag.platform)
            if (match or tag.platform == "any") and re.fullmatch(r"py3|cp3\d+", tag.interpreter):
                floor = match.group(1).replace("_", ".") if match and match.group(1) else None
                found.append(
                    Wheel(project, str(version), _python(tag), address, has_metadata, floor)
                )
                break
    return found


def _python(tag: Tag) -> str | None:
    if tag.interpreter == "py3" or tag.abi == "abi3":
        return None
    return "3." + tag.interpreter[3:] + "t" * tag.abi.endswith("t")


def torch_requirement(metadata: bytes) -> str:
    for line in email.parser.BytesHeaderParser().parsebytes(metadata).get_all("Requires-Dist", []):
        try:
            requirement = Requirement(str(line))
        except InvalidRequirement:
            continue
        if requirement.name == "torch" and "extra" not in str(requirement.marker):
            return str(requirement.specifier)
    return ""
