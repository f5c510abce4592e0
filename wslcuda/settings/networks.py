"""Work out the proxies, certificates and logins that a request means, here and on a host."""

import ipaddress
import os
from functools import cache
from urllib.parse import urlsplit

from wslcuda import stored
from wslcuda.results import UsageError
from wslcuda.settings.request import Request
from wslcuda.target.base import files
from wslcuda.target.net import network


def build_local_network(request: Request) -> network.Network:
    """Return the settings for reading the index, without a stored proxy that may be a host's."""
    is_for_here = (
        request.before_relay or "proxy" in request.typed or not (request.host or request.inventory)
    )
    ambient = network.read_ambient()
    proxies = _choose_proxies(request, ambient["proxies"]) if is_for_here else None
    return _build_network(request, proxies, ambient["certificates"])


def build_host_network(
    request: Request, theirs: network.Ambient, shares_loopback: bool, is_local: bool
) -> network.Network:
    """Return a host's settings. `theirs`, from its own environment, outranks ours."""
    ours = network.read_proxies(os.environ)
    urls = [url for name, url in ours.items() if name != "no_proxy"]
    if not shares_loopback and any(map(_is_loopback_url, urls)):
        ours = {}
    ambient = theirs["proxies"] if set(theirs["proxies"]) - {"no_proxy"} else ours
    asked = _choose_proxies(request, ambient)
    # Even the system's own bundle: the company's CA may be in this machine's alone.
    paths = [] if is_local else [os.environ.get(name) for name in network.CA_VARIABLES]
    texts = (files.read_text(path) or "" for path in dict.fromkeys(paths) if path)
    certificates = [*theirs["certificates"], *network.extract_certificates("".join(texts))]
    return _build_network(request, ambient if asked is None else asked, certificates)


def _choose_proxies(request: Request, ambient: dict[str, str]) -> dict[str, str] | None:
    url = request.proxy
    if url:
        url = network.Network(logins=request.logins).insert_login(url)
    return network.build_proxies(url, ambient)


def _build_network(
    request: Request, proxies: dict[str, str] | None, certificates: list[str]
) -> network.Network:
    usable = filter(
        _is_certificate, dict.fromkeys([*certificates, *_read_ca_file(request.ca_file)])
    )
    exceptions = (proxies or {}).get("no_proxy", "")
    address = urlsplit(request.cuda_mirror or "").hostname or ""
    if proxies and address and network.is_in_no_proxy_range(address, exceptions):
        proxies = proxies | {"no_proxy": f"{exceptions},{address}"}  # apt knows no ranges.
    return network.Network(proxies, "".join(usable), request.logins)


def _read_ca_file(path: str | None) -> list[str]:
    if path is None:
        return []
    try:
        raw = stored.read_bytes(path, 4 << 20)
    except UsageError as error:
        raise UsageError("--ca-file: " + error.error.message, error.error.hint) from None
    import ssl

    # Windows exports DER by default.
    certificates = network.extract_certificates(raw.decode("latin-1")) or [
        ssl.DER_cert_to_PEM_cert(raw)
    ]
    if not all(map(_is_certificate, certificates)):
        raise UsageError(f"--ca-file: {path} holds no certificate, or a damaged certificate")
    return certificates


@cache
def _is_certificate(text: str) -> bool:
    import ssl  # Slow to import, and most runs have no certificate of their own.

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, ValueError, TypeError):
        return False
    return True


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_loopback_url(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url if "://" in url else "//" + url).hostname or "")
    except ValueError:
        return False
