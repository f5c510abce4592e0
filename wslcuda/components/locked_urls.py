"""Find what a lock has to hold for the URLs and the folders among a project's lines."""

import re
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from wslcuda.components.base import DesiredState
from wslcuda.hosts.link import Link
from wslcuda.inputs import locked_lines, pyproject_toml, setup_files, specs
from wslcuda.inputs.declared import FileIndex, Line, NeedsConsent, Package
from wslcuda.lockfile import Url
from wslcuda.solve.joint import export
from wslcuda.target import Problem
from wslcuda.target.base import distributions
from wslcuda.target.envs import extra_packages
from wslcuda.target.installers import direct_urls
from wslcuda.target.installers.direct_urls import Found, Installed


class LockedUrls(NamedTuple):
    urls: dict[str, Url]
    needed: list[str]
    """What those packages need, as requirements."""
    lines: list[str]
    """Each URL's requirement, with its commit or its hash."""


def describe(goal: DesiredState, link: Link) -> LockedUrls:
    """Go by what is installed, and else look at the URL. Refuse where only a build could tell."""
    lines = [line for line in export.list_elsewhere(goal.solution) if not line.is_from_index]
    locked, venv = LockedUrls({}, [], []), str(goal.stack.venv)
    if not lines:
        return locked
    state, user = goal.machine.get_venv_state(venv), goal.machine.owner.name
    installed = link.call(direct_urls.list_installed, venv=venv, user=user)
    for line in lines:
        spellings = [line.text, *filter(None, [line.unheld])]
        is_met = len(extra_packages.list_unmet_specs(state, spellings)) < len(spellings)
        there = _find_installed(line, installed) if is_met and not goal.request.upgrade else None
        url = locked_lines.find_url(line)
        found = _take_installed(there, line) or _look_up(line, url, goal, link)
        if found is None or found["requires"] is None:
            message = f"only its build can tell what {line.name or line.text} needs"
            hint = f"Install it first, and then lock what is there: {goal.request.format_command()}"
            raise Problem("not-lockable", message, [f"{line.source} names it."], hint)
        name = distributions.normalize_name(line.name or found["name"] or "unnamed")
        locked.needed.extend(_select_needed(found["requires"], line, goal))
        if url:
            locked.urls[locked_lines.hash_url(url)] = Url(name, found["exact"])
            locked.lines.append(f"{name} @ {locked_lines.pin_url(url, found['exact'])}")
    return locked


def _find_installed(line: Line, installed: list[Installed]) -> Installed | None:
    def is_same(each: Installed) -> bool:
        place = each["url"].rstrip("/").removesuffix(".git")
        in_folder = not each["subdirectory"] or f"={each['subdirectory']}" in line.text
        return in_folder and bool(re.search(re.escape(place) + r"(\.git)?/?($|[@#\[ ])", line.text))

    return next((each for each in installed if each["name"] == line.name or is_same(each)), None)


def _take_installed(there: Installed | None, line: Line) -> Found | None:
    held = re.search(r"(?:@|sha256[=:])([0-9a-f]{64}|[0-9a-f]{40})\b", line.text)
    exact = held[1] if held else there and there["exact"]
    is_other = there and there["exact"] not in (None, exact)
    if not there or is_other or not (exact or locked_lines.find_url(line) is None):
        return None
    return {"exact": exact or "", "name": there["name"], "requires": there["requires"], "texts": {}}


def _look_up(line: Line, url: str | None, goal: DesiredState, link: Link) -> Found | None:
    if url is None:
        return None
    if goal.request.index_consent != "given" and not url.startswith("git+file:"):
        raise NeedsConsent([FileIndex(url, line.source)])
    held = locked_lines.find_url(Line(line.text, line.source)) or url
    if not (git := locked_lines.split_git(held)):
        return link.call(direct_urls.read_archive, url=url.partition("#")[0])
    found = link.call(
        direct_urls.read_repository,
        url=git[0],
        revision=git[1],
        subdirectory=git[2],
        user=goal.machine.owner.name,
    )
    package = _read_package(found["texts"], url)
    extras = [spec for name in _list_extras(line) for spec in package.extras.get(name, [])]
    requires = None if package.requires is None else [*package.requires, *extras]
    return found | {"name": package.name, "requires": requires}


def _read_package(texts: dict[str, str], url: str) -> Package:
    packages = [
        pyproject_toml.parse(url, texts.get("pyproject.toml", "")).read_package(),
        setup_files.parse_setup_cfg(url, texts.get("setup.cfg", "")),
        setup_files.parse_setup_py(texts.get("setup.py", "")),
    ]
    for package in packages:
        if package.requires is not None:
            is_whole = not any(spec.startswith("-") for spec in package.requires)
            return package if is_whole else Package()
    needs_nothing = not re.search(r"install_requires|\*\*|dynamic", "".join(texts.values()))
    return Package(packages[-1].name, [] if needs_nothing else None)


def _list_extras(line: Line) -> list[str]:
    return "".join(re.findall(r"\[([\w, .-]*)\]", line.text)[:1]).replace(",", " ").split()


def _select_needed(requires: list[str], line: Line, goal: DesiredState) -> list[str]:
    """Return those that apply here and that an index answers, without their markers."""
    needed, python = [], str(goal.stack.python)
    for text in requires:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        own = Line(text, line.source, requirement.name)
        extras = ["", *_list_extras(line)]
        if not any(specs.applies(own, python, goal.machine.system, extra) for extra in extras):
            continue
        is_named = requirement.name in {each.name for each in goal.constraints.declared.lines}
        if requirement.url and not (
            is_named or re.search("@[0-9a-f]{40}|sha256=", requirement.url)
        ):
            message = f"{line.name or line.text} needs {requirement.name} from a URL that may move"
            raise Problem("not-lockable", message, hint="Name that URL in the project's files too.")
        requirement.marker = None
        needed += [] if requirement.url else [str(requirement)]
    return needed
