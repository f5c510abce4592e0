"""Read what a shared library links and which GPUs it holds kernels for, without loading it.

A host's Python may have nothing but the standard library, so this reads ELF's few needed fields.
"""

import mmap
import struct
from typing import Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

from ..base import files

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_DT_NEEDED = 1
_FATBIN = b"\x50\xed\x55\xba\x01\x00\x10\x00"
_PTX, _CODE = 1, 2


class Library(NamedTuple):
    path: str
    needed: List[str]
    kernels: Set[str]  # As compute capabilities, such as 8.6.
    ptx: Set[str]

    @property
    def links_torch(self) -> bool:
        return any(name.startswith(("libtorch", "libc10")) for name in self.needed)


def read(path: str, with_kernels: bool = True) -> Optional[Library]:
    """Return None for a file that is absent, damaged or no library."""
    try:
        with files.open_regular(path) as file, mmap.mmap(
            file.fileno(), 0, access=mmap.ACCESS_READ
        ) as content:
            if content[:6] != _ELF_64_LITTLE_ENDIAN:
                return None
            sections = _read_sections(content)
            span = sections.get(".nv_fatbin", (0, 0)) if with_kernels else (0, 0)
            entries = set(_read_fatbins(content, *span))
            kernels, ptx = (
                {f"{arch // 10}.{arch % 10}" for kind, arch in entries if kind == wanted}
                for wanted in (_CODE, _PTX)
            )
            return Library(path, _read_needed(content, sections), kernels, ptx)
    except (OSError, ValueError, IndexError, OverflowError, struct.error):
        return None


def _read_sections(content: mmap.mmap) -> Dict[str, Tuple[int, int]]:
    """Return the start and the end of each section."""
    (table,) = struct.unpack_from("<Q", content, 0x28)
    size, count, of_names = struct.unpack_from("<3H", content, 0x3A)
    rows = [struct.unpack_from("<I20xQQ", content, table + size * row) for row in range(count)]
    names = rows[of_names][1]
    return {_read_name(content, names + name): (start, start + n) for name, start, n in rows}


def _read_name(content: mmap.mmap, start: int) -> str:
    return content[start : start + 256].partition(b"\0")[0].decode("utf-8", "replace")


def _read_needed(content: mmap.mmap, sections: Dict[str, Tuple[int, int]]) -> List[str]:
    (start, end), (names, _) = (sections.get(name, (0, 0)) for name in (".dynamic", ".dynstr"))
    entries = (struct.unpack_from("<qQ", content, place) for place in range(start, end, 16))
    return [_read_name(content, names + value) for tag, value in entries if tag == _DT_NEEDED]


def _read_fatbins(content: mmap.mmap, start: int, end: int) -> Iterator[Tuple[int, int]]:
    """Yield the kind and the architecture of each entry."""
    place = content.find(_FATBIN, start, end)
    while place >= 0:
        (length,) = struct.unpack_from("<Q", content, place + 8)
        place += 16
        last = min(place + length, end)
        while place + 32 <= last:
            kind, header, payload, arch = struct.unpack_from("<H2xIQ12xI", content, place)
            yield kind, arch
            place += max(header + payload, 32)
        place = content.find(_FATBIN, last, end)
