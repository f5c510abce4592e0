"""Which local installer a request means."""

from urllib.parse import urlsplit

from wslcuda.machine.model import Machine
from wslcuda.settings import networks
from wslcuda.settings.request import Request
from wslcuda.target import Json, Problem
from wslcuda.target.nvidia import repository


def variables(request: Request, series: str, machine: Machine) -> Json:
    """For cuda_repo."""
    if not request.local_installer:
        return {}
    source, _, in_url = request.local_installer.partition("#sha256=")
    if source == "auto":
        source = _usual_url(request, series, machine)
    sha256, parts = request.local_installer_sha256 or in_url or None, urlsplit(source)
    if parts.scheme == "http" and not sha256 and not networks.is_loopback(parts.hostname or ""):
        message = "a local installer brings its own key, so over plain HTTP it needs a checksum"
        raise Problem("bad-setting", message, hint="Give it with --local-installer-sha256.")
    is_file = parts.scheme not in ("http", "https", "file")
    return {
        "installer": machine.resolve_in_home(source) if is_file else source,
        "installer_sha256": sha256,
    }


def _usual_url(request: Request, series: str, machine: Machine) -> str:
    """Of the series' first release. Those for other distros have a driver's version in the name."""
    if not machine.system.wsl:
        message = "outside WSL, the local installer's name cannot be known"
        raise Problem("bad-setting", message, hint="Give its file or URL to --local-installer.")
    server = (request.cuda_mirror or repository.DEFAULT_MIRROR).removesuffix("/repos")
    name = f"cuda-repo-wsl-ubuntu-{series.replace('.', '-')}-local_{series}.0-1_amd64.deb"
    return f"{server}/{series}.0/local_installers/{name}"
