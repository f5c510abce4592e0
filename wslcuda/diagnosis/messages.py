"""Match the messages that have several causes."""

from wslcuda.diagnosis.cause import LogPattern

GPU_CONTEXT = r"cuda|nvidia|torch|nvcc|\bgpu|\bwsl"

NOT_AVAILABLE = (
    r"is_available\(\)(?: (?:is|returns|returned|->|=|==)|:)? false|cuda available: false"
)
_TORCH = r"'?torch(?:vision|audio)?(?![\w-])"
_NO_DISTRIBUTION = (
    rf"no matching distribution found for {_TORCH}|version that satisfies the requirement {_TORCH}"
    rf"|there (?:is|are) no versions? of {_TORCH}"
    rf"|because {_TORCH}.{{0,60}} (?:was not found|has no wheels)"
    rf"|unable to find installation candidates for {_TORCH}"
)
_NO_WHEEL = (
    r"doesn't have a source distribution or wheel for the current platform"
    r"|is not a supported wheel on this platform"
)
NO_DEVICE = (
    r"no cuda-capable device|cuda_error_no_device|cudaerrornodevice|no cuda gpus are available"
    f"|found no nvidia driver|{NOT_AVAILABLE}"
)
_NO_DRIVER = (
    r"couldn't communicate with the nvidia driver|no devices were found"
    r"|nvidia kernel module missing|module nvidia not found|nvidia driver is not loaded"
)
_NO_KERNEL = (
    r"no kernel image is available|cuda_error_no_binary_for_gpu|cudaerrornokernelimage"
    r"|capability sm_\d+ is not compatible with the current pytorch|which is of cuda capability"
)


def match_no_distribution(weight: float) -> LogPattern:
    return LogPattern(_NO_DISTRIBUTION, weight)


def match_no_wheel(weight: float) -> LogPattern:
    return LogPattern(_NO_WHEEL, weight, r"torch|^(?!.*(?:==\d|\.whl))")  # Unless it names another.


def match_no_device(weight: float) -> LogPattern:
    return LogPattern(NO_DEVICE, weight)


def match_no_driver(weight: float) -> LogPattern:
    return LogPattern(_NO_DRIVER, weight, GPU_CONTEXT)


def match_no_kernel(weight: float) -> LogPattern:
    return LogPattern(_NO_KERNEL, weight)


def match_killed(weight: float, context: str) -> LogPattern:
    return LogPattern(
        r"\bkilled\b|(?:error|code|status)[ :=]{1,2}137\b|exit code:? -9\b", weight, context
    )
