"""Word a cause's remedy for the package that failed, in the Python that ran it."""

import re

from wslcuda.catalog import torch
from wslcuda.diagnosis import parties
from wslcuda.diagnosis.cause import Cause
from wslcuda.diagnosis.causes.torch import REINSTALL
from wslcuda.diagnosis.log import Log
from wslcuda.target.addons import known
from wslcuda.target.base.system import parse_version
from wslcuda.target.checks.torch_checks import can_run_on
from wslcuda.target.installers import torch_index

# An RTX 30, where the log names no GPU.
_USUAL_GPU = "8.6"


def tailor(cause: Cause, log: Log) -> str:
    remedy = (cause.advise(log) if cause.advise else None) or cause.remedy
    if log.package in known.ADDONS:
        remedy = remedy.replace("PACKAGE", str(log.package))
    python = log.interpreter
    if python is None:
        return remedy
    if python.venv:
        venv = "--venv " + parties.quote_path(python.venv)
        remedy = re.sub("--venv (PATH|VENV)", lambda _: venv, remedy)
    elif REINSTALL in remedy and (reinstall := _format_reinstall(log)):
        remedy = remedy.replace(REINSTALL, reinstall)
    return re.sub(r"(?m)^python(?= -)", lambda _: python.format_command(), remedy)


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
