"""Hold the proxies, certificates and logins with which a host downloads.

They hold secrets, so they travel on standard input, and reach programs through their environment or
a file in memory. Nothing here can switch verification off.
"""

import base64
import contextlib
import functools
import json
import os
import re
import tempfile
import threading
from typing import IO, Dict, Iterator, List, Mapping, NamedTuple, Optional, Tuple
from urllib.parse import quote, urlsplit

from ..base import files, system, tempfiles, user_files
from ..base.problem import Problem
from ..base.typed import TypedDict
from . import apt_relay

SYSTEM_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT")


class Ambient(TypedDict):
    """These are the settings that a process's environment holds."""

    proxies: Dict[str, str]
    certificates: List[str]


class Relay(TypedDict):
    """This is the controller's server, which stands for all others. It is also the HTTP proxy.

    Its token is that proxy's password, so it travels as any proxy's does.
    """

    url: str
    is_bundle: bool


class Network(NamedTuple):
    proxies: Optional[Dict[str, str]] = None  # None leaves the environment's in place.
    certificates: str = ""  # Trusted beside the system's.
    logins: Tuple[Tuple[str, str, str], ...] = ()  # Each a URL, a user and a password.
    relay: Optional[Relay] = None

    def encode(self) -> str:
        fields = self if self.relay else self[:-1]
        return base64.b64encode(json.dumps(fields).encode()).decode()

    @staticmethod
    def decode(encoded: str) -> "Network":
        return Network(*json.loads(base64.b64decode(encoded).decode()))

    def add_mirror(self, login: Optional[Tuple[str, str, str]], certificates: str) -> "Network":
        """Return this network with a further mirror's login and CA."""
        logins = (*self.logins, login) if login else self.logins
        return self._replace(logins=logins, certificates=self.certificates + certificates)

    def find_login(self, url: str) -> Optional[Tuple[str, str]]:
        """Return the user and password for `url`, from the mirror whose URL matches longest.

        A mirror's login goes to its own scheme, host and port, and nowhere else.
        """
        same_server = [
            login for login in self.logins if login[0].split("/")[:3] == url.split("/")[:3]
        ]
        if not same_server:
            return None
        best = max(same_server, key=lambda login: len(login[0]) if url.startswith(login[0]) else 0)
        return best[1:]

    def route(self, url: str) -> str:
        """Return the URL under which the relay has that one, if there is a relay."""
        is_remote = self.relay and re.match("https?://", url)
        if not (self.relay and is_remote) or url.startswith(self.relay["url"] + "/"):
            return url
        return format_relayed(self.relay["url"], url)

    def insert_login(self, url: str) -> str:
        login = self.find_login(url)
        userinfo = ":".join(quote(part, safe="") for part in login or ())
        return url.replace("://", f"://{userinfo}@", 1) if login else url


def format_relayed(relay_url: str, url: str) -> str:
    return f"{relay_url}/get/{url.replace('://', '/', 1)}"


def read_proxies(variables: Mapping[str, str]) -> Dict[str, str]:
    proxies = {name: variables.get(name) or variables.get(name.upper()) for name in PROXY_VARIABLES}
    # Only uv reads all_proxy.
    if (proxies["all_proxy"] or "").startswith("http"):
        proxies.update(
            {name: proxies[name] or proxies["all_proxy"] for name in PROXY_VARIABLES[:2]}
        )
    return {name: value for name, value in proxies.items() if value}


def build_proxies(proxy: Optional[str], ambient: Dict[str, str]) -> Optional[Dict[str, str]]:
    """Return the variables for --proxy. The exceptions in `ambient` stay."""
    if proxy is None or proxy == "none":
        return {} if proxy else None
    exceptions = {"no_proxy": ambient["no_proxy"]} if "no_proxy" in ambient else {}
    return {"http_proxy": proxy, "https_proxy": proxy, **exceptions}


def is_in_no_proxy_range(host: str, no_proxy: str) -> bool:
    """Match an address against ranges such as 10.0.0.0/8, as uv and curl do and urllib does not."""
    import ipaddress

    for entry in no_proxy.replace(",", " ").split():
        with contextlib.suppress(ValueError):
            if "/" in entry and ipaddress.ip_address(host) in ipaddress.ip_network(entry, False):
                return True
    return False


def build_netrc_variables() -> Dict[str, str]:
    """Name the user's netrc file, if there is one. Root gets a copy that the user has read."""
    path = os.environ.get("NETRC")
    with contextlib.suppress(Problem):
        path = path or system.find_owner()["home"] + "/.netrc"
    if path and user_files.is_under_sudo():
        content = _read_netrc(path)
        return {"NETRC": tempfiles.write_private(content)} if content and system.IS_LINUX else {}
    return {"NETRC": path} if path and os.path.isfile(path) else {}


def build_netrc_without_default(mirror: Optional[str]) -> Dict[str, str]:
    """Name a netrc file whose `default` login goes to the user's own mirror, and to no other."""
    variables = build_netrc_variables()
    text = files.read_text(variables["NETRC"]) or "" if variables else ""
    host = urlsplit(mirror or "").hostname or "localhost.invalid"
    narrowed = re.sub(r"(?<!\S)(?<!login )(?<!password )default(?=\s)", "machine " + host, text)
    if narrowed == text:
        return variables
    # Only on Linux does such a copy stay off the disk.
    return {"NETRC": tempfiles.write_private(files.encode(narrowed) if system.IS_LINUX else b"")}


