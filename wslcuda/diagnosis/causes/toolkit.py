"""These causes lie in the nvcc that a build takes, which must suit torch, the GPU and gcc."""

import re

from wslcuda.catalog import cuda
from wslcuda.diagnosis import fixes
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import RULED_OUT, Cause, Detection, LogPattern, Verdict
from wslcuda.diagnosis.log import Log
from wslcuda.results import Toolkit
from wslcuda.solve import fit
from wslcuda.target.apt import package_names
from wslcuda.target.base.system import parse_version
from wslcuda.target.nvidia import compiler

_USE = 'export CUDA_HOME=/usr/local/cuda-X.Y PATH=/usr/local/cuda-X.Y/bin:"$PATH"'
_MATCHING = (
    "# This installs the toolkit of torch's own CUDA, and makes the environment use it:\n"
    "wslcuda up --venv PATH"
)
_MISMATCH = (
    r"detected cuda version \(\S+\) mismatches"
    r"|cuda version \S+ does not match the version torch was compiled with"
    r"|cuda extensions are being compiled with a version of cuda that does not match"
)
_WRONG_NVCC_SYMPTOMS = (
    "wrong-nvcc-on-path",
    "nvcc-torch-cuda-mismatch",
    "nvcc-too-old-for-gpu",
    "gcc-too-new",
)


def _find_matching_toolkit(case: Case) -> Toolkit | None:
    """Return the installed toolkit of torch's CUDA major that is nearest to torch's CUDA."""
    series = case.torch_cuda
    intact = [
        toolkit
        for toolkit in case.machine.toolkits
        if not toolkit.damaged
        and (not series or cuda.parse_major(toolkit.version) == cuda.parse_major(series))
    ]
    return max(
        intact,
        key=lambda toolkit: (
            toolkit.version == series,
            toolkit.default,
            parse_version(toolkit.version),
        ),
        default=None,
    )


def _suggest_switch(case: Case, toolkit: Toolkit) -> str:
    """Suggest what makes this environment use a toolkit that is installed."""
    tied_to = case.machine.get_venv_state(case.python.prefix).get("toolkit", toolkit.path)
    # An environment that up has made names its toolkit already, unless the toolkit came after it.
    needs_tying = tied_to is None if case.pins else case.torch_cuda == toolkit.version
    if needs_tying and fixes.can_up_repair(case):
        return fixes.format_up(case, cuda=toolkit.version, venv=case.python.prefix, no_system=True)
    line = fixes.suggest_activation(case) if tied_to == toolkit.path else None
    return line or fixes.suggest_cuda_home(case, toolkit.path)


def _is_distro_nvcc(case: Case) -> bool:
    nvcc = case.facts.nvcc
    return bool(
        nvcc
        and nvcc.path in ("/usr/bin/nvcc", "/bin/nvcc")
        and package_names.DISTRO_TOOLKIT in case.dpkg["installed"]
    )


def _describe_major_mismatch(case: Case) -> str | None:
    nvcc, series = case.facts.nvcc, case.torch_cuda
    if not (nvcc and nvcc.series and series) or cuda.parse_major(nvcc.series) == cuda.parse_major(
        series
    ):
        return None
    return (
        f"{nvcc.path} is CUDA {nvcc.series}, and torch is built for {series}. torch runs, but no "
        "extension builds."
    )


@Cause(
    "cuda-home-malformed",
    "CUDA_HOME is not the folder of a toolkit",
    tell="echo $CUDA_HOME shows a colon, or a folder that has no bin/nvcc.",
    remedy=_USE,
    severity="warning",
    patterns=[
        LogPattern(r"[ '\"]:/\S*/bin/nvcc|/\S+:/\S*/bin/nvcc", 1.2),
        LogPattern(
            r"/bin/nvcc'?:? (?:no such file|not found)|no such file or directory: '\S*/bin/nvcc",
            0.8,
        ),
    ],
    explains=("nvcc-not-on-path",),
)
def cuda_home_malformed(case: Case) -> Detection | None:
    value = case.facts.variables.get("CUDA_HOME")
    if not value or case.facts.nvcc or case.python.os != "linux":
        return None
    toolkit = _find_matching_toolkit(case)
    fix = fixes.suggest_variable(case, "CUDA_HOME", toolkit.path if toolkit else "")
    return Detection(
        f"It is {value!r}, and there is no {value}/bin/nvcc.",
        fix,
        None if toolkit or ":" in value else "info",
    )


