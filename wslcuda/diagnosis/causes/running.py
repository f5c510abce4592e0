"""These causes show only once work runs on the GPUs."""

from wslcuda.diagnosis import fixes
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import RULED_OUT, Cause, Detection, LogPattern, Verdict
from wslcuda.diagnosis.causes.wsl import prefer_wsl
from wslcuda.diagnosis.log import Log
from wslcuda.settings import values
from wslcuda.solve import fit
from wslcuda.target.checks import known_limits


def _judge_cufft_limit(log: Log) -> Verdict:
    series = values.find_torch_series(f"+{log.variant}")
    if not known_limits.find(series or "11.7", log.capability or "8.9"):
        return RULED_OUT
    return (0.3, f"torch is for CUDA {series}.") if series else None


@Cause(
    "cufft-fails-on-ada",
    "The cuFFT of CUDA 11.6 and 11.7 fails on RTX 40 and other sm_89 GPUs",
    tell="torch.version.cuda is 11.6 or 11.7, and the GPU is sm_89.",
    remedy="wslcuda up --cuda 11.8 --torch 2.0.1",
    patterns=[LogPattern("cufft_internal_error", 0.9)],
    judge=_judge_cufft_limit,
)
def cufft_fails_on_ada(case: Case) -> Detection | None:
    for gpu in case.machine.gpus:
        if limit := known_limits.find(case.torch_cuda, gpu.capability):
            evidence = (
                f"{fit.describe_gpu(gpu)}, and torch {case.torch} is for CUDA {case.torch_cuda}: "
                f"{limit.what_fails} are reported to fail. Other work is not affected."
            )
            own = f"~/.venvs/cuda-{limit.mended_in}" if case.request.path else None
            fix = fixes.format_up(case, cuda=limit.mended_in, torch="2.0.1", venv=own)
            return Detection(evidence, "# In an environment of its own:\n" + fix, "info")
    return None


nccl_fails = Cause(
    "nccl-fails",
    "NCCL cannot connect the GPUs",
    tell="each GPU works alone. NCCL_DEBUG=INFO names the transport that fails.",
    remedy=(
        "# Try these one at a time, and keep the first with which wslcuda verify passes:\n"
        "NCCL_CUMEM_ENABLE=0 wslcuda verify\n"
        "NCCL_CUMEM_HOST_ENABLE=0 wslcuda verify\n"
        "NCCL_P2P_DISABLE=1 wslcuda verify"
    ),
    patterns=[
        LogPattern(r"nccl(?:unhandledcuda|system)error|nccl error in|all-reduce on gpus: ", 0.7),
    ],
)


_OUT_OF_MEMORY = (
    "# Nothing is wrong with the install. Use smaller batches, float16, or checkpointing.\n"
    "nvidia-smi"
)

gpu_out_of_memory = Cause(
    "gpu-out-of-memory",
    "The work needs more memory than the GPU has free",
    tell="nvidia-smi shows the memory full, by this process or by another.",
    remedy=(
        f"{_OUT_OF_MEMORY}\n"
        "# If much is reserved but unallocated, and this is not WSL:\n"
        "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"
    ),
    advise=lambda log: _OUT_OF_MEMORY if log.is_wsl or log.os == "windows" else None,
    patterns=[
        r"cuda out of memory|torch\.(?:cuda\.)?outofmemoryerror|cudamalloc failed: out of memory"
        r"|oom when allocating tensor|resource_exhausted: out of memory"
        r"|cuda failed with error out of memory|out of memory allocating [\d,]+ bytes",
        LogPattern(
            r"cuda (?:runtime )?error(?: \(?2\)?)? ?: out of memory|cuda_error_out_of_memory"
            r"|cudaerrormemoryallocation|cu(?:blas|dnn)_status_alloc_failed",
            0.8,
        ),
    ],
)


wsl_expandable_segments = Cause(
    "wsl-expandable-segments",
    "torch's expandable segments fail under WSL",
    tell="PYTORCH_CUDA_ALLOC_CONF has expandable_segments:True; some programs set that themselves.",
    remedy="export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:False",
    patterns=[
        LogPattern(
            r"cuda driver error: (?:device not ready|unknown error|operation not supported)", 0.7
        )
    ],
    judge=prefer_wsl,
)

wsl_lacks_uva = Cause(
    "wsl-lacks-uva",
    "vllm's newer model runner needs pinned memory, which it turns off under WSL",
    tell="the traceback is vllm's, and this is WSL.",
    remedy="export VLLM_USE_V2_MODEL_RUNNER=0",
    patterns=["uva is not available"],
)
