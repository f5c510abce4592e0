"""Open a URL by a host's network settings. Apart from those, because ssl is slow to import."""

import base64
import contextlib
import http.client
import netrc
import ssl
import urllib.request
from typing import Any, Dict, List, Optional, Tuple
from urllib.parse import urlsplit

from ..base import failure_hints
from ..base.problem import Json, Problem
from . import network
from .deadline import Deadline as Deadline
from .network import Network

FAILURES = (OSError, ValueError, http.client.HTTPException)
DEADLINE_S = 60


def open_url(
    way: Network,
    url: str,
    timeout: float,
    method: str = "GET",
    headers: Optional[Json] = None,
    deadline: Optional[Deadline] = None,
) -> http.client.HTTPResponse:
    """`timeout` bounds each silence, and `deadline` the whole, redirects and body included."""
    deadline = deadline or Deadline(DEADLINE_S)
    # Some CDNs turn urllib's own name away with a 403, which would read as "missing".
    headers = {"User-Agent": "wslcuda", **(headers or {})}
    request = urllib.request.Request(url, headers=headers, method=method)
    handlers: List[urllib.request.BaseHandler] = [
        _LoginHandler(way),
        _ProxyHandler(way),
        _RedirectHandler(),
    ]
    handlers += [_HttpHandler(deadline), _HttpsHandler(way, deadline)]
    opener = urllib.request.build_opener(*handlers)
    response: http.client.HTTPResponse = opener.open(request, timeout=timeout)
    return response


def get_proxies_by_scheme(way: Network) -> Dict[str, str]:
    """Return the proxies as urllib names them: http, https, and no for the exceptions."""
    if way.proxies is None:
        return urllib.request.getproxies()
    return {name[: -len("_proxy")]: value for name, value in way.proxies.items()}


def bypasses_proxy(way: Network, url: str) -> bool:
    parts, exceptions = urlsplit(url), get_proxies_by_scheme(way).get("no", "")
    is_named = urllib.request.proxy_bypass(parts.netloc)
    return bool(is_named) or network.is_in_no_proxy_range(parts.hostname or "", exceptions)


class _LoginHandler(urllib.request.BaseHandler):
    def __init__(self, way: Network) -> None:
        self._network = way

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        login = self._network.find_login(request.full_url) or _find_netrc_login(request.full_url)
        if login:
            token = base64.b64encode(":".join(login).encode()).decode()
            request.add_unredirected_header("Authorization", "Basic " + token)
        return request

    https_request = http_request


def _find_netrc_login(url: str) -> Optional[Tuple[str, str]]:
    """Look up this very host: a `default` entry would send its password to every server."""
    for path in network.build_netrc_variables().values():
        with contextlib.suppress(OSError, ValueError, netrc.NetrcParseError):
            entry = netrc.netrc(path).hosts.get(urlsplit(url).hostname or "")
            return (entry[0], entry[2] or "") if entry else None
    return None


class _ProxyHandler(urllib.request.ProxyHandler):
    def __init__(self, way: Network) -> None:
        super().__init__(get_proxies_by_scheme(way))
        self._network = way

    def proxy_open(self, req: urllib.request.Request, proxy: str, type: str) -> Any:
        if bypasses_proxy(self._network, req.full_url):
            return None
        return super().proxy_open(req, proxy, type)


class _HttpHandler(urllib.request.HTTPHandler):
    def __init__(self, deadline: Deadline) -> None:
        super().__init__()
        self._deadline = deadline

    def http_open(self, req: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(self._deadline.bind(http.client.HTTPConnection), req)


class _HttpsHandler(urllib.request.HTTPSHandler):
    def __init__(self, way: Network, deadline: Deadline) -> None:
        # Not the parent's own, which reads every CA of the system's, also for plain HTTP.
        urllib.request.AbstractHTTPHandler.__init__(self)
        self._certificates, self._deadline = way.certificates, deadline

    def https_open(self, req: urllib.request.Request) -> http.client.HTTPResponse:
        context = ssl.create_default_context()
        # Python 3.13 rejects company CAs that curl and uv accept. Chain and name are still checked.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self._certificates:
            context.load_verify_locations(cadata=self._certificates)
        return self.do_open(self._deadline.bind(http.client.HTTPSConnection), req, context=context)


class _RedirectHandler(urllib.request.HTTPRedirectHandler):
    def http_error_308(self, req: Any, fp: Any, code: int, msg: str, headers: Any) -> Any:
        """Follow it as a 307, which is the same to a GET. urllib knows 308 only from 3.11."""
        return self.http_error_307(req, fp, 307, msg, headers)


def explain_failure(message: str, url: str, error: Exception, hint: Optional[str]) -> Problem:
    # A URL that is wrong is quoted in its error, and may be the proxy's, with a password.
    is_bad_url = isinstance(error, (ValueError, http.client.InvalidURL))
    reason = error if hasattr(error, "code") else getattr(error, "reason", error)
    said = (
        "it or the proxy's is no URL" if is_bad_url and not isinstance(error, OSError) else reason
    )
    return failure_hints.explain(Problem("mirror-unreachable", message, [f"{url}: {said}"], hint))
