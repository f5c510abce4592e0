"""These causes are read from what pip, uv and a build say of any package."""

import contextlib
import re
import shlex

from wslcuda.catalog import modules, python_tags
from wslcuda.diagnosis.cause import RULED_OUT, Cause, LogPattern, Verdict
from wslcuda.diagnosis.causes.versions import BUILT_PACKAGE
from wslcuda.diagnosis.log import Log
from wslcuda.target.base import distributions, system_packages
from wslcuda.target.envs.venv_state import MATCHED_SET

_NAME = r"[a-z][\w.-]{0,60}"
_CLAUSE = r"(?:(?:[<>]=?|~=) ?\d+(?:\.\d+){0,4}|[=!]= ?\d+(?:\.\d+){0,4}(?:\.\*)?)"
_CLAUSE += r"(?:\.?(?:a|b|rc|post|dev)\d+)?"
_SPECIFIER = rf"{_CLAUSE}(?:, ?{_CLAUSE}){{0,12}}"
_SPEC = rf"{_NAME}(?:\[[\w,-]{{1,60}}\])? ?{_SPECIFIER}"
# As pip, pip check, pkg_resources and the libraries' own checks put it.
_UNMET = (
    rf"(?:requires|has requirement) ({_SPEC})(?:;[^,]{{0,200}})?, but you(?:'ll)? have"
    rf"|error: ({_SPEC}) is required for a normal functioning"
    rf"|versionconflict: .{{0,300}}?requirement\.parse\('({_SPEC})'"
    rf"|importerror: .{{0,200}}?requires '({_SPEC})'"
    rf"|importerror: ({_SPEC}) is required"
)
_NOT_FOUND = rf"no matching distribution found for ({_NAME}(?:==[\w.]+)?)"
_PYTHONS = [f"3.{minor}" for minor in range(14, 6, -1)]


def _list_unmet(log: Log) -> list[str]:
    found = (next(filter(None, each.groups())) for each in re.finditer(_UNMET, log.text))
    specs = dict.fromkeys(spec.replace(" ", "").rstrip(".") for spec in found)
    return [spec for spec in specs if distributions.parse_name(spec) not in MATCHED_SET][:8]


requirement_unmet = Cause(
    "requirement-unmet",
    "A package is not of the version that another package requires",
    tell="python -m pip check names the two.",
    remedy="python -m pip check",
    patterns=[LogPattern(_UNMET, 0.9)],
    judge=lambda log: None if _list_unmet(log) else RULED_OUT,
    advise=lambda log: log.surroundings.suggest(*_list_unmet(log)),
)

old_metadata = Cause(
    "old-metadata",
    "pip 24.1 and later refuse the malformed metadata of an old package",
    tell="the package is omegaconf 2.0, or pip's warnings above say that it has invalid metadata.",
    remedy='python -m pip install "pip<24.1"\n# Then install again.',
    patterns=[
        LogPattern(r"please use pip<24\.1", 1.1),
        LogPattern(r"depends on omegaconf<2\.1\b", 1.1, r"resolutionimpossible|conflicting"),
    ],
)


def _advise_on_conflict(log: Log) -> str | None:
    named = re.findall(rf"(?:the user requested|you require) ({_SPEC})", log.text)
    if log.surroundings.project or not named or log.find(r"-r \S+ \(line"):
        return f"wslcuda up {shlex.quote(log.surroundings.project or '.')} --no-system --relax"
    askers = re.findall(rf"({_NAME})(?: |==)(\d[\w.]*) depends on", log.text)
    specs = dict.fromkeys([*named, *(f"{name}=={version}" for name, version in askers[:1])])
    added = " ".join(f'--with "{spec.replace(" ", "").rstrip(".")}"' for spec in specs)
    return (
        f"# This prints pip's command, with the fewest pins moved:\n"
        f"wslcuda pick {added} --relax --format pip"
    )


requirements_conflict = Cause(
    "requirements-conflict",
    "The requirements contradict each other",
    tell="the installer lists two that no version meets.",
    remedy="wslcuda up . --no-system --relax",
    patterns=[
        LogPattern(
            r"resolutionimpossible|have conflicting dependencies"
            r"|depends on .{0,600}requirements are unsatisfiable",
            0.8,
        )
    ],
    advise=_advise_on_conflict,
)


