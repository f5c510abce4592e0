"""Fill a cause's remedy in with what the log and its surroundings tell, for pasting."""

import re

from wslcuda.catalog import cuda, modules, torch
from wslcuda.diagnosis import parties
from wslcuda.diagnosis.causes.torch import REINSTALL
from wslcuda.diagnosis.log import Log
from wslcuda.target.addons import known
from wslcuda.target.base.system import parse_version
from wslcuda.target.checks.torch_checks import can_run_on
from wslcuda.target.installers import torch_index

# An RTX 30, where the log names no GPU.
_USUAL_GPU = "8.6"


def tailor(remedy: str, log: Log) -> str:
    python = log.interpreter
    venv = log.surroundings.venv or (python.venv if python else None)
    if python and not venv and REINSTALL in remedy and (reinstall := _format_reinstall(log)):
        remedy = remedy.replace(REINSTALL, reinstall)
    place = venv and parties.quote_path(venv)
    blanks = {
        "PACKAGE": _find_addon(log),
        "(?<=--torch )VERSION": log.torch,
        r"(?<=cuda[ -])X\.Y": _find_series(log),
        "(?<=--venv )(?:PATH|VENV)|^VENV": place,
        "^python(?= -)": f"{place}/bin/python" if place else python and python.format_command(),
    }
    for blank, value in blanks.items():
        remedy = re.sub("(?m)" + blank, value.replace("\\", "\\\\"), remedy) if value else remedy
    return remedy


def _find_addon(log: Log) -> str | None:
    """Only a well-known name is filled in: another may be a stranger's on PyPI."""
    names = [log.package or "", *re.findall(r"-packages[/\\]+(\w+)", log.text)[::-1][:20]]
    stems = (re.sub(r"(_\d)?_cuda$", "", name.replace("-", "_")) for name in names)
    lines = (modules.find_requirement(stem) or stem.replace("_", "-") for stem in stems)
    return next((name for name in lines if name in known.ADDONS), None)


def _find_series(log: Log) -> str | None:
    """Return torch's CUDA, or else the one of a package or a folder that the log names."""
    if (log.variant or "").startswith("cu"):
        return cuda.parse_variant(str(log.variant))
    named = log.find(r"compile pytorch \((\d+\.\d)\)") or log.find(
        r"cuda[a-z-]{0,20}[ -](1\d[.-]\d)\b"
    )
    return named and named.replace("-", ".")


def _format_reinstall(log: Log) -> str | None:
    """Return pip's command for the newest torch that suits what the log names."""
    gpu = log.capability or _USUAL_GPU
    builds = [
        build
        for build in torch.load_builds(torch.USUAL_PLATFORMS.get(log.os or "", "linux-x86_64"))
        if build.torchvision
        and not torch.is_nightly(build.torch)
        and "existence" not in build.unconfirmed
        and (log.python is None or log.python in build.pythons)
        and any(can_run_on(kernel, gpu) for kernel in build.kernels)
    ]
    if not builds:
        return None
    # An unnamed GPU may be a recent one, and the oldest CUDA among equals suits most drivers.
    build = max(
        builds,
        key=lambda build: (
            log.capability or max(map(parse_version, build.kernels)),
            parse_version(torch.strip_variant(build.torch)),
            [-part for part in parse_version(build.cuda or "")],
        ),
    )
    pins = f"torch=={build.torch} torchvision=={build.torchvision}"
    pins += f" torchaudio=={build.torchaudio}" if build.torchaudio else ""
    return (
        "# wslcuda pick --format pip gives the versions for your very GPU and driver.\n"
        f"python -m pip install {pins} --index-url {torch_index.DEFAULT_MIRROR}/{build.variant}"
    )
