"""Run the work that people do with torch on a device, and compare it with the CPU.

Each function takes the device's name, so that its code can be tested with the CPU in that place.
"""

import copy
import functools
import importlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, Sequence

from . import known_limits
from .torch_checks import Check, Failed, NotRun, Wanted, format_sm, list_gpus

_FLOAT_TOLERANCE = 1e-3
_HALF_TOLERANCE = 3e-2
_TRAINING_STEPS = 20
_CANNOT_COMPILE = (
    r"(torch\.compile|Dynamo) is not supported|not yet supported for torch\.compile"
    "|too old to be supported"
)
_WRONG_PTXAS = "device kernel image is invalid|is not defined for option 'gpu-name'"
_RANK = (
    "import sys; sys.path.insert(0, {root!r}); from {module} import reduce; reduce(*sys.argv[1:])"
)


def list_checks(wanted: Wanted, kind: str = "cuda") -> Iterator[Check]:
    """Yield each workload on each GPU. `kind` is torch's name for their type."""
    if not wanted["gpu"] or wanted.get("mps"):
        return
    gpus = list_gpus(wanted)
    run = functools.partial(_run, accepts_limits=wanted.get("accepts_limits", True))
    for index, gpu in enumerate(gpus):
        for name, work in _WORKLOADS.items():
            if name != "nms" or "torchvision" in wanted["packages"]:
                yield f"{name} on GPU {gpu}", functools.partial(run, work, f"{kind}:{index}")
    if len(gpus) > 1:
        yield "all-reduce on GPUs", functools.partial(all_reduce, kind, len(gpus))


def _run(work: Callable[[Any, str], str], device: str, accepts_limits: bool) -> str:
    torch = importlib.import_module("torch")
    torch.manual_seed(0)
    # TF32 would blur the comparison. Before 1.7 there is none.
    if hasattr(torch.backends.cudnn, "allow_tf32"):
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    try:
        return work(torch, device)
    except RuntimeError as error:
        capability = _get_capability(torch, device)
        limit = known_limits.find(torch.version.cuda, capability)
        if limit and limit.error in str(error):
            series = torch.version.cuda
            detail = f"{limit.error}, a known limit of CUDA {series} on {format_sm(capability)}; "
            detail += f"{limit.mended_in} has none"
            if accepts_limits:
                raise NotRun(detail) from None
            raise Failed(f"{detail}. To go on with it, add --cuda {series}") from None
        raise


def convolve(torch: Any, device: str) -> str:
    layer, images = torch.nn.Conv2d(8, 16, 3, padding=1), torch.randn(4, 8, 32, 32)

    def compute(where: str) -> List[Any]:
        moved, inputs = copy.deepcopy(layer).to(where), images.clone().to(where).requires_grad_()
        output = moved(inputs)
        (output**2).sum().backward()
        return [output, inputs.grad, moved.weight.grad]

    if _is_gpu(device) and not torch.backends.cudnn.is_acceptable(images.to(device)):
        raise Failed("torch does not use cuDNN for it")
    return "forward and backward, it " + compare(compute, device, _FLOAT_TOLERANCE)


def train(torch: Any, device: str) -> str:
    layers = torch.nn
    model = layers.Sequential(
        layers.Conv2d(3, 8, 3),
        layers.BatchNorm2d(8),
        layers.Tanh(),
        layers.Flatten(),
        layers.Linear(8 * 6 * 6, 4),
    )
    images, labels = torch.randn(32, 3, 8, 8), torch.arange(32) % 4
    losses: Dict[str, Any] = {}

    def compute(where: str) -> List[Any]:
        moved, seen = copy.deepcopy(model).to(where), []
        optimizer = torch.optim.SGD(moved.parameters(), lr=0.05, momentum=0.5)
        for _ in range(_TRAINING_STEPS):
            optimizer.zero_grad()
            loss = layers.functional.cross_entropy(moved(images.to(where)), labels.to(where))
            loss.backward()
            optimizer.step()
            seen.append(loss.item())
        losses[where] = seen
        return [torch.tensor(seen)]

    agreement = compare(compute, device, 10 * _FLOAT_TOLERANCE)
    first, last = losses[device][0], losses[device][-1]
    if not last < first / 2:
        raise Failed(f"in {_TRAINING_STEPS} steps the loss went from {first:.2f} to {last:.2f}")
    return f"the loss falls from {first:.2f} to {last:.2f}, and {agreement}"


def transform(torch: Any, device: str) -> str:
    if importlib.util.find_spec("torch.fft") is None:
        raise NotRun("torch.fft began with 1.7")
    fft, signals = importlib.import_module("torch.fft"), torch.randn(8, 1024)

    def compute(where: str) -> List[Any]:
        spectrum = fft.rfft(signals.to(where))
        return [torch.view_as_real(spectrum), fft.irfft(spectrum)]

    return compare(compute, device, _FLOAT_TOLERANCE)


def attend(torch: Any, device: str) -> str:
    # An older torch has no float16 on the CPU.
    half = torch.float16 if _is_gpu(device) else torch.bfloat16
    inputs = [torch.randn(2, 4, 128, 64).to(half) for _ in range(3)]
    fused = getattr(torch.nn.functional, "scaled_dot_product_attention", None)

    def attend_by_hand(query: Any, key: Any, value: Any) -> Any:
        return (query @ key.transpose(-1, -2) / 8).softmax(-1) @ value

    def compute(where: str) -> List[Any]:
        kind, attention = (
            (half, fused or attend_by_hand) if where == device else (torch.float32, attend_by_hand)
        )
        moved = [tensor.clone().to(where, kind).requires_grad_() for tensor in inputs]
        output = attention(*moved)
        (output.float() ** 2).sum().backward()
        return [output, moved[0].grad]

    return f"in {str(half).rpartition('.')[2]}, it " + compare(compute, device, _HALF_TOLERANCE)


