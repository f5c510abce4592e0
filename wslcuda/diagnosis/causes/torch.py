"""These causes lie in the torch that is installed."""

from wslcuda.catalog import cuda, packages, torch
from wslcuda.diagnosis import fixes, messages
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import RULED_OUT, Cause, Detection, LogPattern, Verdict
from wslcuda.diagnosis.log import Log
from wslcuda.solve import fit
from wslcuda.target.base import shell
from wslcuda.target.base.system import parse_version

REINSTALL = (
    "# For a venv; wslcuda pick prints the commands for any other environment:\n"
    "wslcuda up --no-system --venv PATH --torch any"
)
_NOT_COMPILED = (
    r"not compiled with cuda|torch is a cpu build|pytorch is not linked with support for cuda"
)
_COMPANION_SYMPTOMS = ("torchvision-mismatch", "torchaudio-mismatch")


def _judge_replacement(log: Log) -> Verdict:
    old = log.find(
        r"(?:uninstalling|uninstalled|existing installation:|-) torch(?:-| |==)(\d\S*\+cu\d+)"
    )
    return (0.8, f"It also shows torch {old} being removed.") if old else None


@Cause(
    "dependency-replaced-torch",
    "Installing something else replaced a working torch",
    tell="it worked until a package's requirements were installed, or until uv run synced.",
    remedy=REINSTALL,
    patterns=[
        LogPattern(_NOT_COMPILED, 0.5),
        LogPattern(r"requires torch==\S+, but you have torch", 0.7),
    ],
    severity="warning",
    judge=_judge_replacement,
    explains=(
        "cpu-only-wheel",
        "gpu-too-new-for-wheel",
        "gpu-too-old-for-wheel",
        "driver-too-old",
        "nvcc-torch-cuda-mismatch",
        "torch-import-fails",
        *_COMPANION_SYMPTOMS,
    ),
)
def dependency_replaced_torch(case: Case) -> Detection | None:
    pinned, built_for = case.pins.get("torch"), case.python.built_for
    if case.torch and pinned not in (None, case.torch):
        return Detection(
            f"wslcuda installed torch {pinned} here, and now it is {case.torch}.",
            fixes.suggest_torch(case),
        )
    left = [
        name for name in built_for if built_for[name] or "+cu" in case.python.packages.get(name, "")
    ]
    if case.torch and left and "torch" not in left:
        evidence = (
            f"torch {case.torch} has no CUDA, but {left[0]} {case.python.packages.get(left[0])} "
            "is left from one that had."
        )
        return Detection(evidence, fixes.suggest_torch(case))
    return None


def _judge_cpu_build(log: Log) -> Verdict:
    if log.variant == "cpu" and not _judge_replacement(log):
        return 0.3, f"torch is {log.torch or 'from the cpu index'}."
    is_cuda_build = (log.variant or "").startswith("cu") and not log.find(_NOT_COMPILED)
    return RULED_OUT if is_cuda_build else None


@Cause(
    "cpu-only-wheel",
    "This torch is built without CUDA",
    tell=(
        'python -c "import torch; print(torch.version.cuda)" prints None. PyPI\'s torch for '
        "Windows is such a build."
    ),
    remedy=REINSTALL,
    patterns=[LogPattern(_NOT_COMPILED, 0.95), LogPattern(messages.NOT_AVAILABLE, 0.6)],
    judge=_judge_cpu_build,
    explains=("cuda-unavailable", *_COMPANION_SYMPTOMS),
)
def cpu_only_wheel(case: Case) -> Detection | None:
    version, cards = case.torch, case.machine.gpus or case.machine.pci_gpus
    is_other = (
        any(kind in (version or "") for kind in ("+rocm", "+xpu")) or case.python.os == "macos"
    )
    if (
        not (version and cards)
        or case.python.built_for.get("torch")
        or "+cu" in version
        or is_other
    ):
        return None
    evidence = (
        f"torch {version} has no CUDA, so {cards[0].name} goes unused. No toolkit or driver "
        "changes that, and a plain pip install keeps it."
    )
    return Detection(evidence, fixes.suggest_torch(case))


def _detect_unsupported_gpu(case: Case, is_too_new: bool) -> Detection | None:
    kernels = tuple(sorted(case.kernels, key=parse_version))
    cards = [
        gpu
        for gpu in case.machine.gpus
        if kernels
        and gpu.capability
        and not cuda.find_best_target(kernels, gpu.capability)
        and fit.is_too_new(gpu, kernels) == is_too_new
    ]
    if not cards:
        return None
    evidence = (
        f"{fit.describe_gpu(cards[0])}; torch {case.torch} has kernels for "
        f"{fit.format_sm(kernels[0])} to {fit.format_sm(kernels[-1])}."
    )
    return Detection(evidence, fixes.suggest_torch(case))


