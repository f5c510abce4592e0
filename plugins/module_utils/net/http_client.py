"""Open URLs with a host's network settings. It is apart from `network`, as ssl loads slowly."""

import base64
import contextlib
import functools
import http.client
import netrc
import os
import ssl
import time
import urllib.request
from typing import IO, Callable, Dict, List, Mapping, NamedTuple, Optional, Tuple, TypeVar
from urllib.parse import urlsplit

from ..base import failure_hints, files
from ..base.problem import Problem
from . import network
from .deadline import Deadline as Deadline
from .network import Network

FAILURES = (OSError, ValueError, http.client.HTTPException)
DEADLINE_S = 60

T = TypeVar("T")
FindLogin = Callable[[str], Optional[Tuple[str, str]]]


class Answer(NamedTuple):
    body: bytes
    url: str  # After any redirect.
    status: int


class TooLarge(ValueError):
    pass


def fetch(
    settings: Network,
    url: str,
    most_bytes: int,
    silence_s: float = 30,
    limit_s: Optional[float] = None,
    headers: Optional[Mapping[str, str]] = None,
    logins: Optional[FindLogin] = None,
) -> Answer:
    """Return the whole of a small answer, or raise one of the FAILURES."""
    deadline = Deadline(limit_s or DEADLINE_S)
    with open_url(settings, url, silence_s, "GET", headers, deadline, logins) as response:
        body, announced = bytearray(), int(response.headers.get("Content-Length") or 0)
        while max(announced, len(body)) <= most_bytes:
            chunk = response.read1(1 << 20)
            if not chunk:
                require_whole(len(body), announced)
                return Answer(bytes(body), response.geturl(), response.status)
            body += chunk
    raise TooLarge(f"the answer is larger than {files.format_limit(most_bytes)}")


def require_whole(received: int, announced: int) -> None:
    if received < announced:
        raise ConnectionResetError("the answer was cut short")


def is_absent(error: Exception) -> bool:
    """Tell whether a failure means that there is no such file. S3 says so with a 403."""
    is_no_file = isinstance(getattr(error, "reason", None), FileNotFoundError)
    return is_no_file or getattr(error, "code", None) in (403, 404, 410)


def open_url(
    settings: Network,
    url: str,
    timeout: float,
    method: str = "GET",
    headers: Optional[Mapping[str, str]] = None,
    deadline: Optional[Deadline] = None,
    logins: Optional[FindLogin] = None,
) -> http.client.HTTPResponse:
    """Send a request and return the response.

    `timeout` bounds each silence, and `deadline` the whole, redirects and body included.
    `logins` takes the place of the mirrors' logins and of netrc, for each redirect too.
    """
    deadline = deadline or Deadline(DEADLINE_S)
    # Some CDNs turn urllib's own name away with a 403, which would read as "missing".
    headers = {"User-Agent": "wslcuda", **(headers or {})}
    request = urllib.request.Request(settings.route(url), headers=headers, method=method)
    handlers: List[urllib.request.BaseHandler] = [
        _LoginHandler(logins or functools.partial(find_login, settings)),
        _ProxyHandler(settings),
        _RedirectHandler(),
    ]
    handlers += [_HttpHandler(deadline), _HttpsHandler(settings, deadline)]
    opener = urllib.request.build_opener(*handlers)
    response: http.client.HTTPResponse = opener.open(request, timeout=timeout)
    return response


def fetch_size(
    settings: Network, url: str, timeout: float, method: str, logins: Optional[FindLogin] = None
) -> int:
    """Return the size of what is at `url` without reading it, or 0 if the server does not say."""
    with open_url(settings, url, timeout, method, logins=logins) as response:
        return int(response.headers.get("Content-Length") or 0)


def retry(
    attempt: Callable[[], T], tries: int, pause_s: float, is_transient: Callable[[Exception], bool]
) -> T:
    """Call `attempt` up to `tries` times, for as long as it fails in a way that may pass."""
    for _ in range(tries - 1):
        try:
            return attempt()
        except FAILURES as error:
            if not is_transient(error):
                raise
        time.sleep(pause_s)
    return attempt()


def get_proxies_by_scheme(settings: Network) -> Dict[str, str]:
    """Return the proxies as urllib names them: http, https, and no for the exceptions."""
    if settings.proxies is None:
        return urllib.request.getproxies()
    return {name[: -len("_proxy")]: value for name, value in settings.proxies.items()}


def bypasses_proxy(settings: Network, url: str) -> bool:
    parts, exceptions = urlsplit(url), get_proxies_by_scheme(settings).get("no", "")
    is_named = urllib.request.proxy_bypass(parts.netloc)
    return bool(is_named) or network.is_in_no_proxy_range(parts.hostname or "", exceptions)


def find_login(settings: Network, url: str) -> Optional[Tuple[str, str]]:
    return settings.find_login(url) or _find_netrc_login(url)


class _LoginHandler(urllib.request.BaseHandler):
    def __init__(self, logins: FindLogin) -> None:
        self._logins = logins

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        login = self._logins(request.full_url)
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
    def __init__(self, settings: Network) -> None:
        super().__init__(get_proxies_by_scheme(settings))
        self._network = settings

    def proxy_open(self, req: urllib.request.Request, proxy: str, type: str) -> object:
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
    def __init__(self, settings: Network, deadline: Deadline) -> None:
        # Not the parent's own, which reads every CA of the system's, also for plain HTTP.
        urllib.request.AbstractHTTPHandler.__init__(self)
        self._certificates, self._deadline = settings.certificates, deadline

    def https_open(self, req: urllib.request.Request) -> http.client.HTTPResponse:
        places = (os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        context = _build_context(self._certificates, places)
        return self.do_open(self._deadline.bind(http.client.HTTPSConnection), req, context=context)


@functools.lru_cache(maxsize=4)  # Reading the system's CAs takes longer than most requests.
def _build_context(certificates: str, _places: object) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Python 3.13 rejects company CAs that curl and uv accept. Chain and name are still checked.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if certificates:
        context.load_verify_locations(cadata=certificates)
    return context


class _RedirectHandler(urllib.request.HTTPRedirectHandler):
    def http_error_308(
        self,
        req: urllib.request.Request,
        fp: IO[bytes],
        code: int,
        msg: str,
        headers: http.client.HTTPMessage,
    ) -> object:
        """Follow it as a 307, which is the same to a GET. urllib knows 308 only from 3.11."""
        return self.http_error_307(req, fp, 307, msg, headers)


def explain_failure(message: str, url: str, error: Exception, hint: Optional[str]) -> Problem:
    """Turn one of the FAILURES into a Problem, with the hint for its cause if that is known."""
    reason: object = error if hasattr(error, "code") else getattr(error, "reason", error)
    # A URL that is wrong is quoted in its error, and may be the proxy's, with a password.
    is_no_url = isinstance(error, (ValueError, http.client.InvalidURL))
    if is_no_url and not isinstance(error, (OSError, TooLarge)):
        reason = "it or the proxy's is no URL"
    return failure_hints.explain(Problem("mirror-unreachable", message, [f"{url}: {reason}"], hint))
