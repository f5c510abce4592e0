"""Messages that have several causes."""

from wslcuda.diagnosis.cause import Sign

OF_GPUS = r"cuda|nvidia|torch|nvcc|\bgpu|\bwsl"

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
_NO_DEVICE = (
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


def no_distribution(weight: float) -> Sign:
    return Sign(_NO_DISTRIBUTION, weight)


def no_wheel(weight: float) -> Sign:
    return Sign(_NO_WHEEL, weight, r"torch|^(?!.*(?:==\d|\.whl))")  # Unless it names another.


def no_device(weight: float) -> Sign:
    return Sign(_NO_DEVICE, weight)


def no_driver(weight: float) -> Sign:
    return Sign(_NO_DRIVER, weight, OF_GPUS)


def no_kernel(weight: float) -> Sign:
    return Sign(_NO_KERNEL, weight)


def killed(weight: float, context: str) -> Sign:
    return Sign(
        r"\bkilled\b|(?:error|code|status)[ :=]{1,2}137\b|exit code:? -9\b", weight, context
    )
