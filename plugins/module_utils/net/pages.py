"""Read the links of an index's page, as HTML or as the JSON of PEP 691."""

import contextlib
import html
import html.parser
import json
import re
from typing import Callable, Dict, Iterator, List, NamedTuple, Optional, Tuple

# Each anchor is parsed by itself: html.parser takes quadratic time over unclosed tags.
_ANCHOR = re.compile(r"(?i)<a\s")
_MAX_TAG = 8192


class Link(NamedTuple):
    target: str  # As the page has it. It ends in #sha256=... if the page gives that.
    has_metadata: bool
    day: str = ""  # Of its upload, if the page says.
    is_yanked: bool = False


class _Anchor(html.parser.HTMLParser):
    """The tag that begins with "<a " and goes on with `rest`."""

    def __init__(self, rest: str) -> None:
        super().__init__()
        self.attributes: Dict[str, Optional[str]] = {}
        self.length = 0  # How much of `rest` is the tag.
        if ">" in rest:
            with contextlib.suppress(AssertionError, NotImplementedError):  # As for "<![".
                self.feed("<a " + rest[:_MAX_TAG])

    def handle_starttag(self, tag: str, attrs: List[Tuple[str, Optional[str]]]) -> None:
        if not self.length:
            self.attributes = dict(attrs)
            self.length = len(self.get_starttag_text() or "") - len("<a ")


def list_links(text: str, holding: str = "") -> Iterator[Link]:
    """Yield each link, or raise ValueError for JSON that is no list of files.

    A nightly page has 10,000 links, so HTML without a match of `holding` is not parsed.
    """
    if not _is_json(text):
        for rest in filter(re.compile(holding).search, _ANCHOR.split(text)[1:]):
            given = _Anchor(rest).attributes
            has_metadata = "data-core-metadata" in given or "data-dist-info-metadata" in given
            if given.get("href"):
                yield Link(
                    str(given["href"]).strip(),
                    has_metadata,
                    (given.get("data-upload-time") or "")[:10],
                    "data-yanked" in given,
                )
        return
    try:
        for file in json.loads(text)["files"]:
            sha256 = file["hashes"].get("sha256")
            target = file["url"].partition("#")[0] + (f"#sha256={sha256}" if sha256 else "")
            has_metadata = bool(file.get("core-metadata", file.get("dist-info-metadata")))
            yield Link(
                target, has_metadata, (file.get("upload-time") or "")[:10], bool(file.get("yanked"))
            )
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(error) from None


def replace_links(text: str, replace: Callable[[str], str]) -> str:
    """Return the page with each link replaced. In JSON, that is every value of a key `url`."""
    if not _is_json(text):
        head, *anchors = _ANCHOR.split(text)
        return "<a ".join([head, *(_replace_href(rest, replace) for rest in anchors)])

    def replace_url(fields: Dict[str, object]) -> object:
        url = fields.get("url")
        return {**fields, "url": replace(url)} if isinstance(url, str) else fields

    try:
        return json.dumps(json.loads(text, object_hook=replace_url))
    except (ValueError, RecursionError):
        return text  # Whoever asked for it will say what is wrong with it.


def _replace_href(rest: str, replace: Callable[[str], str]) -> str:
    anchor = _Anchor(rest)
    if not anchor.attributes.get("href"):
        return rest
    given = {**anchor.attributes, "href": replace(str(anchor.attributes["href"]).strip())}
    words = (f'{name}="{html.escape(value or "")}"' for name, value in given.items())
    return " ".join(words) + ">" + rest[anchor.length :]


def _is_json(text: str) -> bool:
    return text.lstrip().startswith("{")
