"""Find what keeps a project's code from running: its imports, and what `run` has last died of."""

import contextlib
from dataclasses import replace

from wslcuda import nearest
from wslcuda.api import surroundings
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.causes import CAUSES
from wslcuda.hosts.link import Link
from wslcuda.launch import last_failure
from wslcuda.results import Finding, UsageError
from wslcuda.solve import remembered
from wslcuda.solve.pins.gather import read_declared
from wslcuda.target import Problem
from wslcuda.target.checks import package_checks, project_checks
from wslcuda.target.checks.project_checks import Failure
from wslcuda.target.envs import venv_state

_MOST_FAILURES = 4


def find(case: Case, link: Link, tries_imports: bool) -> list[tuple[Finding, dict[str, object]]]:
    """Return the findings, each with the settings of the one `up` that mends them all."""
    place = nearest.find(str(case.request.path))
    if not (place and place.is_whole_project and place.venv == case.request.venv):
        return []
    around, state = surroundings.observe(case.request, place), venv_state.observe(place.venv)
    evidence: dict[str, list[str]] = {}
    specs: list[str] = []
    others: list[Finding] = []
    for failure in _try_imports(case, link, place)[:_MOST_FAILURES] if tries_imports else []:
        source = failure["need"]["source"]
        frames = "".join(f'File "{path}"\n' for path in failure["frames"])
        found = surroundings.explain(frames + failure["error"], around)
        if found.findings and found.findings[0].code == "system-package-missing":
            others.append(found.findings[0])
            continue
        # `up` brings back a package that the project asks for.
        is_bound = found.specs and found.findings[0].code != "module-missing"
        specs += found.specs if is_bound else []
        code = found.findings[0].code if is_bound else "project-imports-fail"
        evidence.setdefault(code, []).append(f"{source}: {failure['error'][:200]}.")
    last = last_failure.read(place.venv)
    if (
        last
        and last.code in CAUSES
        and not set(last.specs) <= set(specs)
        and all(around.versions.get(name) == version for name, version in last.versions.items())
    ):
        specs += last.specs
        said = f"The last wslcuda run that failed needs {', '.join(last.specs)}."
        evidence.setdefault(last.code, []).append(said)
    fix = surroundings.format_up(case.request, place, state, tuple(dict.fromkeys(specs)))
    mended = [
        (Finding(code, "error", CAUSES[code].summary, " ".join(lines), str(fix)), fix.settings)
        for code, lines in evidence.items()
    ]
    return [*((finding, {}) for finding in others[:1]), *mended]


def _try_imports(case: Case, link: Link, place: nearest.Place) -> list[Failure]:
    request = replace(case.request, verb="up", path=place.folder)
    with contextlib.suppress(UsageError, Problem):  # `up` says what is wrong with its files.
        if code := read_declared(remembered.add_project_settings(request, case.machine)).code:
            failures = link.call(
                project_checks.find_failures, project=code, venv=place.venv, user=request.user
            )
            real = (each for each in failures if not package_checks.needs_a_gpu(each["error"]))
            return list({each["error"]: each for each in real}.values())
    return []
