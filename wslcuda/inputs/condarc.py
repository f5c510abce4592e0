"""Find the mirror of conda-forge that a user's conda settings name."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wslcuda.settings import locations
from wslcuda.target import Problem

_CHANNEL = "conda-forge"


class Mirror(NamedTuple):
    url: str
    source: str
    login: tuple[str, str, str] | None


def get_default_channel() -> str:
    """Return conda-forge's URL, as conda's own clients have it."""
    import rattler

    return rattler.Channel(_CHANNEL).base_url.rstrip("/")


def find_mirror(settings: Mapping[str, str]) -> tuple[Mirror | None, list[str]]:
    """Return the first mirror in these texts, which are by their places, and any warnings."""
    import yaml

    warnings = []
    for source, text in settings.items():
        try:
            document = yaml.load(text, yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError):
            warnings.append(f"{source} is not valid YAML, so no mirror is taken from it.")
            continue
        for url in _list_urls(document if isinstance(document, dict) else {}):
            if "/t/" in url:  # It would be shown, and be on micromamba's command line.
                message = f"{source} names a mirror of conda-forge with a token in its path"
                hint = "Name it with --conda-mirror, with the token as the URL's password."
                raise Problem("bad-setting", message, hint=hint)
            try:
                parsed = locations.parse_url(url)
            except ValueError as error:
                raise Problem("bad-setting", f"the conda mirror in {source}: {error}") from None
            return Mirror(str(parsed), source, getattr(parsed, "login", None)), warnings
    return None, warnings


def _list_urls(document: Mapping[str, object]) -> Iterator[str]:
    """Yield what each setting would make of the channel's name, the most particular first."""
    for key in ("mirrored_channels", "custom_multichannels"):
        yield from _list_texts(_get_for_channel(document.get(key)))
    for base in _list_texts(_get_for_channel(document.get("custom_channels"))):
        yield f"{base.rstrip('/')}/{_CHANNEL}"
    for channel in _list_texts(document.get("channels")):
        if "://" in channel and channel.rstrip("/").endswith("/" + _CHANNEL):
            yield channel
    for base in _list_texts(document.get("channel_alias")):
        yield f"{base.rstrip('/')}/{_CHANNEL}"


def _get_for_channel(by_channel: object) -> object:
    return by_channel.get(_CHANNEL) if isinstance(by_channel, dict) else None


def _list_texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str) and item]