@Cause(
    "distro-nvcc-shadows-toolkit",
    "The distro's old nvcc is found before NVIDIA's toolkit",
    tell="which nvcc says /usr/bin/nvcc, and there is a /usr/local/cuda-X.Y.",
    remedy="sudo apt-get remove nvidia-cuda-toolkit",
    severity="warning",
    patterns=[
        LogPattern(r"value '(?:sm|compute)_[23]\d' is not defined for option", 0.8),
        LogPattern(r"/usr/bin/nvcc\b.{0,300}(?:broken|fatal|failed)", 0.7),
        LogPattern(r"unsupported gpu architecture", 0.3),
    ],
    explains=("distro-nvcc-incompatible-with-gcc", *_WRONG_NVCC_SYMPTOMS),
)
def distro_nvcc_shadows_toolkit(case: Case) -> Detection | None:
    toolkit = _find_matching_toolkit(case)
    if not (toolkit and _is_distro_nvcc(case)):
        return None
    fix = (
        fixes.suggest_toolkit(case, toolkit.version)
        if case.is_wsl2
        else _suggest_switch(case, toolkit)
    )
    return Detection(
        f"/usr/bin/nvcc, of nvidia-cuda-toolkit, is taken instead of {toolkit.path}.", fix
    )


@Cause(
    "distro-nvcc-incompatible-with-gcc",
    "nvcc 11.5 and earlier cannot compile gcc 11's own headers",
    tell="nvcc --version is below 11.6, as Ubuntu 22.04's nvidia-cuda-toolkit is.",
    remedy="wslcuda up --cuda 11.8",
    severity="warning",
    patterns=[
        r"std_function\.h\S* error: parameter packs not expanded",
        LogPattern("parameter packs not expanded", 0.8, "nvcc|\\.cu\\b|cuda"),
    ],
)
def distro_nvcc_incompatible_with_gcc(case: Case) -> Detection | None:
    nvcc = case.facts.nvcc
    if not (nvcc and nvcc.gcc == 11 and nvcc.series in ("11.4", "11.5")):
        return None
    return Detection(
        f"{nvcc.path} is CUDA {nvcc.series}, and calls gcc 11.",
        fixes.suggest_toolkit(case, case.torch_cuda or "11.8"),
    )


@Cause(
    "wrong-nvcc-on-path",
    "Another nvcc is found before the one that suits torch",
    tell="ls /usr/local has a toolkit of torch's CUDA, and which nvcc names another.",
    remedy=_USE,
    severity="warning",
    patterns=[
        LogPattern(r"is only supported on cuda \d+(?:\.\d)? and above", 0.9),
        LogPattern(_MISMATCH, 0.5),
        LogPattern(r"unsupported gpu architecture", 0.35),
    ],
    explains=("nvcc-too-old-for-gpu", "gcc-too-new"),
)
def wrong_nvcc_on_path(case: Case) -> Detection | None:
    evidence, toolkit = _describe_major_mismatch(case), _find_matching_toolkit(case)
    return (
        Detection(f"{evidence} {toolkit.path} would do.", _suggest_switch(case, toolkit))
        if evidence and toolkit
        else None
    )


def _judge_named_versions(log: Log) -> Verdict:
    match = re.search(r"version \((\d+\.\d)\) mismatches .{0,60}pytorch \((\d+\.\d)\)", log.text)
    return (
        (0, f"nvcc is {match[1]}, and torch needs a toolkit of CUDA {match[2]}.") if match else None
    )


