"""Fetch from an index, and tell "it has no such thing" from every way of getting no answer."""

import http.client
import ssl
import time
import urllib.error
import urllib.request
from urllib.parse import urlsplit

from wslcuda.solve.listing import DEFAULT_MIRROR, PROXY_FAILED, TLS_FAILED, UNREACHABLE
from wslcuda.target import Problem

SILENCE_S = 10
DEADLINE_S = 60
_RETRY_AFTER_S = 0.3
_MOST_BYTES = 256 << 20
_FAILURES = (OSError, ValueError, http.client.HTTPException)


def get(url: str, flag: str) -> bytes | None:
    """None where the server has no such thing. `flag` names a mirror for it."""
    try:
        try:
            return _read(url)
        except _FAILURES as error:
            if not _may_pass(error):
                raise
        time.sleep(_RETRY_AFTER_S)
        return _read(url)
    except _FAILURES as error:
        raise _explained(error, url, flag) from None


def size(url: str) -> int:
    """0 where the server does not say."""
    try:
        with _open(url, "HEAD") as response:
            return int(response.headers.get("Content-Length", 0))
    except _FAILURES:
        return 0


def _open(url: str, method: str = "GET") -> http.client.HTTPResponse:
    # Some CDNs turn urllib's own name away with a 403, which would read as "missing".
    request = urllib.request.Request(url, headers={"User-Agent": "wslcuda"}, method=method)
    opener = urllib.request.build_opener()
    response: http.client.HTTPResponse = opener.open(request, timeout=SILENCE_S)
    return response


def _read(url: str) -> bytes | None:
    deadline = time.monotonic() + DEADLINE_S
    try:
        with _open(url) as response:
            body = bytearray()
            while chunk := response.read1(1 << 20):
                body += chunk
                if time.monotonic() > deadline or len(body) > _MOST_BYTES:
                    raise TimeoutError("the answer does not end")
            if len(body) < int(response.headers.get("Content-Length", 0)):
                raise ConnectionResetError("the answer was cut short")
            return bytes(body)
    except urllib.error.HTTPError as error:
        with error:
            if error.code in (404, 410) or (error.code == 403 and _means_missing(error, url)):
                return None
        raise
    except urllib.error.URLError as error:
        if isinstance(error.reason, FileNotFoundError):
            return None
        raise


def _means_missing(forbidden: urllib.error.HTTPError, url: str) -> bool:
    """The public index says 403, in S3's words, for what it lacks. A filter says it in others."""
    is_in_between = _proxy(url) or (url.startswith(DEFAULT_MIRROR) and url.endswith("/"))
    return not is_in_between or b"<Code>AccessDenied</Code>" in forbidden.read(4096)


def _proxy(url: str) -> str | None:
    """The variable that sends `url` through a proxy. Its value may hold a password."""
    parts = urlsplit(url)
    is_used = parts.scheme in urllib.request.getproxies()
    return (
        f"{parts.scheme}_proxy"
        if is_used and not urllib.request.proxy_bypass(parts.netloc)
        else None
    )


def _may_pass(error: Exception) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code >= 500 or error.code == 429
    reason = getattr(error, "reason", error)
    return isinstance(reason, ConnectionResetError | http.client.IncompleteRead)


def _explained(error: Exception, url: str, flag: str) -> Problem:
    status = error.code if isinstance(error, urllib.error.HTTPError) else None
    cause = error.reason if isinstance(error, urllib.error.URLError) and not status else error
    proxy = _proxy(url)
    if isinstance(cause, ssl.SSLError):
        said = getattr(cause, "verify_message", None) or cause.reason or cause
        hint = "If a proxy inspects TLS here, point SSL_CERT_FILE at its CA certificate."
        return Problem(TLS_FAILED, "TLS to the index failed", [f"{url}: {said}"], hint)
    if proxy and isinstance(cause, ValueError | http.client.InvalidURL):
        return Problem(PROXY_FAILED, f"{proxy} is not a proxy's URL", hint=f"Check {proxy}.")
    evidence = [f"{url}: {cause}"]
    if status in (403, 407) or (proxy and status in (None, 502, 503, 504)):
        hint = f"Check {proxy or 'the proxy'}, or name a mirror with {flag}."
        return Problem(PROXY_FAILED, "a proxy did not get through to the index", evidence, hint)
    if status == 401:
        hint = f"Name a mirror that needs no login with {flag}."
        return Problem(UNREACHABLE, "the index asks for a login", evidence, hint)
    hint = f"Check the network, or name a mirror with {flag}."
    return Problem(UNREACHABLE, "the index does not answer", evidence, hint)
