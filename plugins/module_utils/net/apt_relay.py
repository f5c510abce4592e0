"""Have apt fetch through the relay, while its sources keep their real URLs.

A proxy cannot see into HTTPS, so apt gets a method that renames each URL for its own HTTP method.
Every signature and hash is checked as ever.
"""

import glob
import os
import re
import sys
import tempfile
from typing import List

from ..base import files, tempfiles

# Its second line is a command to sh, and a mere string to Python.
_METHOD = """\
#!/bin/sh
'exec' {python!a} '-I' "$0"
import os, re, signal, subprocess, sys, threading
signal.signal(signal.SIGINT, signal.SIG_DFL)  # That is how apt ends a method.
PREFIX = {prefix!a}.encode()
http = subprocess.Popen(["/usr/lib/apt/methods/http"], 0, None, subprocess.PIPE, subprocess.PIPE)
def ask():
    for line in sys.stdin.buffer:
        if line.startswith(b"Config-Item: {proxy_setting}="):
            line = b"Config-Item: {proxy_setting}=" + os.environb[b"http_proxy"] + b"\\n"
        if not line.startswith(b"Proxy: "):
            http.stdin.write(re.sub(rb"^URI: (https?)://([^/]*@)?", remember, line))
    http.stdin.close()
def remember(match):
    with_login = PREFIX.replace(b"://", b"://" + (match.group(2) or b""))
    renamed = b"URI: " + with_login + match.group(1) + b"/"
    asked[renamed + match.string[match.end() :]] = match.string
    return renamed
asked = dict()
threading.Thread(target=ask, daemon=True).start()
for line in iter(http.stdout.readline, b""):
    sys.stdout.buffer.write(asked.get(line, line))
    sys.stdout.buffer.flush()
os._exit(http.wait())  # Python cannot shut down while a thread reads its input.
"""
# The method fills in its value, which holds the token and must stay off apt's command line.
_PROXY_SETTING = "Acquire::http::Proxy::127.0.0.1"
_UNNEEDED = ("deb::CNF", "deb::DEP-11", "deb::DEP-11-icons-small", "deb::DEP-11-icons")


def build_settings(url: str, is_bundle: bool, method: str) -> List[str]:
    settings = [
        *(f"Dir::Bin::Methods::{scheme}={method}" for scheme in ("http", "https")),
        _PROXY_SETTING + "=relay",
        "Acquire::EnableSrvRecords=false",
    ]
    if not is_bundle:
        logins = reroute_logins(_read_logins(), url)
        return [*settings, "Dir::Etc::netrc=" + tempfiles.write_private(files.encode(logins))]
    # A bundle has the lists of packages alone, under their plain names, and as old as itself.
    unneeded = (*_UNNEEDED, "deb::Contents-deb", "deb-src::Sources")
    return [
        *settings,
        *(f"Acquire::IndexTargets::{target}::DefaultEnabled=false" for target in unneeded),
        "Acquire::Languages=none",
        "Acquire::By-Hash=no",
        "Acquire::PDiffs=false",
        "Acquire::Check-Valid-Until=false",
        "Acquire::Retries=0",
        "APT::Get::List-Cleanup=false",
    ]


def write_method(url: str) -> str:
    descriptor, path = tempfile.mkstemp(prefix="wslcuda-method-", dir=tempfiles.find_runnable())
    with open(descriptor, "w", encoding="ascii") as file:
        prefix = url + "/get/"
        file.write(
            _METHOD.format(python=sys.executable, prefix=prefix, proxy_setting=_PROXY_SETTING)
        )
    os.chmod(path, 0o755)
    return path


def reroute_logins(auth_conf: str, relay_url: str) -> str:
    """Return apt's logins for the URLs as the method renames them. No scheme means HTTPS."""

    def reroute(machine: "re.Match[str]") -> str:
        scheme, place = machine.group(1) or "https", machine.group(2)
        return f"machine {relay_url}/get/{scheme}/{place}{'' if '/' in place else '/'}"

    return re.sub(r"(?<!\S)machine\s+(?:(https?)://)?(\S+)", reroute, auth_conf)


def _read_logins() -> str:
    paths = ["/etc/apt/auth.conf", *sorted(glob.glob("/etc/apt/auth.conf.d/*.conf"))]
    return "\n".join(files.read_text(path) or "" for path in paths)
