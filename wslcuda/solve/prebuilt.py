"""Find the prebuilt wheels of add-ons that fit a stack, and refuse one that no GPU can run."""

from collections.abc import Callable, Mapping

from wslcuda.machine.model import Machine
from wslcuda.results import Stack
from wslcuda.settings.request import Request
from wslcuda.target import Problem
from wslcuda.target.addons import hosts, known, labels, listing
from wslcuda.target.addons.addon_options import Platform, Prebuilt
from wslcuda.target.addons.inspection import format_gpus
from wslcuda.target.addons.listing import Listing
from wslcuda.target.base import distributions

Fetch = Callable[[list[str]], Mapping[str, Listing]]


class Finder:
    """This reads each page once, and asks a host no more after it has failed."""

    def __init__(self, request: Request, machine: Machine, fetch: Fetch) -> None:
        self._request, self._machine, self._fetch = request, machine, fetch
        self._pages: dict[str, Listing] = {}
        self._failures: dict[str, str] = {}

    def list_wheels(self, name: str, version: str | None, stack: Stack) -> list[Prebuilt]:
        """List the wheels of any version that fit, those of the preferred host first.

        GitHub has no list, so it is asked for `version`, and for the release that a .post mends.
        """
        if self._request.build == "always" or not stack.cuda:
            return []
        platform = self._describe_platform(stack)
        pages = {
            host: [
                url
                for each in dict.fromkeys([version, version.partition(".post")[0]])
                for url in hosts.list_release_files(root, name, each, platform)
            ]
            if host == "github" and version
            else hosts.list_pages(host, root, name, platform)
            for host, root in self._choose_roots(name, stack).items()
        }
        self._read(pages)
        wheels = []
        for host, urls in pages.items():
            read = (self._pages[url] for url in urls if url in self._pages)
            links = [link for page in read for link in page["links"]]
            wheels += listing.select_fitting(links, host, name, platform)
        return wheels

    def find_wheel(self, name: str, version: str, stack: Stack) -> Prebuilt | None:
        wheels = self.list_wheels(name, version, stack)
        return next((w for w in wheels if labels.strip_label(w["version"]) == version), None)

    def warn_of_failures(self) -> list[str]:
        return [
            f"No prebuilt wheels could be listed at {hosts.HOSTS[host].title}: "
            f"{failure.rstrip('.')}. --addon-mirror {host}=URL names a mirror."
            for host, failure in self._failures.items()
        ]

    def _choose_roots(self, name: str, stack: Stack) -> dict[str, str]:
        given = self._request.addon_mirror
        usual = {host: each.url for host, each in hosts.HOSTS.items()}
        usual["pytorch"] = stack.index_url or ""
        roots = {} if "none" in given or self._request.offline else usual
        roots |= {host: url for host, _, url in (item.partition("=") for item in given)}
        chosen = ((host, roots.get(host, "")) for host in ("extra", *known.get(name).hosts))
        return {host: root.rstrip("/") for host, root in chosen if root not in ("", "none")}

    def _read(self, pages: dict[str, list[str]]) -> None:
        unread = {
            url: host
            for host, urls in pages.items()
            for url in urls
            if url not in self._pages and host not in self._failures
        }
        self._pages |= self._fetch(list(unread)) if unread else {}
        for url, host in unread.items():
            if failure := self._pages[url]["failure"]:
                self._failures.setdefault(host, failure)

    def _describe_platform(self, stack: Stack) -> Platform:
        system, torch, cuda = self._machine.system, stack.packages["torch"], str(stack.cuda)
        return {
            "torch": torch,
            "cuda": cuda,
            "python": str(stack.python),
            "arch": system.arch,
            "glibc": system.glibc,
            "is_cxx11": labels.has_cxx11_abi(torch, cuda, system.arch),
        }


def describe_host(wheel: Prebuilt) -> str:
    """Name who has built the wheel, and the server that it comes from."""
    return f"{hosts.HOSTS[wheel['host']].title}, at {wheel['url'].split('/')[2] or 'a folder'}"


def format_repository(name: str, version: str | None = None) -> str:
    """Return the requirement that builds an add-on from its makers' repository."""
    addon = known.get(name)
    inner = f"#subdirectory={addon.folder}" if addon.folder else ""
    tag = f"@v{version}" if version and addon.is_on_pypi else ""
    return f"{name} @ git+https://github.com/{addon.repository}{tag}{inner}"


def require_supported(
    versions: Mapping[str, str | None], arch_list: list[str], request: Request
) -> list[str]:
    """Return a warning for each add-on that only some of the GPUs can run."""
    warnings = []
    for name, version in versions.items():
        limit = known.find_limit(name, version)
        if limit is None:
            continue
        supported = known.list_supported(name, version, arch_list)
        others = [capability for capability in arch_list if capability not in supported]
        span = f"to sm_{limit.newest}0" if limit.newest else "or newer"
        needs = (
            f"{name} {version or ''}".strip() + f" needs {format_gpus([limit.capability])} {span}"
        )
        if others and others == arch_list:
            first = known.get(name).limits[0].since
            hint = f"{limit.instead}."
            if later := known.find_later_version(name, version, arch_list):
                specs = (spec for spec in request.with_ if distributions.parse_name(spec) != name)
                command = request.format_command(with_=(*specs, f"{name}>={later}"), relax=True)
                hint = f"{name} {later} runs on it. Try: {command}"
            elif first != "0":
                hint += f" '{name}<{first}' goes further back."
            message = f"{needs}, and this machine has {format_gpus(others)}"
            raise Problem("addon-unsupported-gpu", message, hint=hint)
        if others:
            warnings.append(f"{needs}, so it will not run on {format_gpus(others)}.")
    return warnings
