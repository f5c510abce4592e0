"""These causes lie in the versions of a project's packages, and in those that are not there."""

import re
from typing import TYPE_CHECKING

from wslcuda.catalog import modules, packages
from wslcuda.catalog.packages import Change
from wslcuda.diagnosis.cause import RULED_OUT, Cause, LogPattern, Verdict
from wslcuda.diagnosis.log import Log
from wslcuda.target.addons import known
from wslcuda.target.envs.venv_state import MATCHED_SET

if TYPE_CHECKING:
    from wslcuda.diagnosis.moved_names import Lack

_NO_MODULE = r"(?:error: |^)no module named '?[\w.]+"
_NO_NAME = (
    _NO_MODULE + r"|cannot import name '\w+'|has no attribute '?\w+|'np\.\w+' was removed"
    r"|got an unexpected keyword argument '\w+'"
)
IN_A_BUILD = (
    r"requirements to build (?:wheel|editable)|pip-build-env|build_meta|builds-v\d"
    r"|get_requires_for_build|egg_info did not run|build backend returned|pep 517"
)
_EXTENSION = r"\.(?:_c|_ext|_c_\w+|\w+_cuda)$"


def _is_module_missing(lack: "Lack") -> bool:
    module = lack.wanted.module
    return not (lack.bound or lack.wanted.name) and module == modules.shorten(module)


def _judge_direction(log: Log, sign: str) -> Verdict:
    lack = log.lack
    if not (lack and lack.bound and lack.bound.specifier.startswith(sign)):
        return RULED_OUT
    return 0, lack.bound.why + "."


def _advise_on_bound(log: Log) -> str | None:
    lack = log.lack
    assert lack is not None
    assert lack.bound is not None
    change = packages.find_change(str(lack.wanted))
    if change:
        return _suggest_before(log, change, lack.asker)
    spec = lack.bound.name + lack.bound.specifier
    if lack.other_way:  # Another torch is a large download.
        note = f"{lack.other_way.why}. Or take {spec}."
        return log.surroundings.suggest(lack.other_way.name + lack.other_way.specifier, note=note)
    beside = (
        lack.asker
        if lack.asker in log.surroundings.versions or modules.is_well_known(lack.asker or "")
        else None
    )
    return log.surroundings.suggest(spec, beside=None if beside == lack.bound.name else beside)


def _suggest_before(log: Log, change: Change, asker: str | None = None) -> str:
    note = f"Or change the code: {change.instead}" if change.instead else ""
    if change.name != "python":
        return log.surroundings.suggest(f"{change.name}<{change.since}", note=note)
    note = f"Or a newer {asker} may do without it." if asker else note
    return log.surroundings.suggest_python(f"3.{int(change.since[2:]) - 1}", note=note)


name_gone = Cause(
    "name-gone",
    "The code needs something that this version of a package no longer has",
    tell="an older release has that module, name or argument.",
    remedy="# The fix names the last versions that have it.",
    patterns=[LogPattern(_NO_NAME, 1.3)],
    judge=lambda log: _judge_direction(log, "<"),
    advise=_advise_on_bound,
)

name_not_yet_there = Cause(
    "name-not-yet-there",
    "The code needs something that came with a later version of a package",
    tell="a newer release has that module, name or argument.",
    remedy="# The fix names the first versions that have it.",
    patterns=[LogPattern(_NO_NAME, 1.3)],
    judge=lambda log: _judge_direction(log, ">"),
    advise=_advise_on_bound,
)


def _judge_mismatch(log: Log) -> Verdict:
    lack = log.lack
    if not (lack and lack.asker) or lack.bound or _is_module_missing(lack):
        return RULED_OUT
    if re.search(_EXTENSION, str(lack.wanted).lower()):
        return RULED_OUT
    return (
        0,
        f"{lack.asker} needs {lack.wanted}, and no release of {lack.provider} was seen to have it.",
    )


def _advise_on_mismatch(log: Log) -> str | None:
    lack, around = log.lack, log.surroundings
    assert lack is not None
    if lack.other_way:
        return around.suggest(lack.other_way.name + lack.other_way.specifier)
    if around.project and around.format_up:
        return f"# This tries each of the two at the date of the other:\n{around.format_up(())}"
    names = [name for name in (lack.asker, lack.provider) if name and modules.is_well_known(name)]
    upgraded = " ".join(name for name in names if name not in MATCHED_SET)
    return (
        "# In the project's folder, this takes its packages as they were in its time:\n"
        "wslcuda up . --no-system"
        + (
            f"\n# Or take the newest:\npython -m pip install --upgrade {upgraded}"
            if upgraded
            else ""
        )
    )


