"""Read an index's project pages and its wheels' metadata."""

import email.parser
import re
from urllib.parse import urldefrag, urljoin

from packaging.requirements import InvalidRequirement, Requirement

from wslcuda.catalog import wheel_names
from wslcuda.index.listing import Wheel
from wslcuda.target.net import pages


def is_project_page(text: str, project: str) -> bool:
    """Tell a project's page from a login page, which also comes with status 200."""
    is_blank = not re.sub(r"<[^<>]*>|\s", "", text[: 1 << 16])
    return is_blank or bool(re.search(rf"{project}-\d|Links for", text, re.IGNORECASE))


def parse_wheels(text: str, url: str, platform: str) -> list[Wheel]:
    """List the page's wheels for `platform`."""
    suffix = rf"(?:{wheel_names.TAGS[platform]}|-any)\.whl"
    platform_suffix = re.compile(suffix + "$")
    wheels = []
    for link in _list_links(text, suffix):
        href = link.target.partition("#")[0]
        if not href.endswith(".whl") or not platform_suffix.search(href[-80:]):
            continue
        try:
            name, address = wheel_names.parse(href), urldefrag(urljoin(url, href)).url
        except ValueError:
            continue
        if needs := name.match_platform(platform):
            python, min_platform = needs
            wheels.append(
                Wheel(
                    name.project,
                    name.version,
                    python,
                    address,
                    link.has_metadata,
                    min_platform,
                    name.python_tags,
                )
            )
    return wheels


def _list_links(text: str, holding: str = "") -> list[pages.Link]:
    try:
        return list(pages.list_links(text, holding))
    except ValueError:
        return []


def parse_torch_requirement(metadata: bytes) -> str:
    for line in email.parser.BytesHeaderParser().parsebytes(metadata).get_all("Requires-Dist", []):
        try:
            requirement = Requirement(str(line))
        except InvalidRequirement:
            continue
        if requirement.name == "torch" and "extra" not in str(requirement.marker):
            return str(requirement.specifier)
    return ""
