"""What the roles that need root would do."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from wslcuda.components import variables
from wslcuda.results import Step
from wslcuda.sizes import format_size
from wslcuda.target import Json, Problem
from wslcuda.target.apt import distro_packages, package_names
from wslcuda.target.envs import toolkit_users
from wslcuda.target.nvidia import (
    compiler,
    conflicts,
    cudnn_links,
    repository,
    toolkit,
    toolkit_state,
)

# Each is a rehearsal, and so some seconds.
_LENDERS_TRIED = 3


@dataclass(frozen=True)
class SystemWork:
    """Grows in two stages, each with a word from apt: the removals, then the rehearsal."""

    every_series: list[str]
    """torch's first."""
    evidence: Json
    repositories: list[Json]
    installer: Json | None
    conflicts: Json
    build_deps: list[str]
    toolkit_versions: dict[str, str]
    build_deps_versions: dict[str, str]
    removals: list[str] = field(default_factory=list)
    rehearsal: Json = field(default_factory=dict)
    """apt's word on each series, on `build_deps`, and on the `installer`."""
    complaints: list[str] = field(default_factory=list)
    lenders: dict[str, str] = field(default_factory=dict)
    """The repository to borrow from, for each series that its own has turned out to lack."""

    @property
    def after_purge(self) -> Json:
        return conflicts.predict_removal(self.evidence, self.removals, self.conflicts["folders"])

    @property
    def missing_build_deps(self) -> list[str]:
        installed = self.after_purge["dpkg"]["installed"]
        return distro_packages.list_missing(self.build_deps, self.build_deps_versions, installed)

    @property
    def needs_rehearsal(self) -> bool:
        evidence, (first, *others) = self.after_purge, self.every_series
        return bool(
            toolkit.needs_apt(evidence, first, self.toolkit_versions)
            or any(toolkit.needs_apt(evidence, each, {}) for each in others)
            or self.missing_build_deps
            or any(repository_steps(self.evidence, each) for each in self.repositories)
        )

    @property
    def needs_apt(self) -> bool:
        return bool(self.conflicts["packages"]) or self.needs_rehearsal

    @property
    def installed_afterwards(self) -> dict[str, str]:
        added = (part["versions"] for part in self.rehearsal.values() if part)
        before: dict[str, str] = self.after_purge["dpkg"]["installed"]
        return before | {name: version for part in added for name, version in part.items()}

    @property
    def selections(self) -> dict[str, Json]:
        found = {each: self.rehearsal.get(each, {}).get("selection") for each in self.every_series}
        return {series: each for series, each in found.items() if each}

    @property
    def disk_needs(self) -> list[tuple[str, int]]:
        places = (("/var/cache", "download_bytes"), ("/usr", "disk_bytes"))
        return [
            (path, part[key]) for part in self.rehearsal.values() if part for path, key in places
        ]


def survey(roles: dict[str, Json], evidence: Json) -> SystemWork:
    purge, repo = roles["purge"], roles["cuda_repo"]
    every_series, source = purge["keep"], repo.get("installer")
    wanted = repository.resolve_all(
        evidence, every_series, repo["mirror"], repo["key"], bool(source)
    )
    installer = {"source": source, "sha256": repo["installer_sha256"]} if source else None
    found = conflicts.find(
        evidence,
        purge["mode"],
        every_series,
        wanted[0],
        more_wanted=wanted[1:],
        mirror=repo["mirror"],
    )
    build_deps = variables.build_deps(roles)
    of_toolkit, of_build_deps = (
        roles.get(role, {}).get("versions", {}) for role in ("cuda_toolkit", "build_deps")
    )
    listed = {name: of_build_deps[name] for name in build_deps if name in of_build_deps}
    return SystemWork(
        every_series, evidence, wanted, installer, found, build_deps, of_toolkit, listed
    )


