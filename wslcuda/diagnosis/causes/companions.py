"""These causes lie in the packages that must match torch."""

import re
import shlex

from wslcuda.catalog import cuda, torch
from wslcuda.diagnosis import fixes, parties
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import RULED_OUT, Cause, Detection, LogPattern, Verdict
from wslcuda.diagnosis.causes.torch import REINSTALL
from wslcuda.diagnosis.log import Log
from wslcuda.target.base.system import parse_version

OTHER_TORCH = (
    r"undefined symbol:? ?_+z\w{0,12}(?:c10|2at|5torch)"
    r"|symbol not found:? _+(?:z\w{0,12}(?:c10|2at|5torch)|(?:aoti_)?torch_)"
    r"|undefined symbol: (?:aoti_)?torch_"
)
OLD_RUNTIME = r"libcudart\.so\.\d+(?:\.\d)?: cannot open|libtorch_cuda\w*\.so: cannot open"
_ABSENT_LIBRARY = (
    r"lib(?:cudnn|cublas|cufft|cusparse|cupti|nccl)\w*\.so\S*(?: cannot open| not found in)"
)
FLASH_AND_OTHERS = (
    r"flash_attn|xformers|mmcv|torch_(?:scatter|sparse|cluster)|detectron2|vllm|deepspeed|apex"
)


def _detect_mismatch(case: Case, name: str) -> Detection | None:
    python, version = case.python, case.python.packages.get(name)
    if not (case.torch and version):
        return None
    needed = python.needs_torch.get(name, "").lstrip("=")
    torch_cuda, its_cuda = python.built_for.get("torch"), python.built_for.get(name)
    variant = version.partition("+")[2]
    its_cuda = its_cuda or (
        cuda.parse_variant(variant) if re.fullmatch(r"cu\d{2,}", variant) else None
    )
    if needed and not torch.is_match(case.torch, needed.removesuffix(".*")):
        why = f"is made for torch {needed}, and this is {case.torch}."
    elif torch_cuda and (
        variant == "cpu"
        or (its_cuda and cuda.parse_major(its_cuda) != cuda.parse_major(torch_cuda))
    ):
        why = (
            f"is built for {f'CUDA {its_cuda}' if its_cuda else 'the CPU'}, and torch {case.torch} "
            f"for CUDA {torch_cuda}."
        )
    elif python.doing == "import " + name:
        why = f"ends or hangs Python when it is imported beside torch {case.torch}."
    elif error := case.find_import_error(name):
        why = f"does not import beside torch {case.torch}: {error}"
    else:
        return None
    fix = (
        fixes.suggest_torch(case) if why.startswith("is ") else fixes.suggest_reinstall(case, name)
    )
    return Detection(f"{name} {version} {why}", fix)


def rule_out_for_neighbours(log: Log) -> Verdict:
    return RULED_OUT if log.package in parties.NEIGHBOURS else None


def judge_by_library(log: Log, pattern: str, others: str) -> Verdict:
    """Judge by the library that the message is about, if the text names one."""
    if log.find(rf"(?:{pattern})\S{{0,120}}(?:\.so|\.py|\.pyd|\.dylib)"):
        return 0.6, ""
    return RULED_OUT if log.find(rf"(?:{others})\S{{0,120}}(?:\.so|\.py|\.pyd|\.dylib)") else None


def _judge_torchvision(log: Log) -> Verdict:
    is_plain = log.find(r"torchvision(?:::| were| \S+ requires)|custom c\+\+ ops")
    return (
        None if is_plain else judge_by_library(log, "torchvision", "torchaudio|" + FLASH_AND_OTHERS)
    )


@Cause(
    "torchvision-mismatch",
    "torchvision is not the one that goes with this torch",
    tell="import torch works and import torchvision does not, or pip list shows two different +cu.",
    remedy=REINSTALL,
    patterns=[
        r"operator torchvision::\w+ does not exist|could not run 'torchvision::\w+'"
        r"|couldn't load custom c\+\+ ops",
        r"torchvision were compiled with different cuda|torchvision \S+ requires torch=="
        r"|partially initialized module 'torchvision'",
        LogPattern("failed to load image python extension", 0.9),
        LogPattern(OTHER_TORCH, 0.4),
        LogPattern(OLD_RUNTIME, 0.3),
    ],
    judge=_judge_torchvision,
)
def torchvision_mismatch(case: Case) -> Detection | None:
    return _detect_mismatch(case, "torchvision")


def _judge_torchaudio(log: Log) -> Verdict:
    if log.find(r"torchaudio (?:were|\S+ requires)"):
        return None
    # torchaudio was the first to use torch's stable interface.
    otherwise = (0.2, "") if log.find("torch_library_impl") else None
    return judge_by_library(log, "torchaudio", "torchvision|" + FLASH_AND_OTHERS) or otherwise


