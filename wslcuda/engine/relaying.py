"""Point the hosts' downloads at the controller, for --via-controller and --bundle."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from wslcuda.bundles.manifest import BUNDLE_URL
from wslcuda.engine import fleet
from wslcuda.engine.fleet import FleetHost
from wslcuda.engine.work import Plan
from wslcuda.hosts.link import Link
from wslcuda.relay.server import Server
from wslcuda.relay.store import Store
from wslcuda.relay.upstream import Upstream
from wslcuda.results import Emit, HostT, Step
from wslcuda.settings import networks
from wslcuda.settings.request import Request
from wslcuda.target import Problem
from wslcuda.target.net import network
from wslcuda.target.net.network import Network

if TYPE_CHECKING:
    from wslcuda.bundles.archive import Bundle

_USER = "wslcuda"


@contextlib.contextmanager
def serve_upstream(request: Request) -> Iterator[tuple[Server, Upstream, Store, Request]]:
    """Yield a relay to the real servers, and the request with the controller's own mirrors."""
    request, local = _find_own_mirrors(request)
    with contextlib.closing(Store(local)) as store:
        upstream = Upstream(store)
        with Server(upstream) as server:
            upstream.relay_url = server.url
            yield server, upstream, store, request


@contextlib.contextmanager
def serve(hosts: list[FleetHost[HostT]], bundle: "Bundle | None", emit: Emit) -> Iterator[None]:
    """Give the connected hosts their downloads from the bundle, or else through the controller."""
    chosen = [host for host in hosts if bundle or host.request.via_controller]
    with contextlib.ExitStack() as stack:
        if bundle:
            server = stack.enter_context(Server(bundle))
        else:
            server, _, _, ours = stack.enter_context(serve_upstream(chosen[0].request))

        def attach_one(host: FleetHost[HostT]) -> None:
            request = host.request
            if not bundle:
                request = replace(
                    request,
                    pypi_mirror=request.pypi_mirror or ours.pypi_mirror,
                    conda_mirror=request.conda_mirror or ours.conda_mirror,
                )
            attach(host.link, server, bool(bundle), stack)
            host.request = reroute(bundle.name_mirrors(request) if bundle else request, server)

        fleet.run_on_all(chosen, attach_one, emit)
        yield


def attach(link: Link, server: Server, is_bundle: bool, stack: contextlib.ExitStack) -> None:
    """Make the relay the host's only way out. It gets no login: the controller has those."""
    from wslcuda.hosts.ssh import SshLink
    from wslcuda.target.apt import apt_sources

    token, port = server.issue_token(), server.server_port
    if isinstance(link, SshLink):
        link.tunnel = tunnel = stack.enter_context(contextlib.closing(link.open_tunnel(port)))
        port = tunnel.port
        server.builds.add_host(token, tunnel.is_alive)
    elif not (link.is_local or link.is_replay):
        raise Problem("bad-setting", "only a host that is reached over SSH can use the controller")
    relay: network.Relay = {"url": server.url, "is_bundle": is_bundle}
    proxy = f"http://{_USER}:{token}@127.0.0.1:{port}"
    link.network = Network({"http_proxy": proxy}, relay=relay).encode()
    if isinstance(server.source, Upstream) and not link.is_replay:
        for url in link.call(apt_sources.list_servers):
            server.source.allow_apt_source(url)


def reroute(request: Request, server: Server) -> Request:
    """Return the request with the relay's URL for each mirror that no file on the host keeps."""
    from wslcuda.target.addons import known
    from wslcuda.target.addons.hosts import HOSTS
    from wslcuda.target.containers import container_toolkit
    from wslcuda.target.installers import torch_index, uv
    from wslcuda.target.nvidia import repository

    def route(url: str | None) -> str | None:
        if not url or not url.startswith("http"):
            return url
        server.source.allow(url)
        return network.format_relayed(server.url, url)

    for url in (
        # NVIDIA's archives and local installers lie beside its repositories.
        (request.cuda_mirror or repository.DEFAULT_MIRROR).removesuffix("/repos"),
        request.container_mirror or container_toolkit.DEFAULT_MIRROR,
        uv.PYTHON_RELEASES,
        *(host.url for name, host in HOSTS.items() if name != "github"),
        # Not all of GitHub, for which the controller may have a login.
        *(f"{HOSTS['github'].url}/{each.repository}/releases" for each in known.ADDONS.values()),
        *(mirror.partition("=")[2] for mirror in request.addon_mirror),
        *request.wheel,
        request.local_installer,
    ):
        route(url)
    return replace(
        request,
        torch_mirror=route(request.torch_mirror or torch_index.DEFAULT_MIRROR),
        pypi_mirror=route(request.pypi_mirror),
        python_mirror=route(request.python_mirror),
        conda_mirror=route(request.conda_mirror),
        proxy="none",
        logins=((server.url, _USER, server.issue_token()), *request.logins),
        before_relay=request,
    )


def _find_own_mirrors(request: Request) -> tuple[Request, Network]:
    """Fill in the PyPI and the conda-forge that this machine is set up with."""
    from wslcuda.components import store_folders
    from wslcuda.hosts.in_process import InProcessLink
    from wslcuda.solve.joint.uv import find_default_index

    link = InProcessLink("localhost", {})
    link.network = networks.build_local_network(replace(request, host=(), inventory=())).encode()
    pypi = find_default_index(link, request.pypi_mirror)
    conda = request.conda_mirror or store_folders.find_default_channel(link)
    return replace(request, pypi_mirror=pypi, conda_mirror=conda), Network.decode(link.network)


def name_real_sources(work: Plan) -> Plan:
    """Return the work with each URL in its steps and stack as the user knows it."""

    def rename(text: str) -> str:
        text = re.sub(r"http://127\.0\.0\.1:\d+/get/(https?)/", r"\1://", text)
        return re.sub(re.escape(BUNDLE_URL) + r"[\w/.-]*", "the bundle", text)

    steps = [
        Step(step.role, step.action, list(map(rename, step.items)), step.note and rename(step.note))
        for step in work.steps
    ]
    stack = work.stack
    if stack and stack.index_url:
        stack = msgspec.structs.replace(stack, index_url=rename(stack.index_url))
    return replace(work, steps=steps, stack=stack)
