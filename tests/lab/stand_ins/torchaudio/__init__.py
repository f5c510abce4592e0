"""A stand-in for torchaudio."""

from .version import __version__

__all__ = ["__version__"]