def borrow(
    work: SystemWork, lacking: Problem, mirror: str | None, key: str | None
) -> Iterator[SystemWork]:
    """Yield the work with each other repository that may have the series which apt did not find."""
    names = {package_names.add_series("cuda", each): each for each in work.every_series}
    series = next((names[word] for word in lacking.message.split() if word in names), None)
    if lacking.code != "no-such-cuda-toolkit" or series is None or series in work.lenders:
        return
    system = work.evidence["system"]
    asked = repository.choose_name(system, series)
    others = [name for name in repository.list_offering(system, series) if name != asked]
    for name in others[:_LENDERS_TRIED]:
        lenders = work.lenders | {series: name}
        wanted = repository.resolve_all(
            work.evidence, work.every_series, mirror, key, bool(work.installer), lenders
        )
        yield replace(work, repositories=wanted, lenders=lenders)


def estimated(work: SystemWork) -> SystemWork:
    """In place of apt's word."""
    work = replace(work, removals=work.conflicts["packages"])
    return replace(
        work, rehearsal={each: _guess(work.after_purge, each) for each in work.every_series}
    )


def _guess(evidence: Json, series: str) -> Json:
    lacking = [package_names.add_series("cuda-toolkit", series)] * (
        not toolkit_state.is_installed(evidence, series)
    )
    lacking += ["a g++ for nvcc"] * (not compiler.choose(series, evidence["dpkg"]["installed"]))
    guess = {"install": lacking, "reinstall": toolkit_state.list_damaged_packages(evidence, series)}
    return guess | {"versions": {}, "download_bytes": 0, "disk_bytes": 0}


def repair_steps(dpkg: Json) -> list[Step]:
    aims = dpkg["unfinished"]
    names = {aim: [name for name in aims if aims[name] == aim] for aim in ("remove", "install")}
    note = "the rest of the plan follows once dpkg is in order"
    finish = names["install"] or ["dpkg's last run"]
    removal = [Step("dpkg_repair", "remove", names["remove"], "dpkg had begun to")]
    return [*removal * bool(names["remove"]), Step("dpkg_repair", "finish", finish, note)]


def lock_warnings(dpkg: Json) -> list[str]:
    holder = dpkg.get("locked_by")
    return [f"{holder} holds apt's lock; wslcuda waits for it, up to 10 minutes."] * bool(holder)


def steps(work: SystemWork) -> list[Step]:
    build_deps = Step(
        "build_deps", "install", work.missing_build_deps, weight(work.rehearsal.get("build_deps"))
    )
    every = [
        *_purge_steps(work),
        *_installer_steps(work),
        *(step for each in work.repositories for step in repository_steps(work.evidence, each)),
        *_toolkit_steps(work),
        build_deps,
    ]
    return [step for step in every if step.items]


def warnings(work: SystemWork) -> list[str]:
    by_cause: dict[str, list[str]] = {}
    for selection in work.selections.values():
        for name, causes in selection["left_out"].items():
            by_cause.setdefault("; ".join(causes), []).append(name)
    found = [
        f"Left out of the toolkit: {', '.join(names)} ({cause})."
        for cause, names in by_cause.items()
    ]
    found += [
        f"{_describe_lack(work, each['series'])}, so it is borrowed from the {each['name']} "
        "repository; no driver is."
        for each in work.repositories
        if each["is_borrowed"] and work.rehearsal
    ]
    if work.rehearsal.get("installer", {}).get("is_unseen"):
        found.append(
            "Which of the toolkit's parts install is known only once the installer is here."
        )
    if work.complaints:
        said = work.complaints[0].partition(": ")[2]
        found.append(f"Another of apt's sources is broken, and is done without: {said}")
    if work.needs_apt:
        found += lock_warnings(work.evidence["dpkg"])
    return found


def purged_toolkits(work: SystemWork) -> list[str]:
    """List the series of the toolkits that the purge takes away."""
    of_packages = map(package_names.parse_toolkit_series, work.removals)
    of_folders = (path.rpartition("-")[2] for path in work.conflicts["folders"])
    return sorted(set(filter(None, [*of_packages, *of_folders])) - set(work.every_series))


def warn_of_purged(toolkits: list[str], uses: list[Json], unseen: list[str]) -> list[str]:
    found = [
        f"CUDA {each['cuda']} goes, and {toolkit_users.describe(each)} uses it: nothing will "
        "compile there."
        for each in uses
        if each["cuda"] in toolkits
    ]
    if unseen:
        names = ", ".join(unseen[:5]) + (" and more" if unseen[5:] else "")
        found.append(
            f"Whether the environments of {names} use CUDA {' or '.join(toolkits)} could not be "
            "seen; under sudo, plan looks into every home."
        )
    return found


