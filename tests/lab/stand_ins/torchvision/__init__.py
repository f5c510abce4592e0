"""A stand-in for torchvision."""

from .version import __version__

__all__ = ["__version__"]
