"""Read enough OpenPGP (RFC 4880) to name and separate public keys: a bare distro has no gpg.

Signatures are apt's to verify.
"""

import base64
import hashlib
import re
from typing import Iterator, List, NamedTuple, Tuple

_PUBLIC_KEY = 6
_ARMOR = re.compile(rb"-----BEGIN PGP PUBLIC KEY BLOCK-----(.*?)-----END PGP", re.DOTALL)


class Key(NamedTuple):
    fingerprint: str
    packets: bytes


def read_keys(content: bytes) -> List[Key]:
    """Return each primary key of a binary or armored keyring, or raise ValueError."""
    keys: List[Key] = []
    for tag, packet, body in _split_packets(_dearmor(content)):
        if tag == _PUBLIC_KEY:
            keys.append(Key(_compute_fingerprint(body), packet))
        elif keys:
            keys[-1] = Key(keys[-1].fingerprint, keys[-1].packets + packet)
        else:
            raise ValueError("it does not begin with a public key")
    return keys


def armor(packets: bytes) -> bytes:
    checksum = 0xB704CE
    for byte in packets:
        checksum ^= byte << 16
        for _ in range(8):
            checksum = (checksum << 1) ^ (0x1864CFB if checksum & 0x800000 else 0)
    return (
        b"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n"
        + base64.encodebytes(packets)
        + b"="
        + base64.b64encode(checksum.to_bytes(3, "big"))
        + b"\n-----END PGP PUBLIC KEY BLOCK-----\n"
    )


def _dearmor(content: bytes) -> bytes:
    if content[:1] >= b"\x80":
        return content
    blocks = _ARMOR.findall(content)
    if content and not blocks:
        raise ValueError("it is not an OpenPGP key")
    return b"".join(
        base64.b64decode(b"".join(re.findall(rb"(?m)^([A-Za-z0-9+/]+=*)\s*$", block)))
        for block in blocks
    )


def _split_packets(data: bytes) -> Iterator[Tuple[int, bytes, bytes]]:
    start = 0
    while start < len(data):
        tag, header_size, body_size = _parse_header(data[start : start + 6].ljust(6, b"\0"))
        end = start + header_size + body_size
        if end > len(data):
            raise ValueError("it is cut short")
        yield tag, data[start:end], data[start + header_size : end]
        start = end


def _parse_header(head: bytes) -> Tuple[int, int, int]:
    if head[0] & 0xC0 == 0x80 and head[0] & 3 != 3:
        width = 1 << (head[0] & 3)
        return (head[0] >> 2) & 15, 1 + width, int.from_bytes(head[1 : 1 + width], "big")
    if head[0] & 0xC0 == 0xC0:
        tag = head[0] & 63
        if head[1] < 192:
            return tag, 2, head[1]
        if head[1] < 224:
            return tag, 3, ((head[1] - 192) << 8) + head[2] + 192
        if head[1] == 255:
            return tag, 6, int.from_bytes(head[2:], "big")
    raise ValueError("it holds a packet that no keyring has")


def _compute_fingerprint(body: bytes) -> str:
    if body[:1] != b"\x04" or len(body) > 0xFFFF:
        return "unknown"  # Not a version 4 key, so none of NVIDIA's.
    return hashlib.sha1(b"\x99" + len(body).to_bytes(2, "big") + body).hexdigest().upper()