def _describe_lack(work: SystemWork, series: str) -> str:
    system = work.evidence["system"]
    usual = repository.choose_name(system, series)
    if all(each["name"] != usual or each["series"] != series for each in work.repositories):
        return f"The {usual} repository has no CUDA {series}"
    return f"NVIDIA has no CUDA {series} for {system['distro_name']}"


def _purge_steps(work: SystemWork) -> list[Step]:
    found = work.conflicts
    collateral = [name for name in work.removals if name not in found["packages"]]
    sources = [
        f"{each['file']}: {each['repository']} ({each['reason']})" for each in found["sources"]
    ]
    keys = [f"{key[-8:]} in {path}" for path, keys in found["keys"].items() for key in keys]
    return [
        Step("purge", "remove sources", sources),
        Step("purge", "remove keys", keys),
        Step("purge", "remove", found["packages"]),
        Step("purge", "remove dependants", collateral),
        Step(
            "purge",
            "remove folders",
            found["folders"],
            "what no package owns is moved to /var/backups/wslcuda",
        ),
    ]


def _installer_steps(work: SystemWork) -> list[Step]:
    part = work.rehearsal.get("installer")
    if not (part and work.installer):
        return []
    size = format_size(part["disk_bytes"])
    checked = ", with its checksum" * bool(work.installer["sha256"])
    action = "download" if part["is_unseen"] else "unpack"
    note = f"{size}{checked}, into {work.repositories[0]['name']}"
    return [Step("cuda_repo", action, [work.installer["source"]], note)]


def repository_steps(evidence: Json, wanted: Json) -> list[Step]:
    outdated = repository.list_outdated_files(evidence, wanted)
    name = wanted["key"] or "of the local installer, for its folder alone"
    key = [] if repository.has_key(evidence, wanted) else [name]
    every = (
        Step("cuda_repo", "trust key", key),
        Step("cuda_repo", "add source", [wanted["url"]] if wanted["source"] in outdated else []),
        Step("cuda_repo", "write pins", [path for path in outdated if path != wanted["source"]]),
    )
    return [step for step in every if step.items]


def _toolkit_steps(work: SystemWork) -> list[Step]:
    evidence, steps, links = work.after_purge, [], []
    for series in work.every_series:
        apt = work.rehearsal.get(series) or {"install": [], "reinstall": []}
        steps += [
            Step("cuda_toolkit", "reinstall", apt["reinstall"], "their files are missing"),
            Step("cuda_toolkit", "install", apt["install"], weight(work.rehearsal.get(series))),
        ]
        gcc = compiler.choose(series, work.installed_afterwards)
        if gcc and toolkit_state.find_missing_links(evidence, series, gcc):
            links.append(
                f"nvcc{f' {series}' * bool(work.every_series[1:])}'s compiler -> gcc-{gcc}"
            )
    default = toolkit_state.find_wanted_default(evidence, work.every_series[0])
    if evidence["toolkits"]["default"] != default:
        links.append(f"{toolkit_state.DEFAULT_LINK} -> {default}")
    if toolkit_state.needs_driver_link(evidence):
        links.append(f"{toolkit_state.DRIVER_LINK} -> {cudnn_links.WSL_DRIVER}")
    profile = [toolkit_state.PROFILE] * toolkit_state.needs_profile(evidence)
    return [*steps, Step("cuda_toolkit", "link", links), Step("cuda_toolkit", "write", profile)]


def cudnn_steps(offer: Json, installed: dict[str, str]) -> list[Step]:
    items = [
        change_text(name, installed.get(name), each) for name, each in offer["packages"].items()
    ]
    return [Step("cudnn", "install", items, f"from {offer['url']}; {weight(offer)}")]


def change_text(name: str, old: str | None, new: str) -> str:
    return f"{name} {old} -> {new}" if old else f"{name} {new}"


def weight(part: Json | None) -> str | None:
    if not (part and part["versions"]):
        return None
    count = len(part["versions"])
    size = format_size(part["download_bytes"])
    return f"{count} package{'s' * (count != 1)} in all, {size} to download"
