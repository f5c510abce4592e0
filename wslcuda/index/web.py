"""Fetch from an index, and tell "it has no such thing" from every way of getting no answer."""

import http.client
import ssl
import urllib.error
import urllib.request
from urllib.parse import urlsplit

from wslcuda.index.listing import DEFAULT_MIRROR
from wslcuda.target import Problem
from wslcuda.target.base import failure_hints
from wslcuda.target.net import http_client, network

SILENCE_S = 10
DEADLINE_S = 60
_TRIES = 2
_RETRY_AFTER_S = 0.3
MAX_PAGE_BYTES = 64 << 20
MAX_WHEEL_BYTES = 256 << 20


class Client:
    def __init__(self, settings: network.Network) -> None:
        self._network = settings

    def get(self, url: str, flag: str, max_bytes: int = MAX_PAGE_BYTES) -> bytes | None:
        """Return the body, or None if the server has no such thing. `flag` names a mirror."""
        try:
            return http_client.retry(
                lambda: self._read(url, max_bytes), _TRIES, _RETRY_AFTER_S, _is_transient
            )
        except http_client.FAILURES as error:
            raise _explain_error(error, url, flag, self._find_proxy_setting(url)) from None

    def fetch_size(self, url: str) -> int:
        """Return the size of what is at `url`, or 0 if the server does not say."""
        try:
            return http_client.fetch_size(self._network, url, SILENCE_S, "HEAD")
        except http_client.FAILURES:
            return 0

    def _read(self, url: str, max_bytes: int) -> bytes | None:
        try:
            return http_client.fetch(self._network, url, max_bytes, SILENCE_S, DEADLINE_S).body
        except urllib.error.HTTPError as error:
            with error:
                if error.code in (404, 410) or (error.code == 403 and self._is_missing(error, url)):
                    return None
            raise
        except urllib.error.URLError as error:
            if isinstance(error.reason, FileNotFoundError):
                return None
            raise

    def _is_missing(self, forbidden: urllib.error.HTTPError, url: str) -> bool:
        """Tell the 403 with which S3 answers for a missing file from that of a web filter."""
        may_be_filtered = self._find_proxy_setting(url) or (
            url.startswith(DEFAULT_MIRROR) and url.endswith("/")
        )
        return not may_be_filtered or b"<Code>AccessDenied</Code>" in forbidden.read(4096)

    def _find_proxy_setting(self, url: str) -> str | None:
        """Name the setting that sends `url` through a proxy, not its value: it may be secret."""
        parts, asked = urlsplit(url), self._network.proxies
        name = f"{parts.scheme}_proxy"
        is_set = parts.scheme in urllib.request.getproxies() if asked is None else name in asked
        if not is_set or http_client.bypasses_proxy(self._network, url):
            return None
        return name if asked is None else "--proxy"


def _is_transient(error: Exception) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code >= 500 or error.code == 429
    reason = getattr(error, "reason", error)
    return isinstance(reason, ConnectionResetError | http.client.IncompleteRead)


def _explain_error(error: Exception, url: str, flag: str, proxy: str | None) -> Problem:
    status = error.code if isinstance(error, urllib.error.HTTPError) else None
    cause = error.reason if isinstance(error, urllib.error.URLError) and not status else error
    if isinstance(cause, http_client.TooLarge):
        message = "something other than the index answers"
        return Problem("mirror-unreachable", message, [f"{url}: {cause}"], f"Check {flag}.")
    if isinstance(cause, ssl.SSLError):
        detail = getattr(cause, "verify_message", None) or cause.reason or cause
        hint = failure_hints.NAME_THE_CA
        problem = Problem(
            "corporate-tls-proxy", "TLS to the index failed", [f"{url}: {detail}"], hint
        )
        return failure_hints.explain(problem)
    if proxy and isinstance(cause, ValueError | http.client.InvalidURL):
        return Problem("proxy-failed", f"{proxy} is not a proxy's URL", hint=f"Check {proxy}.")
    evidence = [f"{url}: {cause}"]
    if status in (403, 407) or (proxy and status in (None, 502, 503, 504)):
        hint = f"Check {proxy or 'the proxy'}, or name a mirror with {flag}."
        return Problem("proxy-failed", "a proxy did not get through to the index", evidence, hint)
    if status == 401:
        hint = f"Give it in {flag}, as https://USER:PASSWORD@HOST/..., or in ~/.netrc."
        return Problem("mirror-unreachable", "the index asks for credentials", evidence, hint)
    hint = f"Check the network, or name a mirror with {flag}."
    return Problem("mirror-unreachable", "the index does not answer", evidence, hint)
