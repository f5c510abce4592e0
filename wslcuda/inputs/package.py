"""What a Python package says of itself, in pyproject.toml, setup.cfg or setup.py."""

from msgspec import Struct


class Package(Struct, frozen=True):
    name: str | None = None
    requires: list[str] | None = None
    """Lines of a requirements file. None if only running its code could tell."""
    extras: dict[str, list[str]] = {}
    """Its extras and its dependency groups."""
    python: str | None = None
    is_built: bool = True
    """Whether it is to be installed itself."""