@Cause(
    "nvcc-torch-cuda-mismatch",
    "The toolkit and torch are of different CUDA majors",
    tell=(
        "nvcc --version and torch.version.cuda differ before the dot, and there is no other "
        "toolkit."
    ),
    remedy=_MATCHING,
    severity="warning",
    patterns=[LogPattern(_MISMATCH, 0.9)],
    judge=_judge_named_versions,
    explains=("nvcc-too-old-for-gpu", "gcc-too-new"),
)
def nvcc_torch_cuda_mismatch(case: Case) -> Detection | None:
    evidence = _describe_major_mismatch(case)
    return (
        Detection(evidence, fixes.suggest_toolkit(case))
        if evidence and not _find_matching_toolkit(case)
        else None
    )


def _judge_gpu_architecture(log: Log) -> Verdict:
    arch = log.find(r"(?:architecture|value) '(?:compute|sm)_(\d{2,3})")
    capability = f"{arch[:-1]}.{arch[-1]}" if arch else ""
    supporting = [
        release.series for release in cuda.load_releases().values() if capability in release.targets
    ]
    if arch and parse_version(capability) < (7, 5):
        return RULED_OUT
    return (0.1, f"sm_{arch} needs CUDA {supporting[0]} or later.") if supporting else None


@Cause(
    "nvcc-too-old-for-gpu",
    "This nvcc is older than the GPU",
    tell="nvcc --list-gpu-arch lacks the GPU's, and there is no newer toolkit.",
    remedy=(
        "wslcuda up\n"
        "# Or build for an older GPU of the same major, as in: export TORCH_CUDA_ARCH_LIST=8.6"
    ),
    severity="warning",
    patterns=[
        LogPattern(
            r"unsupported gpu architecture|value '(?:sm|compute)_\d+a?' is not defined for option"
            r"|unknown cuda arch \(",
            0.85,
        )
    ],
    judge=_judge_gpu_architecture,
)
def nvcc_too_old_for_gpu(case: Case) -> Detection | None:
    nvcc = case.facts.nvcc
    targets = (
        cuda.load_releases()[nvcc.series].targets
        if nvcc and nvcc.series in cuda.load_releases()
        else ()
    )
    newer = [
        gpu
        for gpu in case.machine.gpus
        if targets
        and gpu.capability
        and gpu.capability not in targets
        and fit.is_too_new(gpu, targets)
    ]
    if not (nvcc and newer):
        return None
    evidence = f"{fit.describe_gpu(newer[0])}, which nvcc {nvcc.series} does not know."
    serving = cuda.find_best_target(targets, newer[0].capability or "")
    if not serving:
        series = next(
            (
                release.series
                for release in cuda.load_releases().values()
                if newer[0].capability in release.targets
            ),
            None,
        )
        return Detection(
            evidence,
            fixes.suggest_toolkit(
                case, max(filter(None, [series, case.torch_cuda]), key=parse_version, default=None)
            ),
        )
    if case.facts.variables.get("TORCH_CUDA_ARCH_LIST"):
        return None
    return Detection(
        f"{evidence} Code for {fit.format_sm(serving)} runs on it.",
        fixes.suggest_variable(case, "TORCH_CUDA_ARCH_LIST", serving),
        "info",
    )


@Cause(
    "gcc-too-new",
    "gcc is newer than this nvcc accepts",
    tell="the message names the newest gcc that will do.",
    remedy=(
        "# This installs a gcc for that toolkit, and makes nvcc alone use it:\n"
        "wslcuda up --cuda X.Y"
    ),
    severity="warning",
    patterns=[
        r"gcc versions later than \d+ are not supported|unsupported gnu version"
        r"|is greater than the maximum required version by cuda"
    ],
)
def gcc_too_new(case: Case) -> Detection | None:
    nvcc = case.facts.nvcc
    # The distro's nvcc is a wrapper that brings its own.
    if not (nvcc and nvcc.series and nvcc.gcc) or _is_distro_nvcc(case):
        return None
    newest = max(compiler.list_accepted(nvcc.series), default=nvcc.gcc)
    if nvcc.gcc <= newest:
        return None
    return Detection(
        f"nvcc {nvcc.series} takes gcc up to {newest}, and would call gcc {nvcc.gcc}.",
        fixes.suggest_system_repair(case, nvcc.series),
    )


