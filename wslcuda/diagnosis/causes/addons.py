"""These causes lie in compiled add-ons, such as flash-attn or a project's own kernels."""

import re

from wslcuda.diagnosis import fixes, messages, parties
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import RULED_OUT, Cause, Detection, LogPattern, Verdict
from wslcuda.diagnosis.causes.companions import (
    FLASH_AND_OTHERS,
    OLD_RUNTIME,
    OTHER_TORCH,
    judge_by_library,
)
from wslcuda.diagnosis.log import Log
from wslcuda.solve.prebuilt import format_repository
from wslcuda.target.addons import inspection, known

_NOT_COMPILED = (
    r"(?:error: |detectron2 is )not compiled with (?:gpu|cuda) support"
    r"|implementation for device cuda:\d+ not found|xformers wasn't buil[dt] with cuda support"
)
_FROM_SOURCE = ("--force-reinstall", "--no-deps", "--no-build-isolation", "--no-binary", ":all:")


def _suggest_rebuild(case: Case, names: list[str], build: str | None = None) -> str:
    """Suggest how to have these again. An unknown name may be someone else's on PyPI."""
    listed = [name for name in names if name in known.ADDONS]
    lines = [
        f"# Install {name} again from where it came, for this torch and GPU."
        for name in names
        if name not in listed
    ]
    if listed and fixes.can_up_repair(case):
        specs = [name if known.get(name).is_on_pypi else format_repository(name) for name in listed]
        lines += [
            fixes.format_pip(case, "uninstall", "-y", *listed),
            fixes.format_up(case, venv=case.python.prefix, with_=tuple(specs), build=build),
        ]
    elif listed:
        lines.append("FORCE_CUDA=1 " + fixes.format_pip(case, "install", *_FROM_SOURCE, *listed))
    return "\n".join(lines)


def _judge_abi(log: Log) -> Verdict:
    if log.package in parties.NEIGHBOURS and not log.find(OTHER_TORCH):
        return RULED_OUT
    return judge_by_library(log, FLASH_AND_OTHERS, "torchvision|torchaudio")


def _judge_kernels(log: Log) -> Verdict:
    name = log.find(rf"(?:{FLASH_AND_OTHERS}|flash-att\w+|bitsandbytes|sageattn|gsplat|mamba_ssm)")
    if log.find(r"compatible with the current pytorch|which is of cuda capability"):
        return RULED_OUT
    if name:
        return 0.6, f"It comes from {name}, and not from torch."
    return None if log.find(_NOT_COMPILED) else RULED_OUT


@Cause(
    "extension-abi-mismatch",
    "An extension was compiled against another torch",
    tell="the library in the message is neither torch's, torchvision's nor torchaudio's.",
    remedy=(
        "# Build it against this torch, or take its wheel for exactly this torch and C++ ABI:\n"
        "python -m pip install --force-reinstall --no-deps --no-build-isolation --no-binary :all: "
        "PACKAGE"
    ),
    patterns=[LogPattern(OTHER_TORCH, 0.5), LogPattern(OLD_RUNTIME, 0.35)],
    judge=_judge_abi,
)
def extension_abi_mismatch(case: Case) -> Detection | None:
    reasons = {
        name: f"The import of {name} says: {error}"
        for name in case.python.import_errors
        if name not in ("torch", "torchvision", "torchaudio")
        and (error := case.find_import_error(name, "undefined symbol|cannot open shared object"))
    }
    for name, report in case.facts.addons.items():
        if report["mismatch"]:
            reasons[name] = f"{name} {report['version']}: {report['mismatch']}."
    if not reasons:
        return None
    return Detection(" ".join(reasons.values()), _suggest_rebuild(case, list(reasons)))


@Cause(
    "extension-lacks-gpu-kernels",
    "An extension was compiled without CUDA, or for other GPUs",
    tell="torch itself works on the GPU, and only the extension's functions fail.",
    remedy=(
        "python -m pip uninstall PACKAGE\nwslcuda up --venv VENV --with PACKAGE --build always"
    ),
    patterns=[
        _NOT_COMPILED,
        messages.match_no_kernel(0.55),
        LogPattern(
            r"cuda error ?\(.{0,300}\.(?:h|cuh?):\d+\): ?invalid ?"
            r"(?:argument|device function)|error: invalid device function"
            r"|requires device with capability [<>=]+ \(\d+, \d\) but your gpu has capability "
            r"\(\d+, \d\) \(too new",
            0.4,
        ),
    ],
    judge=_judge_kernels,
)
def extension_lacks_gpu_kernels(case: Case) -> Detection | None:
    gpus = [gpu.capability for gpu in case.machine.gpus if gpu.capability]
    reasons = {
        name: f"{name} {report['version']}: {lack}."
        for name, report in case.facts.addons.items()
        if (supported := known.list_supported(name, report["version"], gpus))
        and (lack := inspection.find_lack(report, supported))
    }
    if not (reasons and case.torch_cuda):
        return None
    fix = _suggest_rebuild(case, list(reasons), build="always")
    return Detection(" ".join(reasons.values()), fix)


@Cause(
    "extension-lacks-cuda-build",
    "bitsandbytes has no library for this torch's CUDA",
    tell="its folder has no libbitsandbytes_cudaXYZ.so for torch.version.cuda.",
    remedy=(
        "python -m pip install --upgrade bitsandbytes\n"
        "# Or name one of the same major that it has, as in: export BNB_CUDA_VERSION=130"
    ),
    patterns=[
        r"configured cuda binary not found|could not find the bitsandbytes cuda binary"
        r"|libbitsandbytes_cuda\d+\S* (?:not found|cannot open)"
        r"|required library version not found: libbitsandbytes"
    ],
)
def extension_lacks_cuda_build(case: Case) -> Detection | None:
    built = sorted(
        match[1]
        for name in case.python.libraries
        if (match := re.fullmatch(r"libbitsandbytes_cuda(\d+)\.so", name))
    )
    for_torch = (case.torch_cuda or "").replace(".", "")
    sought = case.facts.variables.get("BNB_CUDA_VERSION") or for_torch
    if not (built and for_torch) or sought in built:
        return None
    same_major = [build for build in built if build[:-1] == for_torch[:-1]]
    fix = (
        fixes.suggest_variable(case, "BNB_CUDA_VERSION", same_major[-1])
        if same_major
        else fixes.format_pip(case, "install", "--upgrade", "bitsandbytes")
    )
    return Detection(f"It looks for {sought}, and has {', '.join(built)}.", fix, "warning")
