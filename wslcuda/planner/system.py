"""What the roles that need root would do."""

from dataclasses import dataclass, field, replace

from wslcuda.planner import variables
from wslcuda.results import Step
from wslcuda.target import (
    Json,
    compiler,
    conflicts,
    package_names,
    packages,
    repository,
    toolkit,
    toolkit_state,
)


@dataclass(frozen=True)
class SystemWork:
    """Grows in two stages, each with a word from apt: the removals, then the rehearsal."""

    series: str
    evidence: Json
    repository: Json
    conflicts: Json
    build_deps: list[str]
    toolkit_versions: dict[str, str]
    build_deps_versions: dict[str, str]
    removals: list[str] = field(default_factory=list)
    rehearsal: Json = field(default_factory=dict)
    complaints: list[str] = field(default_factory=list)

    @property
    def after_purge(self) -> Json:
        return conflicts.after_removing(self.evidence, self.removals, self.conflicts["folders"])

    @property
    def missing_build_deps(self) -> list[str]:
        installed = self.after_purge["dpkg"]["installed"]
        return packages.lacking(self.build_deps, self.build_deps_versions, installed)

    @property
    def needs_rehearsal(self) -> bool:
        needs_toolkit = toolkit.needs_apt(self.after_purge, self.series, self.toolkit_versions)
        return bool(
            needs_toolkit
            or self.missing_build_deps
            or repository_steps(self.evidence, self.repository)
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
    def selection(self) -> Json | None:
        return (self.rehearsal.get("toolkit") or {}).get("selection")

    @property
    def disk_needs(self) -> list[tuple[str, int]]:
        places = (("/var/cache", "download_bytes"), ("/usr", "disk_bytes"))
        return [
            (path, part[key]) for part in self.rehearsal.values() if part for path, key in places
        ]


def survey(roles: dict[str, Json], evidence: Json) -> SystemWork:
    purge, repo = roles["purge"], roles["cuda_repo"]
    wanted = repository.wanted(evidence, repo["version"], repo["mirror"], repo["key"])
    found = conflicts.find(evidence, purge["mode"], purge["keep"], wanted)
    build_deps = variables.build_deps(roles)
    of_toolkit, of_build_deps = (
        roles.get(role, {}).get("versions", {}) for role in ("cuda_toolkit", "build_deps")
    )
    listed = {name: of_build_deps[name] for name in build_deps if name in of_build_deps}
    return SystemWork(repo["version"], evidence, wanted, found, build_deps, of_toolkit, listed)


def estimated(work: SystemWork) -> SystemWork:
    """In place of apt's word."""
    work = replace(work, removals=work.conflicts["packages"])
    evidence, series = work.after_purge, work.series
    lacking = [package_names.in_series("cuda-toolkit", series)] * (
        not toolkit_state.is_installed(evidence, series)
    )
    lacking += ["a g++ for nvcc"] * (not compiler.choose(series, evidence["dpkg"]["installed"]))
    guess = {"install": lacking, "reinstall": toolkit_state.damaged_packages(evidence, series)}
    unweighed = {"versions": {}, "download_bytes": 0, "disk_bytes": 0}
    return replace(work, rehearsal={"toolkit": guess | unweighed})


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
        *repository_steps(work.evidence, work.repository),
        *_toolkit_steps(work),
        build_deps,
    ]
    return [step for step in every if step.items]


def warnings(work: SystemWork) -> list[str]:
    by_cause: dict[str, list[str]] = {}
    for name, causes in (work.selection or {}).get("left_out", {}).items():
        by_cause.setdefault("; ".join(causes), []).append(name)
    found = [
        f"Left out of the toolkit: {', '.join(names)} ({cause})."
        for cause, names in by_cause.items()
    ]
    if work.repository["is_borrowed"] and work.rehearsal:
        found.append(
            f"NVIDIA has no CUDA {work.series} for {work.evidence['system']['distro_name']}, so it "
            f"is borrowed from the {work.repository['name']} repository; no driver is."
        )
    if work.complaints:
        said = work.complaints[0].partition(": ")[2]
        found.append(f"Another of apt's sources is broken, and is done without: {said}")
    if work.needs_apt:
        found += lock_warnings(work.evidence["dpkg"])
    return found


def size_text(size: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if size >= scale:
            return f"{size / scale:.{1 if size < 10 * scale else 0}f} {unit}"
    return f"{size / 1e3:.0f} kB"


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


def repository_steps(evidence: Json, wanted: Json) -> list[Step]:
    outdated = repository.outdated_files(evidence, wanted)
    key = [] if repository.has_key(evidence, wanted) else [wanted["key"]]
    every = (
        Step("cuda_repo", "trust key", key),
        Step("cuda_repo", "add source", [wanted["url"]] if wanted["source"] in outdated else []),
        Step("cuda_repo", "write pins", [path for path in outdated if path != wanted["source"]]),
    )
    return [step for step in every if step.items]


def _toolkit_steps(work: SystemWork) -> list[Step]:
    evidence, series = work.after_purge, work.series
    apt = work.rehearsal.get("toolkit") or {"install": [], "reinstall": []}
    gcc = compiler.choose(series, work.installed_afterwards)
    links = (
        [f"nvcc's compiler -> gcc-{gcc}"]
        if gcc and toolkit_state.missing_links(evidence, series, gcc)
        else []
    )
    default = toolkit_state.wanted_default(evidence, series)
    if evidence["toolkits"]["default"] != default:
        links.append(f"{toolkit_state.DEFAULT_LINK} -> {default}")
    return [
        Step("cuda_toolkit", "reinstall", apt["reinstall"], "their files are missing"),
        Step("cuda_toolkit", "install", apt["install"], weight(work.rehearsal.get("toolkit"))),
        Step("cuda_toolkit", "link", links),
        Step(
            "cuda_toolkit",
            "write",
            [toolkit_state.PROFILE] if toolkit_state.needs_profile(evidence) else [],
        ),
    ]


def weight(part: Json | None) -> str | None:
    if not (part and part["versions"]):
        return None
    count = len(part["versions"])
    size = size_text(part["download_bytes"])
    return f"{count} package{'s' * (count != 1)} in all, {size} to download"