def _judge_gpu_age(log: Log, is_too_new: bool) -> Verdict:
    gpu, kernels = log.capability, sorted(log.kernels, key=parse_version)
    if gpu and kernels:
        why = (
            f"The GPU is {fit.format_sm(gpu)}, and the kernels are {fit.format_sm(kernels[0])} to "
            f"{fit.format_sm(kernels[-1])}."
        )
        if cuda.find_best_target(tuple(kernels), gpu):
            return -0.3, why + " So it may be an extension that lacks them."
        return (
            (0.8, why)
            if (parse_version(gpu) > parse_version(kernels[0])) == is_too_new
            else RULED_OUT
        )
    if gpu and not (7, 5) <= parse_version(gpu) < (9,):
        is_new = parse_version(gpu) >= (9,)
        return (0.4, f"The GPU is {fit.format_sm(gpu)}.") if is_new == is_too_new else (-0.3, "")
    return None


def _advise_on_follower(log: Log) -> str | None:
    """A package that pins its torch has to move too."""
    names = (name for name in packages.load_corrections().built_for_pypi_torch)
    name = next((name for name in names if log.find(rf"-packages[/\\]+{name}[/\\]")), None)
    head = f"# {name} pins its torch, so this prints pip's command for both, for this GPU:"
    return f"{head}\nwslcuda pick --with {name} --format pip" if name else None


_COMPARE = "compare torch.cuda.get_device_capability() with torch.cuda.get_arch_list(): the GPU is"


@Cause(
    "gpu-too-new-for-wheel",
    "This torch has no kernels for so new a GPU",
    tell=_COMPARE + " above the last.",
    remedy=REINSTALL,
    patterns=[messages.match_no_kernel(0.55)],
    advise=_advise_on_follower,
    judge=lambda log: _judge_gpu_age(log, is_too_new=True),
    explains=("cuda-unavailable", "nvcc-too-old-for-gpu"),
)
def gpu_too_new_for_wheel(case: Case) -> Detection | None:
    return _detect_unsupported_gpu(case, is_too_new=True)


@Cause(
    "gpu-too-old-for-wheel",
    "This torch has dropped the kernels for so old a GPU",
    tell=_COMPARE + " below the first.",
    remedy=REINSTALL,
    patterns=[r"no longer supports this gpu because it is too old", messages.match_no_kernel(0.5)],
    judge=lambda log: _judge_gpu_age(log, is_too_new=False),
    explains=("cuda-unavailable",),
)
def gpu_too_old_for_wheel(case: Case) -> Detection | None:
    return _detect_unsupported_gpu(case, is_too_new=False)


@Cause(
    "torch-missing",
    "This environment has no torch",
    tell="python -m pip list lacks it; perhaps another environment is meant.",
    remedy="wslcuda up",
    severity="warning",
    patterns=[r"no module named '?torch(?![\w.])"],
)
def torch_missing(case: Case) -> Detection | None:
    if not case.lacks_torch:
        return None
    others = [
        environment.path
        for environment in case.machine.environments
        if "torch" in environment.packages
    ]
    elsewhere = f" There is one in {others[0]}." if others else ""
    return Detection(f"{case.python.path} finds none.{elsewhere}", fixes.suggest_torch(case))


@Cause(
    "torch-import-fails",
    "Importing torch fails, crashes or hangs",
    tell='python -c "import torch" does not succeed.',
    remedy="python -m pip uninstall torch\n" + REINSTALL,
)
def torch_import_fails(case: Case) -> Detection | None:
    python = case.python
    if python.doing == "import torch":
        how = (
            "gave no answer in time"
            if python.status == shell.TIMED_OUT
            else f"ended Python with status {python.status}"
        )
        evidence = f"The import of torch {case.torch} {how}."
    elif error := case.find_import_error("torch"):
        evidence = f"The import of torch {case.torch} says: {error}"
    else:
        return None
    return Detection(evidence, fixes.suggest_reinstall(case, "torch"))


@Cause(
    "cuda-unavailable",
    "torch cannot start CUDA",
    tell="torch.cuda.init() fails.",
    remedy="# No known cause fits. For a bug report:\nwslcuda doctor --save snapshot.json",
)
def cuda_unavailable(case: Case) -> Detection | None:
    python = case.python
    if case.request.no_gpu_check:
        return None
    if python.doing == "starting CUDA":
        return Detection(f"torch.cuda.init() did not return; Python's status was {python.status}.")
    error = " ".join((python.cuda_error or "").split())[:300]
    return (
        Detection(f"torch {torch.strip_variant(case.torch or '')} says: {error}") if error else None
    )