def _find_python(log: Log) -> tuple[str, str] | None:
    """Return the newest Python that the package takes, and its requirement if the log has that."""
    from packaging.specifiers import InvalidSpecifier

    from wslcuda.inputs import specs

    asked = (
        log.find(
            rf"{_NOT_FOUND}|package '({_NAME})' requires a different"
            rf"|because ({_NAME}==[\w.]+) (?:has no|depends on python)"
        )
        or ""
    )
    name, _, version = asked.partition("==")
    if name in MATCHED_SET:
        return None
    ignored = dict(re.findall(rf"([\w.]+) requires-python ({_SPECIFIER})", log.text))
    stated = log.find(rf"not in '({_SPECIFIER})'|does not satisfy python({_SPECIFIER})")
    is_none_left = log.find(r"\(from versions: none\)")
    allowed = (
        stated or ignored.get(version) or (is_none_left and "".join(list(ignored.values())[-1:]))
    )
    fitting = []
    with contextlib.suppress(InvalidSpecifier):
        fitting = [each for each in _PYTHONS if allowed and specs.admits(allowed, each + ".9")]
    # A floor alone says nothing of the Pythons that came later.
    fitting = fitting if "<" in (allowed or "") else fitting[::-1]
    tags = log.find(r"tags?: ((?:'cp\d+\w*',? ?)+)") or ""
    fitting = fitting or [f"3.{minor}" for minor in re.findall(r"cp3(\d+)", tags)[::-1]]
    if not fitting and version and log.index:
        listed = log.index.list_releases([distributions.normalize_name(name)]).popitem()[1] or []
        own = [each for each in listed if specs.admits("==" + version, str(each.version))]
        tagged = list(own[0].wheels) if own else []
        fitting = [each for each in _PYTHONS if python_tags.is_compatible(tagged, each)]
        fitting = [] if log.python in fitting or fitting == _PYTHONS else fitting
    return (fitting[0], asked) if fitting else None


package_needs_other_python = Cause(
    "package-needs-other-python",
    "A package cannot be had for this Python",
    tell="its files on PyPI are for other Pythons.",
    remedy="# The fix names a Python that it has.",
    patterns=[
        _NOT_FOUND,
        r"requires a different python:|does not satisfy python|with a matching python \w+ tag",
    ],
    judge=lambda log: None if _find_python(log) else RULED_OUT,
    advise=lambda log: (
        (found := _find_python(log))
        and log.surroundings.suggest_python(found[0], *filter(None, found[1:]))
    ),
)


def _find_real_name(log: Log) -> str | None:
    asked = log.find(rf"{_NOT_FOUND}|the '(sklearn)' pypi package is deprecated") or ""
    lines = (modules.find_requirement(each) for each in (asked, asked.upper()))
    line = next(filter(None, lines), None)
    return line if line and distributions.normalize_name(asked) != line else None


module_taken_for_package = Cause(
    "module-taken-for-package",
    "pip was given the name of a module, and its package has another",
    tell="the name is the one that the code imports.",
    remedy="# The fix names the package.",
    patterns=[LogPattern(rf"{_NOT_FOUND}|the 'sklearn' pypi package is deprecated", 0.9)],
    judge=lambda log: None if _find_real_name(log) else RULED_OUT,
    advise=lambda log: log.surroundings.suggest(str(_find_real_name(log))),
)


def _advise_on_old_archive(log: Log) -> str | None:
    pin = log.find(rf"(?:collecting|failed to build) '?({_NAME}==[\w.]+)(?!.{{0,2000}}collecting )")
    if log.find("bdist_wheel"):
        return log.surroundings.suggest("wheel")
    spec = pin or log.find(BUILT_PACKAGE)
    head = "# This builds it with the setuptools and Cython of its day:"
    return f"{head}\nwslcuda up --no-system --venv PATH --with {spec}" if spec else None


build_tools_too_new = Cause(
    "build-tools-too-new",
    "An old source archive does not build with today's setuptools or Cython",
    tell="the package is years old, and has no wheel for this Python.",
    remedy="# In the project's folder:\nwslcuda up . --no-system",
    patterns=[
        LogPattern(
            r"attributeerror: (?:'build_ext' object has no attribute ')?cython_sources"
            r"|'extras_require' must be a dictionary|use_2to3 is invalid"
            r"|invalid dash-separated key|cython\.compiler\.errors\.compileerror"
            r"|invalid command 'bdist_wheel'",
            1.35,
        )
    ],
    advise=_advise_on_old_archive,
)


