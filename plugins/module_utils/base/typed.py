"""Provide `Literal` and `TypedDict` on every Python that a target may have."""

import sys

__all__ = ["Literal", "TypedDict"]

if sys.version_info >= (3, 8):
    from typing import Literal, TypedDict  # novermin
else:

    class _Literal:
        def __getitem__(self, values):
            return str

    Literal = _Literal()

    class TypedDict(dict):
        """Only type checkers read the fields, so a plain dict serves at run time."""

        def __init_subclass__(cls, total=True):
            pass

        def __new__(cls, *items, **fields):
            return dict(*items, **fields)