def suppress_boxes(torch: Any, device: str) -> str:
    nms = importlib.import_module("torchvision.ops").nms
    corners = torch.randint(0, 60, (200, 2)).float()
    boxes, scores = torch.cat([corners, corners + 20], 1), torch.randperm(200).float()
    # No overlap of these boxes comes near the threshold, so rounding cannot decide one.
    kept, expected = (nms(boxes.to(where), scores.to(where), 0.437) for where in (device, "cpu"))
    if kept.tolist() != expected.tolist():
        raise Failed(f"it keeps other boxes than the CPU: {len(kept)} against {len(expected)}")
    return f"keeps the same {len(kept)} of 200 boxes as the CPU"


def compile_function(torch: Any, device: str) -> str:
    _require_compiler(torch, device)
    values = torch.randn(64, 64)

    def function(matrix: Any) -> Any:
        return (matrix.sin() * matrix.cos() + 1).sum(1)

    def compute(where: str) -> List[Any]:
        # With fullgraph, what cannot be compiled fails, and does not run as it is.
        runnable = torch.compile(function, fullgraph=True) if where == device else function
        return [runnable(values.to(where))]

    try:
        return compare(compute, device, _FLOAT_TOLERANCE)
    except RuntimeError as error:
        lines = [line for line in str(error).splitlines() if re.search(_CANNOT_COMPILE, line)]
        if lines:
            raise NotRun(lines[0][:200]) from None
        if re.search(_WRONG_PTXAS, str(error)) and "TRITON_PTXAS_PATH" not in os.environ:
            raise NotRun("triton's ptxas does not fit here, and there is no toolkit's") from None
        raise


def _require_compiler(torch: Any, device: str) -> None:
    if not hasattr(torch, "compile"):
        raise NotRun("torch.compile began with 2.0")
    if _is_gpu(device) and torch.cuda.get_device_capability(device) < (7, 0):
        raise NotRun("triton needs sm_70 or later")
    if _is_gpu(device) and importlib.util.find_spec("triton") is None:
        raise NotRun("this environment has no triton")
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        raise NotRun("there is no C compiler")
    if not os.path.exists(sysconfig.get_paths()["include"] + "/Python.h"):
        raise NotRun("this Python has no headers; on Debian and Ubuntu they are python3-dev")


def all_reduce(kind: str, count: int) -> str:
    """Start a process for each GPU, as torchrun does, and let them add up their tensors."""
    distributed = importlib.import_module("torch.distributed")
    backend = "nccl" if _is_gpu(kind) else "gloo"
    if not (distributed.is_available() and getattr(distributed, f"is_{backend}_available")()):
        raise NotRun(f"this torch has no {backend.upper()}")
    root = str(Path(__file__).parents[__name__.count(".")])
    python = [sys.executable, *(["-I"] if sys.flags.isolated else []), "-B"]
    env = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo", **os.environ}
    with tempfile.TemporaryDirectory() as folder:
        argv = [*python, "-c", _RANK.format(root=root, module=__name__), backend, kind, folder]
        ranks = [subprocess.Popen([*argv, str(rank), str(count)], env=env) for rank in range(count)]
        status = _wait_for_all(ranks)
    if status:
        raise Failed(f"one of its processes ended with status {status}")
    return f"{count} processes get the CPU's sum through {backend.upper()}"


def _wait_for_all(processes: Sequence["subprocess.Popen[bytes]"]) -> int:
    """Return the first status other than 0. The others would wait for that process for ever."""
    try:
        while True:
            statuses = [process.poll() for process in processes]
            if any(statuses) or None not in statuses:
                return next(filter(None, statuses), 0)
            time.sleep(0.1)
    finally:
        for process in processes:
            process.kill()


def reduce(backend: str, kind: str, folder: str, rank_text: str, count_text: str) -> None:
    """Run as one process of `all_reduce`."""
    torch, rank, count = importlib.import_module("torch"), int(rank_text), int(count_text)
    distributed = importlib.import_module("torch.distributed")
    if _is_gpu(kind):
        torch.cuda.set_device(rank)
    rendezvous = f"file://{folder}/store"
    distributed.init_process_group(backend, init_method=rendezvous, rank=rank, world_size=count)
    parts = [torch.arange(4096.0) * (number + 1) for number in range(count)]
    total = parts[rank].clone().to(f"{kind}:{rank}")
    distributed.all_reduce(total)
    is_right = torch.equal(total.cpu(), sum(parts))
    distributed.destroy_process_group()
    if not is_right:
        sys.exit(f"error: the sum on GPU {rank} is not the CPU's")


def compare(compute: Callable[[str], List[Any]], device: str, tolerance: float) -> str:
    """Compare each tensor from `device` with the CPU's, as a share of its largest value."""
    worst = 0.0
    for actual, expected in zip(compute(device), compute("cpu")):
        error = actual.detach().cpu().double() - expected.detach().double()
        difference = float(error.abs().max() / expected.detach().abs().max())
        if not difference <= tolerance:  # Written so that NaN fails.
            raise Failed(f"it differs from the CPU's by {difference:.2g} of the largest value")
        worst = max(worst, difference)
    return f"agrees with the CPU to {worst:.0e}"


def _is_gpu(device: str) -> bool:
    return device.startswith("cuda")


def _get_capability(torch: Any, device: str) -> str:
    return "{}.{}".format(*torch.cuda.get_device_capability(device)) if _is_gpu(device) else ""


_WORKLOADS = {
    "convolution": convolve,
    "training": train,
    "FFT": transform,
    "attention": attend,
    "nms": suppress_boxes,
    "torch.compile": compile_function,
}