def _judge_system_package(log: Log) -> Verdict:
    missing = system_packages.find(log.text)
    return (0, f"{missing[0]} is missing.") if missing else RULED_OUT


def _advise_on_system_package(log: Log) -> str | None:
    name, package = system_packages.find(log.text) or ("", "")
    if log.os in ("windows", "macos"):
        return f"# Install {name}, and put it on PATH."
    is_opencvs = name.startswith(("libGL.", "libg")) and log.find(r"\bcv2\b")
    note = "\n# Without sudo, replace opencv-python with opencv-python-headless."
    return f"sudo apt-get install {package}" + (note if is_opencvs else "")


system_package_missing = Cause(
    "system-package-missing",
    "A library, a header or a program of the system's is missing",
    tell="no Python package provides it.",
    remedy="# The fix names apt's package.",
    patterns=[LogPattern(system_packages.PATTERN, 1.05)],
    judge=_judge_system_package,
    advise=_advise_on_system_package,
)

_NESTED = r"third_?party|3rdparty|submodules|extern\w*|repositories"


def _judge_checkout(log: Log) -> Verdict:
    """A script is also not there after a typo. So its folder has to look like another clone."""
    path = "".join(re.findall(r"can't open file '([^']+)'", log.shown)[-1:])
    folders = re.split(r"[/\\]+", re.sub(r"^(/home/\w+|/root|/content|\w:)", "", path))[2:-1]
    is_nested = any(re.search(f"{_NESTED}|[A-Z].*-|-.*[A-Z]", each) for each in folders)
    return None if is_nested or not path else RULED_OUT


nested_repository_missing = Cause(
    "nested-repository-missing",
    "A repository within the project has not been fetched",
    tell="that folder is empty, or is not there.",
    remedy=(
        "git submodule update --init --recursive\n"
        "# If .gitmodules does not list it, the README says what to git clone there."
    ),
    patterns=[
        LogPattern(
            r"can't open file '[^']{1,400}': \[errno 2\]"
            rf"|(?:{_NESTED})\S{{0,200}} (?:is not installable"
            r"|does not appear to be a python project|does not contain a cmakelists)"
            rf"|no such file or directory: '\S{{0,200}}(?:{_NESTED})/"
            r"\S{1,99}/(?:requirements|setup)"
            r"|(?:glm/glm\.hpp|cutlass/\w+\.h|cute/\w+\.hpp): no such file"
            rf"|error: no module named '(?:{_NESTED})\.",
            0.85,
        )
    ],
    judge=_judge_checkout,
)

header_not_included = Cause(
    "header-not-included",
    "An old extension uses a standard header without including it",
    tell="the names that the compiler misses are the standard library's.",
    remedy=('export NVCC_APPEND_FLAGS="-include cfloat -include cstdint"\n# Then build it again.'),
    patterns=[r'identifier "(?:flt_max|flt_min|dbl_max|uint\d+_t|uintptr_t)" is undefined'],
)

harmless_warning = Cause(
    "harmless-warning",
    "This is a well-known warning, and harmless",
    tell="the program goes on after it.",
    remedy="# Nothing needs fixing.",
    severity="info",
    patterns=[
        r"model was trained with \S+ \S+ yours is|lightning automatically upgraded your loaded"
        r"|pkg_resources is deprecated as an api|a matching triton is not available"
        r"|torch_cuda_arch_list is not set|'torch\.cuda\.amp\.\S+ is deprecated"
        r"|typedstorage is deprecated|torch\.meshgrid: in an upcoming release"
        r"|you are using 'torch\.load' with 'weights_only=false'"
        r"|unable to register cu(?:dnn|fft|blas) factory|tf-trt warning: could not find tensorrt"
        r"|onednn custom operations are on|'resume_download' is deprecated"
        r"|the current process just got forked, after parallelism"
        r"|torch was not compiled with flash attention|_register_pytree_node.? is deprecated"
    ],
)