@Cause(
    "torchaudio-mismatch",
    "torchaudio is not the one that goes with this torch",
    tell="import torch works and import torchaudio does not.",
    remedy=REINSTALL,
    patterns=[
        r"torchaudio were compiled with different cuda|torchaudio \S+ requires torch=="
        r"|could not load this library: \S+torchaudio",
        LogPattern(OTHER_TORCH, 0.45),
        LogPattern(OLD_RUNTIME, 0.45),
    ],
    judge=_judge_torchaudio,
)
def torchaudio_mismatch(case: Case) -> Detection | None:
    return _detect_mismatch(case, "torchaudio")


@Cause(
    "numpy2-with-old-torch",
    "This torch was built for NumPy 1, and NumPy 2 is installed",
    tell="pip list shows numpy 2 beside a torch before 2.3.",
    remedy='python -m pip install "numpy<2"',
    patterns=[
        r"compiled using numpy 1\.x cannot be run in numpy|_array_api not found"
        r"|failed to initialize numpy: (?!no module)",
        LogPattern(r"numpy is not available|could not infer dtype of numpy\.", 0.9),
    ],
)
def numpy2_with_old_torch(case: Case) -> Detection | None:
    numpy = case.python.packages.get("numpy", "")
    if not (
        case.torch
        and parse_version(numpy) >= (2,)
        and "numpy<2" in torch.list_caps(case.torch, case.platform)
    ):
        return None
    is_whole = case.facts.uv_project or (fixes.can_up_repair(case) and case.torch_cuda)
    fix = fixes.suggest_torch(case) if is_whole else fixes.format_pip(case, "install", "numpy<2")
    return Detection(
        f"torch is {case.torch}, and numpy {numpy}. They import, but cannot exchange arrays.", fix
    )


@Cause(
    "conda-mkl-too-new",
    "conda's MKL 2024.1 and later lack a symbol that this torch needs",
    tell="conda list shows mkl 2024.1 or later.",
    remedy='conda install "mkl<2024.1"',
    patterns=[r"undefined symbol:? ?ijit_\w+"],
    explains=("torch-import-fails",),
)
def conda_mkl_too_new(case: Case) -> Detection | None:
    error = case.find_import_error("torch", "iJIT_")
    if not error:
        return None
    fix = shlex.join(["conda", "install", "--prefix", case.python.prefix, "mkl<2024.1"])
    return Detection(
        f"mkl is {case.python.conda.get('mkl', 'too new')}, and the import says: {error}", fix
    )


@Cause(
    "mixed-nvidia-wheels",
    "NVIDIA's wheels for two CUDA versions have overwritten each other's files",
    tell="pip list shows one library twice, as nvidia-nccl-cu11 and nvidia-nccl-cu12.",
    remedy=(
        "# Remove those of the other CUDA, then install this torch's own again with "
        "--force-reinstall.\n"
        "python -m pip list | grep ^nvidia-"
    ),
    patterns=[
        # A newer torch has filled in a field that the older NCCL reads as another.
        r"invalid config \w+ attribute value -2147483648",
        LogPattern(r"undefined symbol:? ?nccl\w+", 0.8),
        LogPattern(r"undefined symbol:? ?(?:__nvjitlink|cudnn|cublas)\w+", 0.4),
    ],
    explains=("torch-import-fails",),
)
def mixed_nvidia_wheels(case: Case) -> Detection | None:
    packages, suffix = case.python.packages, f"-cu{cuda.parse_major(case.torch_cuda or '0')}"
    twins = {
        name: re.sub(r"-cu\d+$", suffix, name) for name in packages if name.startswith("nvidia-")
    }
    # The others have their major in their files' names.
    clashing = {
        name: twin
        for name, twin in twins.items()
        if twin != name and twin in packages and re.search("nccl|cudnn|curand|cusolver|nvtx", name)
    }
    if not clashing:
        return None
    again = [f"{twin}=={packages[twin]}" for twin in dict.fromkeys(clashing.values())]
    fix = (
        f"{fixes.format_pip(case, 'uninstall', '-y', *clashing)}\n"
        f"{fixes.format_pip(case, 'install', '--force-reinstall', '--no-deps', *again)}"
    )
    evidence = (
        f"torch is built for CUDA {case.torch_cuda}, and beside its own there are "
        f"{', '.join(clashing)}."
    )
    return Detection(evidence, fix, "error" if case.find_import_error("torch") else "warning")


@Cause(
    "nvidia-wheel-missing",
    "A CUDA library that should have come with torch is missing",
    tell="torch was installed with --no-deps, or one of the nvidia-* packages was removed.",
    remedy="# This adds what torch lacks, and keeps torch itself:\npython -m pip install torch",
    patterns=[LogPattern(_ABSENT_LIBRARY, 0.7)],
    judge=rule_out_for_neighbours,
    explains=("torch-import-fails",),
)
def nvidia_wheel_missing(case: Case) -> Detection | None:
    error = case.find_import_error("torch", "(?i)" + _ABSENT_LIBRARY)
    return (
        Detection(f"The import says: {error}", fixes.suggest_reinstall(case, "torch"))
        if error
        else None
    )
