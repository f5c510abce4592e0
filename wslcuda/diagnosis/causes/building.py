"""These causes stop a build from source."""

from wslcuda.diagnosis import fixes, messages
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import Cause, Detection, LogPattern
from wslcuda.diagnosis.causes.versions import BUILT_PACKAGE, IN_A_BUILD
from wslcuda.diagnosis.log import Log
from wslcuda.sizes import format_size

_BUILD_CONTEXT = r"nvcc|ninja|cc1plus|cicc|building wheel|\.cu\b|make(?:\[\d+\])?: \*\*\*"
# What one nvcc takes over a file that includes torch's headers.
_JOB_BYTES = 2 * 10**9


@Cause(
    "missing-python-headers",
    "Python's headers are missing, which Triton and every extension compile against",
    tell="the compiler cannot find Python.h.",
    remedy="sudo apt-get install python3-dev",
    severity="warning",
    advise=lambda log: log.python and f"sudo apt-get install python{log.python}-dev",
    patterns=[
        r"python\.h'?:? (?:no such file|file not found)|cannot open include file: 'python\.h'"
    ],
)
def missing_python_headers(case: Case) -> Detection | None:
    python = case.python
    if python.has_headers or not case.torch or python.os != "linux":
        return None
    # Triton compiles at run time, but only under torch.compile and in some libraries.
    evidence = f"Python {python.version} has no Python.h."
    if case.request.path and case.pins:
        later = " up adds the headers once the project compiles something."
        return Detection(evidence + later, fixes.format_up(case, path=case.request.path), "info")
    fix = f"sudo apt-get install python{python.version}-dev"
    has_toolkit = any(toolkit.version == case.torch_cuda for toolkit in case.machine.toolkits)
    if fixes.can_up_repair(case) and has_toolkit:
        fix = fixes.suggest_system_repair(case, no_build_deps=False)
    return Detection(evidence, fix, None if "triton" in python.packages else "info")


@Cause(
    "missing-native-headers",
    "Headers are missing that a package needs to build from source",
    tell="the compiler or the build names jpeg, zlib, freetype or GDAL.",
    remedy="sudo apt-get install libjpeg-dev zlib1g-dev libfreetype-dev libgdal-dev pkg-config",
    severity="warning",
    patterns=[
        r"headers or library files could not be found for|header for freetype2"
        r"|gdal-config'?:? (?:command )?not found|no such file or directory: 'gdal-config'",
        r"(?:jpeglib|ft2build|zlib|png|cpl_port|gdal)\.h'?\)?:? (?:no such file|file not found"
        r"|could not be found)|a gdal api version must be specified",
    ],
)
def missing_native_headers(case: Case) -> Detection | None:
    missing = case.facts.missing_headers
    # With Pillow installed, nothing is about to be built.
    if not (missing and "torchvision" in case.python.packages) or "pillow" in case.python.packages:
        return None
    evidence = (
        "Pillow is not installed, and a build of it would lack the headers of "
        f"{' and '.join(missing)}."
    )
    return Detection(evidence, severity="info")


@Cause(
    "build-out-of-memory",
    "A parallel build runs out of memory",
    tell="it dies while compiling, and sudo dmesg names the OOM killer.",
    remedy=(
        "export MAX_JOBS=2 CMAKE_BUILD_PARALLEL_LEVEL=2\n"
        "# Under WSL, memory= in Windows' .wslconfig gives it more."
    ),
    patterns=[
        r"killed signal terminated program (?:cc1plus|cicc)|'(?:cicc|ptxas)' died due to signal 9"
        r"|virtual memory exhausted",
        messages.match_killed(0.55, _BUILD_CONTEXT),
    ],
    judge=lambda log: (0.45, "It was compiling.") if log.find(_BUILD_CONTEXT) else None,
)
def build_out_of_memory(case: Case) -> Detection | None:
    facts = case.facts
    jobs = max(facts.memory_bytes // _JOB_BYTES, 1)
    if not facts.nvcc or jobs >= facts.processors or facts.variables.get("MAX_JOBS"):
        return None
    evidence = (
        f"A build would start {facts.processors} compilers, with {format_size(facts.memory_bytes)} "
        "of memory and swap."
    )
    return Detection(evidence, fixes.suggest_variable(case, "MAX_JOBS", str(jobs)), "info")


def _advise_on_isolation(log: Log) -> str | None:
    name = log.find(BUILT_PACKAGE)
    return build_isolation_hides_torch.remedy.replace("PACKAGE", name) if name else None


build_isolation_hides_torch = Cause(
    "build-isolation-hides-torch",
    "A package imports torch to build, and the installer builds it where there is none",
    tell="import torch works, and the traceback runs through a temporary build environment.",
    remedy=(
        "python -m pip install --no-build-isolation PACKAGE\n"
        "# Or get it prebuilt, or built for this GPU alone:\n"
        "wslcuda up --venv PATH --with PACKAGE"
    ),
    patterns=[
        LogPattern(
            r"no module named '?torch(?![\w.])|(?:py)?torch (?:must be|is not) installed",
            1.2,
            IN_A_BUILD,
        )
    ],
    advise=_advise_on_isolation,
)

linker_cannot_find_libcuda = Cause(
    "linker-cannot-find-libcuda",
    "A build links the driver's library by a name that only a toolkit's stubs or WSL's folder has",
    tell="ldconfig -p lists libcuda.so.1, and the linker looks for libcuda.so.",
    remedy=(
        'export LIBRARY_PATH="/usr/lib/wsl/lib:${CUDA_HOME:-/usr/local/cuda}/lib64/stubs"\n'
        "# For triton:\n"
        'export TRITON_LIBCUDA_PATH="${CUDA_HOME:-/usr/local/cuda}/lib64/stubs"\n'
        "# Never put the stubs into LD_LIBRARY_PATH."
    ),
    patterns=[
        r"(?:cannot find|unable to find library|library not found(?: for)?:?) "
        r"-l:?(?:lib)?cuda\b(?!rt)"
        r"|libcuda\.so (?:cannot|can't|could not|not) (?:be )?found",
        LogPattern(r"libcuda\.so\.1, needed by \S+ not found|cuda_cuda_library-notfound", 0.95),
        LogPattern(r"'-lcuda'.{0,600}returned non-zero exit status", 0.6),
    ],
)

msvc_too_new = Cause(
    "msvc-too-new",
    "This nvcc does not accept this Visual Studio",
    tell="cl prints 19.40 or later, and nvcc is before CUDA 12.4.",
    remedy=(
        "# Install CUDA 12.4 or later, with a torch for it. Or add the toolset v14.39 in the\n"
        "# Visual Studio Installer, and build in a prompt that was opened with:\n"
        "#   vcvars64.bat -vcvars_ver=14.39"
    ),
    patterns=[r"unsupported microsoft visual studio version|error stl1002: unexpected compiler"],
)

msvc_missing = Cause(
    "msvc-missing",
    "A build on Windows finds no C++ compiler",
    tell="where cl finds nothing in that prompt.",
    remedy=(
        "# Install Visual Studio's build tools for C++, and build in its x64 Native Tools prompt."
    ),
    patterns=[
        r"cannot find compiler 'cl\.exe'|error checking compiler version for cl\b"
        r"|microsoft visual c\+\+ 14\.\d+ (?:or greater )?is required"
    ],
)
