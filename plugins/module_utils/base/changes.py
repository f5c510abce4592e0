"""Declare what an Ansible module of ours reports."""

from typing import List

from .typed import TypedDict


class Changes(TypedDict, total=False):
    """A task has changed the host if it lists anything as `added` or `removed`."""

    added: List[str]
    removed: List[str]
    log: str
