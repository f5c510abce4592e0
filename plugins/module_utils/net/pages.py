"""Read the links of an index's page, as HTML or as the JSON of PEP 691."""

import html
import json
import re
from typing import Callable, Dict, Iterator, NamedTuple

# Not html.parser: it takes ten times as long, and a nightly page has 10,000 links.
_ANCHOR = re.compile(
    r"""(?i)(<a\s(?:[^<>"']|"[^"]{0,4096}"|'[^']{0,4096}'){0,4096}?\bhref\s*=\s*["']?)"""
    r"""([^"'\s>]+)((?:["'](?:[^<>"]|"[^"]{0,4096}"){0,4096})?)"""
)


class Link(NamedTuple):
    target: str  # As the page has it. It ends in #sha256=... if the page gives that.
    has_metadata: bool


def list_links(text: str) -> Iterator[Link]:
    """Yield each link, or raise ValueError for JSON that is no list of files."""
    if not _is_json(text):
        for before, target, after in _ANCHOR.findall(text):
            has_metadata = re.search("data-(core|dist-info)-metadata", before + after)
            yield Link(html.unescape(target), bool(has_metadata))
        return
    try:
        for file in json.loads(text)["files"]:
            sha256 = file["hashes"].get("sha256")
            target = file["url"].partition("#")[0] + (f"#sha256={sha256}" if sha256 else "")
            yield Link(target, bool(file.get("core-metadata", file.get("dist-info-metadata"))))
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(error) from None


def replace_links(text: str, replace: Callable[[str], str]) -> str:
    """Return the page with each link replaced. In JSON, that is every value of a key `url`."""
    if not _is_json(text):
        return _ANCHOR.sub(
            lambda link: (
                link.group(1) + html.escape(replace(html.unescape(link.group(2)))) + link.group(3)
            ),
            text,
        )

    def replace_url(fields: Dict[str, object]) -> object:
        url = fields.get("url")
        return {**fields, "url": replace(url)} if isinstance(url, str) else fields

    try:
        return json.dumps(json.loads(text, object_hook=replace_url))
    except (ValueError, RecursionError):
        return text  # Whoever asked for it will say what is wrong with it.


def _is_json(text: str) -> bool:
    return text.lstrip().startswith("{")