@functools.lru_cache(maxsize=None)
def _read_netrc(path: str) -> Optional[bytes]:
    return user_files.read_optional(path, 1 << 20)


def extract_certificates(text: str) -> List[str]:
    """Return the certificates alone: a PEM file may hold a private key too."""
    begin, end = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"
    bodies = (part.partition(end) for part in text.split(begin)[1:])
    return [
        f"{begin}\n" + "\n".join(body.split()) + f"\n{end}\n"
        for body, has_end, _ in bodies
        if has_end
    ]


def read_ambient() -> Ambient:
    """Return this process's proxies and CAs, less those that the system trusts anyway."""
    paths = sorted({os.environ.get(name) or SYSTEM_BUNDLE for name in CA_VARIABLES})
    texts = (files.read_text(path) or "" for path in paths if path != SYSTEM_BUNDLE)
    return {
        "proxies": read_proxies(os.environ),
        "certificates": extract_certificates("".join(texts)),
    }


def inherit_from_sudo() -> None:
    """Take the variables that sudo has dropped from our environment out of its own."""
    if "SUDO_USER" not in os.environ:
        return
    parent = f"/proc/{os.getppid()}"
    if not (files.read_text(parent + "/comm") or "").startswith("sudo"):
        return
    for entry in (files.read_text(parent + "/environ") or "").split("\0"):
        name, _, value = entry.partition("=")
        if name.lower() in PROXY_VARIABLES or name in CA_VARIABLES:
            os.environ.setdefault(name, value)


class _Active:
    network: Optional[Network] = None
    bundle: Optional[IO[str]] = None
    apt_method: Optional[str] = None
    lock = threading.Lock()


def get_active() -> Network:
    return _Active.network or Network(certificates="".join(read_ambient()["certificates"]))


def extend(login: Optional[Tuple[str, str, str]], certificates: str) -> None:
    """Add a login and a CA to the network in use."""
    _Active.network = get_active().add_mirror(login, certificates)
    if _Active.bundle and certificates:
        _Active.bundle.write(certificates)
        _Active.bundle.flush()


@contextlib.contextmanager
def activate(encoded: Optional[str]) -> Iterator[None]:
    """Use this network within the block. Its proxies stay in the environment afterwards."""
    if encoded:
        _Active.network = Network.decode(encoded)
    proxies = _Active.network.proxies if _Active.network else None
    chosen = read_proxies(os.environ) if proxies is None else proxies
    for name in PROXY_VARIABLES:
        for spelling in (name, name.upper()):
            os.environ.pop(spelling, None)
            os.environ.update({spelling: chosen[name]} if name in chosen else {})
    try:
        yield
    finally:
        if _Active.bundle:
            _Active.bundle.close()
        if _Active.apt_method:
            os.unlink(_Active.apt_method)
        _Active.network = _Active.bundle = _Active.apt_method = None


def write_ca_bundle() -> Optional[str]:
    """Return the path of a bundle with the system's CAs and the further ones, if there are any.

    apt's own user can read it.
    """
    if not system.IS_LINUX and get_active().certificates:
        import ssl

        system_cas = map(ssl.DER_cert_to_PEM_cert, ssl.create_default_context().get_ca_certs(True))
        return tempfiles.write_private(("".join(system_cas) + get_active().certificates).encode())
    if not _Active.bundle and get_active().certificates:
        _Active.bundle = tempfile.NamedTemporaryFile(  # noqa: SIM115
            "w", prefix="wslcuda-ca-", dir=tempfiles.choose_folder("/var/tmp", "/tmp")
        )
        known = extract_certificates(files.read_text(SYSTEM_BUNDLE) or "")
        _Active.bundle.write("".join(known) + get_active().certificates)
        _Active.bundle.flush()
        os.chmod(_Active.bundle.name, 0o644)
    return _Active.bundle.name if _Active.bundle else None


def build_ca_variables() -> Dict[str, str]:
    path = write_ca_bundle()
    return dict.fromkeys(CA_VARIABLES, path) if path else {}


def build_apt_settings() -> List[str]:
    path = write_ca_bundle()
    settings = ["Acquire::https::CaInfo=" + path] if path else []
    relay = get_active().relay
    if relay:
        with _Active.lock:  # apt is asked from several threads.
            _Active.apt_method = _Active.apt_method or apt_relay.write_method(relay["url"])
        return apt_relay.build_settings(relay["url"], relay["is_bundle"], _Active.apt_method)
    lines = [
        f"machine {url} login {user} password {password}\n"
        for url, user, password in get_active().logins
        if password and len(f"{user} {password}".split()) == 2
    ]
    if lines:
        text = "".join(lines) + (files.read_text("/etc/apt/auth.conf") or "")
        settings.append("Dir::Etc::netrc=" + tempfiles.write_private(files.encode(text)))
    return settings