packages_of_other_times = Cause(
    "packages-of-other-times",
    "Two packages are of different times, and do not say so",
    tell="one package's own code fails on a name of another's.",
    remedy="wslcuda up . --no-system",
    patterns=[LogPattern(_NO_NAME, 0.65)],
    judge=_judge_mismatch,
    advise=_advise_on_mismatch,
)


def _find_change(log: Log) -> Change | None:
    rows = packages.load_corrections().changes
    return next((row for row in rows if row.message and log.search(row.message)), None)


def _judge_change(log: Log) -> Verdict:
    change = _find_change(log)
    return (0, f"From {change.since} on, {change.name} {change.what}.") if change else RULED_OUT


behaviour_changed = Cause(
    "behaviour-changed",
    "A newer version of a package behaves in another way than the code expects",
    tell="the code is older than the release that the finding names.",
    remedy="# The fix names the versions before the change.",
    patterns=[
        LogPattern(
            "|".join(row.message for row in packages.load_corrections().changes if row.message),
            0.95,
        )
    ],
    judge=_judge_change,
    advise=lambda log: _suggest_before(log, change) if (change := _find_change(log)) else None,
)


def _find_bad_pair(log: Log) -> tuple[str, str] | None:
    """Return a bound and its reason, from the versions that the log states."""
    from wslcuda.inputs import specs

    for row in packages.load_corrections().needs:
        have = log.find_version(row.name) if row.torch and row.name in log.text else None
        torch = have and specs.admits(row.versions, str(have)) and log.find_version("torch")
        if torch and not specs.admits(row.torch, str(torch)):
            rows = (each for each in packages.load_corrections().needs if each.name == row.name)
            if fit := [each for each in rows if specs.admits(each.torch, str(torch))]:
                why = f"{row.name} {have} needs torch{row.torch}, and this is {torch}."
                return row.name + fit[-1].versions, why
    return None


package_needs_other_torch = Cause(
    "package-needs-other-torch",
    "A package is made for another torch, and does not say so",
    tell="pip list shows the two versions that the finding names.",
    remedy="# The fix names that package's versions for this torch.",
    patterns=[LogPattern(r"importerror|attributeerror|undefined symbol|could not load lib", 1.4)],
    judge=lambda log: (0, pair[1]) if (pair := _find_bad_pair(log)) else RULED_OUT,
    advise=lambda log: (pair := _find_bad_pair(log)) and log.surroundings.suggest(pair[0]),
)


def _find_missing(log: Log) -> str | None:
    """Return the requirement of a module that is not there. No name is guessed."""
    lack = log.lack
    if not lack or not _is_module_missing(lack) or lack.wanted.module in MATCHED_SET:
        return None
    return modules.find_requirement(lack.wanted.module)


def _advise_on_module(log: Log) -> str | None:
    line = str(_find_missing(log))
    if log.find(IN_A_BUILD):
        built = log.find(BUILT_PACKAGE) or "."
        return f"python -m pip install {line}\npython -m pip install --no-build-isolation {built}"
    if line in known.ADDONS and not log.surroundings.format_up:
        return f"# It is compiled for one torch:\nwslcuda up --venv PATH --with {line}"
    return log.surroundings.suggest(line)


BUILT_PACKAGE = (
    r"failed to build '([a-z][\w.-]*)|/pip-install-\w+/([a-z][a-z0-9.-]*)_[0-9a-f]{32}"
    r"|collecting ([a-z][\w.-]*)(?!.{0,2000}collecting )"
)

module_missing = Cause(
    "module-missing",
    "A package is not installed",
    tell="python -m pip list lacks it.",
    remedy="# The fix names the package that has that module.",
    patterns=[_NO_MODULE],
    judge=lambda log: None if _find_missing(log) else RULED_OUT,
    advise=_advise_on_module,
)

extension_not_built = Cause(
    "extension-not-built",
    "The compiled part of a package was never built",
    tell="its folder has Python files, and no .so or .pyd of that name.",
    remedy=(
        "# In the project's folder, this builds it for this torch, with a toolkit:\nwslcuda up ."
    ),
    patterns=[
        LogPattern(
            r"name '_c' is not defined|cannot import name '_(?:c|ext)' from"
            r"|error: no module named '(?!torch\.)[\w.]+\._(?:c|ext)'",
            0.9,
        )
    ],
    advise=lambda log: (
        f"wslcuda up --venv PATH --with {log.lack.provider} --build always"
        if log.lack and log.lack.provider in known.ADDONS
        else None
    ),
)

project_imports_fail = Cause(
    "project-imports-fail",
    "An import of the project's scripts fails",
    tell="wslcuda doctor, in the project, names the line.",
    remedy="# This installs what is missing, and tries other versions:\nwslcuda up . --no-system",
)
