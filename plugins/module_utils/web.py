"""Open a URL by a host's network settings. Apart from those, because ssl is slow to import."""

import base64
import http.client
import ssl
import urllib.request
from typing import List, Optional

from . import causes
from .network import Network
from .problem import Json, Problem

FAILURES = (OSError, ValueError, http.client.HTTPException)


def open_url(
    way: Network, url: str, timeout: float, method: str = "GET", headers: Optional[Json] = None
) -> http.client.HTTPResponse:
    # Some CDNs turn urllib's own name away with a 403, which would read as "missing".
    headers = {"User-Agent": "wslcuda", **(headers or {})}
    request = urllib.request.Request(url, headers=headers, method=method)
    handlers: List[urllib.request.BaseHandler] = [_Login(way)]
    if way.proxies is not None:
        by_scheme = {name[: -len("_proxy")]: value for name, value in way.proxies.items()}
        handlers.append(urllib.request.ProxyHandler(by_scheme))
    if way.certificates:
        context = ssl.create_default_context()
        context.load_verify_locations(cadata=way.certificates)
        handlers.append(urllib.request.HTTPSHandler(context=context))
    opener = urllib.request.build_opener(*handlers)
    response: http.client.HTTPResponse = opener.open(request, timeout=timeout)
    return response


class _Login(urllib.request.BaseHandler):
    def __init__(self, network: Network) -> None:
        self._network = network

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        login = self._network.login(request.full_url)
        if login:
            token = base64.b64encode(":".join(login).encode()).decode()
            request.add_unredirected_header("Authorization", "Basic " + token)
        return request

    https_request = http_request


def failure(message: str, url: str, error: Exception, hint: Optional[str]) -> Problem:
    # A URL that is wrong is quoted in its error, and may be the proxy's, with a password.
    is_bad_url = isinstance(error, (ValueError, http.client.InvalidURL))
    reason = error if hasattr(error, "code") else getattr(error, "reason", error)
    said = (
        "it or the proxy's is no URL" if is_bad_url and not isinstance(error, OSError) else reason
    )
    return causes.explained(Problem("mirror-unreachable", message, [f"{url}: {said}"], hint))
