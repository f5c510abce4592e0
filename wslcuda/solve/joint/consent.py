"""Settle which indexes may be asked. One that a project's file names needs consent first."""

import re
from collections.abc import Sequence

import msgspec

from wslcuda.inputs import locked_lines
from wslcuda.inputs.declared import Declared, FileIndex, NeedsConsent
from wslcuda.inputs.requirements_txt import match_torch_index
from wslcuda.machine.model import Machine, Remembered
from wslcuda.settings.request import Request
from wslcuda.solve import remembered
from wslcuda.solve.joint.uv import Uv
from wslcuda.target.envs.venv_state import MATCHED_SET


def settle(declared: Declared, request: Request, machine: Machine, uv: Uv) -> Declared:
    """Add the user's own indexes, leave out PyPI's other names, and mark those without consent.

    Where somebody can be asked, raise NeedsConsent for those instead.
    """
    indexes = [*declared.indexes, *_list_locks_indexes(declared, request)]
    declared = msgspec.structs.replace(declared, users_indexes=uv.users_indexes)
    if not indexes:
        return declared
    # pipenv and uv write PyPI's URL out, and the user's mirror stands for that too.
    pypi = {uv.find_default_index().rstrip("/"), uv.options["pypi_mirror"]}
    indexes = [each for each in indexes if each.kind == "flat" or each.url.rstrip("/") not in pypi]
    waiting = _select_waiting(indexes, request, machine, uv)
    if waiting and request.index_consent == "ask":
        raise NeedsConsent(waiting)
    return msgspec.structs.replace(
        declared,
        indexes=[msgspec.structs.replace(each, is_waiting=each in waiting) for each in indexes],
        lines=[
            msgspec.structs.replace(line, index=None)
            if (line.index or "").rstrip("/") in pypi - {""}
            else line
            for line in declared.lines
        ],
    )


def list_unasked(declared: Declared) -> tuple[str, ...]:
    """List the packages that an index without consent may have, so that PyPI's are no answer."""
    waiting = {index.url: index.kind for index in declared.indexes if index.is_waiting}
    is_blind = bool({"extra", "default"} & {*waiting.values()} or (waiting and declared.no_index))
    lines = (line for line in declared.lines if line.is_from_index and line.name not in MATCHED_SET)
    return tuple(
        dict.fromkeys(str(line.name) for line in lines if is_blind or line.index in waiting)
    )


def _list_locks_indexes(declared: Declared, request: Request) -> list[FileIndex]:
    """List those that only the lock names, as when its author's own settings had them."""
    if not declared.lock or request.bundle:
        return []
    named = {index.url.rstrip("/") for index in declared.indexes}
    urls = dict.fromkeys(each.index for each in declared.lock.packages)
    return [
        FileIndex(url, declared.lock.path)
        for url in urls
        if url and re.fullmatch(r"https?://[^\s@]+", url) and url.rstrip("/") not in named
        if not match_torch_index(url, request.torch_mirror)
    ]


def _select_waiting(
    indexes: Sequence[FileIndex], request: Request, machine: Machine, uv: Uv
) -> list[FileIndex]:
    if request.index_consent == "given":
        return []
    venv = remembered.find_venv(request, machine)
    earlier = machine.record.environments.get(venv or "", Remembered()).indexes
    own = {index.url for index in uv.users_indexes}
    return [
        index
        for index in indexes
        if not index.url.startswith("file:")
        and index.url.rstrip("/") not in own
        and locked_lines.hash_url(index.url) not in earlier
    ]
