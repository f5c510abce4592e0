"""These causes keep the GPU from a container."""

from wslcuda.diagnosis import messages
from wslcuda.diagnosis.cause import Cause, LogPattern

_IN_A_CONTAINER = r"docker|podman|container|compose|kubectl|\bk8s\b|\bpods?\b|[\w.][-_]\d \|"

container_toolkit_missing = Cause(
    "container-toolkit-missing",
    "Docker or Podman has no NVIDIA container toolkit, or has not been told of it",
    tell="nvidia-smi works on the host, and no container with a GPU starts.",
    remedy="wslcuda up --docker --torch none --slim",
    patterns=[
        r"could not select device driver .{0,20} ?with capabilities:? \[+(?:\w+ ){0,3}gpu"
        r"|failed to discover gpu vendor from cdi|unresolvable cdi devices nvidia\.com"
        r"|(?:unknown or invalid runtime name:?|unknown runtime specified) \W?nvidia"
        r"|nvidia-container-(?:runtime(?:-hook)?|toolkit|cli)\W{0,4} ?"
        r"(?:executable file not found|no such file|command not found)"
        r"|no runtime for \W{0,2}nvidia\W{0,2} is configured",
    ],
)

container_toolkit_too_old = Cause(
    "container-toolkit-too-old",
    "The container toolkit is older than the Windows driver, and leaves one of its libraries out",
    tell="nvidia-smi works in the container, and nvidia-ctk --version is below 1.14.4.",
    remedy=(
        "# With Docker Desktop, update that to 4.31 or later instead.\n"
        "wslcuda up --docker --torch none --slim"
    ),
    patterns=[
        r"(?:cudagetdevicecount|cuinit|failed to initialize cuda).{0,200}named symbol not found"
        r"|cuinit.{0,40}cuda_error_not_found",
        LogPattern(r"named symbol not found", 0.9, _IN_A_CONTAINER),
        LogPattern(r"error 500: named symbol not found|cudaerrorsymbolnotfound", 0.6),
    ],
)

image_holds_driver_libs = Cause(
    "image-holds-driver-libs",
    "The image holds a driver's libraries, where the host's have to be mounted",
    tell="docker run IMAGE ls /usr/lib/x86_64-linux-gnu, without --gpus, lists libcuda.so.1.",
    remedy=(
        "# End the Dockerfile with this line, and build the image again without a GPU:\n"
        "#   RUN rm -f /usr/lib/*/libcuda.so* /usr/lib/*/libnvidia-* /usr/lib/*/libcudadebugger*"
    ),
    patterns=[r"/lib(?:cuda|nvidia-|nvcuvid|dxcore)[\w.-]{0,40}\W{0,3} file exists"],
)

container_lost_gpu = Cause(
    "container-lost-gpu",
    "A running container has lost its GPU, as systemctl daemon-reload makes it",
    tell="it had the GPU at first, and has it again after a restart.",
    remedy=(
        "docker restart CONTAINER\n"
        "# For good, start it with --device nvidia.com/gpu=all in place of --gpus."
    ),
    patterns=[
        LogPattern(r"initialize nvml:? unknown error|nvmlerror_unknown", 1, _IN_A_CONTAINER),
        LogPattern(r"initialize nvml:? unknown error", 0.7),
    ],
)

container_started_without_gpu = Cause(
    "container-started-without-gpu",
    "The container was started without a GPU",
    tell="nvidia-smi works on the host, and is not there in the container.",
    remedy=(
        "# With Podman, --device nvidia.com/gpu=all. docker build has none.\n"
        "docker run --gpus all IMAGE"
    ),
    patterns=[
        r"nvidia driver was not detected|use the nvidia container toolkit to start this container",
        LogPattern(
            rf"{messages.NO_DEVICE}|nvidia-smi\W{{0,3}} executable file not found"
            r"|libcuda\.so\.1: cannot open",
            0.95,
            r"(?:docker|podman) (?:compose )?(?:run|build)\b(?!.{0,300}(?:--gpus|nvidia\.com/gpu"
            r"|--runtime))",
        ),
    ],
)

container_host_lacks_driver = Cause(
    "container-host-lacks-driver",
    "The container toolkit finds no driver where the engine runs",
    tell="nvidia-smi fails on the host too, or Docker is the snap or Docker Desktop for Linux.",
    remedy="# On the host, and not in the container:\nwslcuda doctor",
    patterns=[
        LogPattern(
            r"nvidia-container-cli(?:\.real)?: initialization error: "
            r"(?:load library failed|driver (?:rpc )?error|nvml error|cuda error|wsl environment)",
            0.95,
        )
    ],
)

container_shm_too_small = Cause(
    "container-shm-too-small",
    "/dev/shm is too small for the data loader's workers",
    tell="df -h /dev/shm shows 64M, Docker's default.",
    remedy="docker run --gpus all --shm-size 8g IMAGE",
    patterns=[
        r"insufficient shared memory|workers are out of shared memory"
        r"|unable to (?:write to file|allocate shared memory\S* for file) </torch_"
        r"|error while creating shared memory segment /dev/shm/nccl"
    ],
)