@Cause(
    "glibc-too-new",
    "This nvcc cannot compile against the distro's glibc",
    tell="ldd --version says 2.41 or later with CUDA 11 or 12, or 2.42 or later with 13.0 or 13.1.",
    remedy=(
        "# This gives that nvcc a gcc with an older glibc's headers, and edits no header:\n"
        "wslcuda up --cuda X.Y"
    ),
    severity="warning",
    patterns=[
        r"exception specification is incompatible with that of previous function"
        r" .(?:cospi|sinpi|rsqrt)f?\b"
    ],
    explains=("gcc-too-new",),
)
def glibc_too_new(case: Case) -> Detection | None:
    nvcc, system = case.facts.nvcc, case.machine.facts["system"]
    # The distro's own nvcc has headers that were patched for its glibc.
    if not (nvcc and nvcc.series and nvcc.gcc) or nvcc.has_own_sysroot or _is_distro_nvcc(case):
        return None
    if not compiler.clashes_with_glibc(nvcc.series, system):
        return None
    return Detection(
        f"nvcc {nvcc.series} would compile against the headers of glibc {system['glibc']}.",
        fixes.suggest_system_repair(case, nvcc.series),
    )


@Cause(
    "nvcc-not-on-path",
    "A toolkit is installed, but its nvcc is not on PATH",
    tell="ls /usr/local/cuda/bin/nvcc finds it. If not, wslcuda up installs a toolkit.",
    remedy='export CUDA_HOME=/usr/local/cuda PATH=/usr/local/cuda/bin:"$PATH"',
    advise=lambda log: _MATCHING if log.find(r"/usr/local/cuda'? does(?:n't| not) exist") else None,
    severity="warning",
    patterns=[
        LogPattern(
            r"(?<![/\w])nvcc'?:? (?:command |was |is )?not (?:found|recognized)"
            r"|command not found: nvcc|no such file or directory: 'nvcc'",
            0.9,
        ),
        LogPattern(
            r"no cmake_cuda_compiler could be found"
            r"|(?:could ?n[o']t|can ?not|unable to|failed to) (?:find|locate) .{0,20}\bnvcc\b"
            r"|cuda_home (?:environment variable is not set|does not exist)"
            r"|cuda toolkit not found",
            0.9,
        ),
        LogPattern(
            r"/bin/nvcc'?:? (?:no such file|not found)|no such file or directory: '\S*/bin/nvcc",
            0.4,
        ),
    ],
)
def nvcc_not_on_path(case: Case) -> Detection | None:
    toolkit = _find_matching_toolkit(case)
    if not toolkit or case.facts.nvcc_on_path or case.facts.variables.get("CUDACXX"):
        return None
    return Detection(
        f"It is in {toolkit.path}/bin, where CMake and make do not look.",
        _suggest_switch(case, toolkit),
        "info",
    )


# The first toolkit with each header.
_HEADERS_SINCE = {"cuda_bf16.h": "11.0", "cuda_fp8.h": "11.8", "cuda_fp4.h": "12.8"}
_HEADER = rf"error: ({'|'.join(_HEADERS_SINCE)}): "  # What follows is in the user's language.

toolkit_lacks_header = Cause(
    "toolkit-lacks-header",
    "The toolkit is too old for this source",
    tell="its include folder lacks that header.",
    remedy=_MATCHING,
    patterns=[_HEADER],
    judge=lambda log: (0, f"That came with CUDA {_HEADERS_SINCE.get(log.find(_HEADER) or '')}."),
)
