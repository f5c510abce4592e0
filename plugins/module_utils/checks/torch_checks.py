"""Check an environment's packages. This file runs inside that environment's Python."""

import ctypes
import functools
import glob
import importlib
import importlib.util
import os
import re
import sys
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence, Tuple

# As in base/typed.py, which that Python cannot import.
if sys.version_info >= (3, 8):
    from typing import TypedDict  # novermin
else:

    class TypedDict(dict):
        def __init_subclass__(cls, total=True):
            pass


_TOLERANCE = 1e-3
_EXTENSION = """
__global__ void double_each(float *values) { values[threadIdx.x] *= 2; }
torch::Tensor twice(torch::Tensor values) {
    double_each<<<1, values.numel()>>>(values.data_ptr<float>());
    return values;
}
int runtime() { return CUDART_VERSION; }
int gcc() { return __GNUC__; }
"""

Check = Tuple[str, Callable[[], str]]


class Gpus(TypedDict):
    """These say which GPUs the checks run on."""

    capabilities: List[str]
    gpu: bool  # Whether to run code on them at all.
    devices: List[int]  # By nvidia-smi's numbers. Empty for all.
    mps: bool


class Stack(Gpus):
    cuda: Optional[str]
    venv: Optional[str]
    packages: Dict[str, str]
    arch_list: List[str]


class Wanted(Stack, total=False):
    """This says what to check."""

    # These are options of the module `verify`.
    toolkit: bool
    extra_toolkits: Dict[str, List[str]]
    cudnn: Optional[int]
    libtorch: Optional[str]
    conda: Optional[str]
    imports: List[str]
    containers: List[str]
    accepts_limits: bool
    # These describe an environment that is not ours.
    python: Optional[str]
    cuda_home: Optional[str]
    variables: Dict[str, str]
    # These ask for the slow checks.
    extension: bool
    all_addons: bool
    model: Optional[str]
    build_folder: str
    deadline: float  # For all checks, by the monotonic clock.


class CheckResult(TypedDict):
    name: str
    result: str  # "passed", "failed" or "not-run".
    detail: str


class Failed(Exception):
    pass


class NotRun(Exception):
    pass


def can_run_on(kernel: str, capability: str) -> bool:
    """Tell whether compiled code runs on a GPU: on the same major, from its own minor up."""
    (major, minor), (gpu_major, gpu_minor) = kernel.split("."), capability.split(".")
    return major == gpu_major and int(minor) <= int(gpu_minor)


def check_import(name: str, version: str) -> str:
    actual = str(importlib.import_module(name).__version__)
    # Without the variant: PyPI's wheels and relabelled ones report another than their package's.
    if not actual.startswith(version.partition("+")[0]):
        raise Failed(f"{name} is {actual}, not {version}")
    return actual


def check_cuda_build(torch: Any, cuda: Optional[str]) -> str:
    built_for = torch.version.cuda
    if not built_for:
        raise Failed("this torch is a CPU build")
    if cuda and built_for.split(".")[0] != cuda.split(".")[0]:
        raise Failed(f"this torch is built for CUDA {built_for}, not {cuda}")
    return f"built for CUDA {built_for}"


def check_cpp_extension(cuda_home: Optional[str], is_ours: bool = True) -> str:
    extension = importlib.import_module("torch.utils.cpp_extension")
    if not hasattr(extension, "is_ninja_available"):
        return "imports"  # So old a torch builds without ninja.
    if not extension.is_ninja_available():
        raise (Failed if is_ours else NotRun)("it finds no ninja")
    if cuda_home and is_ours and cuda_home != extension.CUDA_HOME:
        raise Failed(f"its CUDA_HOME is {extension.CUDA_HOME}, not {cuda_home}")
    return "finds ninja" + (f" and {extension.CUDA_HOME}" if cuda_home else "")


def check_operator(torch: Any) -> str:
    boxes = torch.tensor([[0.0, 0.0, 10.0, 10.0], [1.0, 1.0, 10.0, 10.0], [20.0, 20.0, 30.0, 30.0]])
    nms = importlib.import_module("torchvision.ops").nms
    kept = nms(boxes, torch.tensor([0.9, 0.8, 0.7]), 0.5).tolist()
    if kept != [0, 2]:
        raise Failed(f"nms kept boxes {kept}, not [0, 2]")
    return "nms gives the right boxes"


def check_kernels(torch: Any, capabilities: Sequence[str]) -> str:
    if not capabilities:
        raise NotRun("no GPU is known")
    if not hasattr(torch._C, "_cuda_getArchFlags"):
        raise NotRun("so old a torch does not list its kernels")
    # Unlike torch.cuda.get_arch_list(), this answers without a GPU.
    flags = torch._C._cuda_getArchFlags() or ""
    kernels = [f"{major}.{minor}" for major, minor in re.findall(r"sm_(\d+)(\d)", flags)]
    used = []
    for capability in dict.fromkeys(capabilities):
        fitting = [kernel for kernel in kernels if can_run_on(kernel, capability)]
        if not fitting:
            raise Failed(f"no kernels for {format_sm(capability)}; the wheel has {flags or 'none'}")
        used.append(f"{format_sm(max(fitting))} serves {format_sm(capability)}")
    return ", ".join(used)


def check_cudnn(torch: Any) -> str:
    """Make a convolution descriptor. That loads cuDNN's other libraries, and needs no GPU."""
    path = _find_cudnn(os.path.dirname(torch.__file__))
    if path is None:
        raise NotRun("this torch has no cuDNN library")
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        raise NotRun("it loads only beside a driver") from None
    cudnn, descriptor = ctypes.CDLL(path), ctypes.c_void_p()
    status = cudnn.cudnnCreateConvolutionDescriptor(ctypes.byref(descriptor))
    if status != 0:
        raise Failed(f"cudnnCreateConvolutionDescriptor returns {status}")
    return describe_cudnn(cudnn.cudnnGetVersion()) + " makes a convolution descriptor"


def describe_cudnn(version: int) -> str:
    major, rest = divmod(version, 10000 if version >= 90000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def _find_cudnn(package: str) -> Optional[str]:
    """Return the cuDNN that torch has loaded, else the one that came with it."""
    paths = []
    if os.path.exists("/proc/self/maps"):
        with open("/proc/self/maps", "rb") as maps:
            paths = re.findall(r"(?m)(/.*/libcudnn\.so\.[\d.]+)$", os.fsdecode(maps.read()))
    for pattern in ("lib/libcudnn.so.*", "../nvidia/cudnn/lib/libcudnn.so.*", "lib/cudnn64_*.dll"):
        paths += glob.glob(f"{glob.escape(package)}/{pattern}")
    return next(iter(paths), None)


def format_sm(capability: str) -> str:
    return "sm_" + capability.replace(".", "")


def compare_with_cpu(torch: Any, device: str, kind: str = "float64") -> str:
    """Run a kernel of cuBLAS's and some of torch's, in float64, which TF32 does not blur."""
    numbers = torch.arange(128 * 128, dtype=getattr(torch, kind)).reshape(128, 128).sin()

    def compute(matrix: Any) -> Any:
        return (matrix @ matrix.t()).tanh().sum(0).cpu()

    difference = float((compute(numbers.to(device)) - compute(numbers)).abs().max())
    # Written so that NaN fails. Sums of 128 terms in float32 differ by more.
    if not difference <= _TOLERANCE * (1 if kind == "float64" else 50):
        raise Failed(f"its result differs from the CPU's by {difference:g}")
    return f"agrees with the CPU to {difference:.0e}"


def check_gpu(torch: Any, index: int) -> str:
    torch.cuda.init()  # Raises with the driver's own reason, where is_available() only says no.
    if index >= torch.cuda.device_count():
        raise NotRun("CUDA does not show this GPU; see CUDA_VISIBLE_DEVICES")
    return f"{torch.cuda.get_device_name(index)} {compare_with_cpu(torch, f'cuda:{index}')}"


def check_mps(torch: Any) -> str:
    mps = getattr(torch.backends, "mps", None)
    if mps is None or not mps.is_built():
        raise Failed("this torch has no MPS, which began with 1.12 for Apple silicon")
    if not mps.is_available():
        raise Failed("macOS offers no MPS device; that takes 12.3 or later, and no virtual machine")
    return compare_with_cpu(torch, "mps", "float32")  # Metal has no float64.


def list_gpus(wanted: Wanted) -> List[int]:
    """List the GPUs to check, by nvidia-smi's numbers."""
    return list(wanted["devices"] or range(len(wanted["capabilities"]) or 1))


def list_checks(wanted: Wanted) -> Iterator[Check]:
    def load_torch() -> Any:
        return importlib.import_module("torch")

    def require_gpu() -> None:
        if not wanted["gpu"]:
            raise NotRun("GPU checks are off")

    def check_device(index: int) -> str:
        require_gpu()
        return check_mps(load_torch()) if wanted.get("mps") else check_gpu(load_torch(), index)

    yield from _list_package_checks(wanted, load_torch)
    for index, device in enumerate(list_gpus(wanted)):
        name = "torch on MPS" if wanted.get("mps") else f"torch on GPU {device}"
        yield name, functools.partial(check_device, index)
    if wanted.get("extension"):
        yield from _list_extension_checks(wanted, load_torch, require_gpu)
    model = wanted.get("model")
    if model:
        kind = "mps" if wanted.get("mps") else "cuda"
        yield from _list_model_checks(model, kind, load_torch, require_gpu)


def _list_package_checks(wanted: Wanted, load_torch: Callable[[], Any]) -> Iterator[Check]:
    for name, version in wanted["packages"].items():
        yield "import " + name, functools.partial(check_import, name, version)
    if not wanted.get("mps"):
        yield "CUDA build", lambda: check_cuda_build(load_torch(), wanted["cuda"])
    yield (
        "import torch.utils.cpp_extension",
        lambda: check_cpp_extension(wanted["cuda_home"], not wanted.get("python")),
    )
    if "torchvision" in wanted["packages"]:
        yield "torchvision operator", lambda: check_operator(load_torch())
    if not wanted.get("mps"):
        yield "wheel kernels", lambda: check_kernels(load_torch(), wanted["capabilities"])
        yield "cuDNN loads", lambda: check_cudnn(load_torch())


def _list_extension_checks(
    wanted: Wanted, load_torch: Callable[[], Any], require_gpu: Callable[[], None]
) -> Iterator[Check]:
    built: List[Any] = []

    def build() -> str:
        if not wanted["cuda_home"]:
            raise Failed("there is no toolkit to build it with")
        if wanted["arch_list"]:
            os.environ.setdefault("TORCH_CUDA_ARCH_LIST", ";".join(wanted["arch_list"]))
        built.append(build_extension(wanted["build_folder"]))
        major, minor = divmod(built[0].runtime(), 1000)
        return f"built with CUDA {major}.{minor // 10} and gcc {built[0].gcc()}, and imported"

    def run() -> str:
        require_gpu()
        if not built:
            raise NotRun("nothing was built")
        values = load_torch().arange(256, dtype=load_torch().float32)
        if not load_torch().equal(built[0].twice(values.cuda()).cpu(), values * 2):
            raise Failed("its kernel gives a wrong result")
        return "its kernel gives the right result"

    yield "extension builds", build
    yield "extension on GPU", run


def build_extension(folder: str) -> Any:
    declarations = "torch::Tensor twice(torch::Tensor); int runtime(); int gcc();"
    try:
        return importlib.import_module("torch.utils.cpp_extension").load_inline(
            "wslcuda_proof",
            declarations,
            _EXTENSION,
            ["twice", "runtime", "gcc"],
            build_directory=folder,
        )
    except RuntimeError as error:
        # It begins with the compiler's whole command line.
        errors = [line for line in str(error).splitlines() if re.search(r"error\b|fatal", line)]
        raise Failed("; ".join(errors[:2] or str(error).splitlines()[:1])[:600]) from None


def _list_model_checks(
    name: str, device: str, load_torch: Callable[[], Any], require_gpu: Callable[[], None]
) -> Iterator[Check]:
    loaded: List[Any] = []

    def check_on_cpu() -> str:
        if importlib.util.find_spec("transformers") is None:
            raise NotRun("transformers is not installed in this environment")
        model = importlib.import_module("transformers").AutoModel.from_pretrained(
            name, trust_remote_code=False
        )
        output = run_model(load_torch(), model.float().eval(), "cpu")
        if not bool(output.isfinite().all()):
            raise Failed("its output is not finite")
        loaded.append(model)
        return f"{name} gives {' x '.join(map(str, output.shape))} finite values"

    def check_on_gpu() -> str:
        require_gpu()
        if not loaded:
            raise NotRun("no model was loaded")
        return compare_model(load_torch(), loaded[0], device)

    yield "model on CPU", check_on_cpu
    yield "model on GPU", check_on_gpu


def run_model(torch: Any, model: Any, device: str) -> Any:
    """Return the model's first output for a made-up text, picture or sound."""
    config, kind = model.config, model.main_input_name
    side = getattr(config, "image_size", 224)
    shapes = {
        "pixel_values": (1, getattr(config, "num_channels", 3), side, side),
        "input_values": (1, 16000),
    }
    if kind == "input_ids":
        inputs = {kind: torch.arange(1, 17).reshape(1, 16) % getattr(config, "vocab_size", 17)}
    elif kind in shapes:
        inputs = {kind: torch.rand(shapes[kind], generator=torch.Generator().manual_seed(0))}
    else:
        raise NotRun(f"no {kind} can be made up for it")
    if getattr(config, "is_encoder_decoder", False):
        inputs["decoder_input_ids"] = torch.ones((1, 2), dtype=torch.long)
    with torch.no_grad():
        return model.to(device)(**{key: tensor.to(device) for key, tensor in inputs.items()})[
            0
        ].cpu()


def compare_model(torch: Any, model: Any, device: str) -> str:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    expected = run_model(torch, model, "cpu")
    difference = float(
        (run_model(torch, model, device) - expected).abs().max() / expected.abs().max()
    )
    if not difference <= _TOLERANCE:  # Written so that NaN fails.
        raise Failed(f"its output differs from the CPU's by {difference:g} of its largest value")
    return f"agrees with the CPU to {difference:.0e}"


def is_busy(error: str) -> bool:
    """Tell whether a GPU is full or taken. The checks themselves need a few megabytes."""
    return bool(re.search(r"CUDA (error: )?out of memory|busy or unavailable", error))


def run_check(name: str, check: Callable[[], str]) -> CheckResult:
    try:
        result, detail = "passed", check()
    except NotRun as reason:
        result, detail = "not-run", str(reason)
    except Failed as reason:
        result, detail = "failed", str(reason)
    except Exception as error:
        result, detail = "failed", _describe_error(error)
        if is_busy(detail):
            result, detail = "not-run", "the GPU is busy with other work: " + detail[:200]
    return {"name": name, "result": result, "detail": detail}


def _describe_error(error: Exception) -> str:
    """Return the error's first line, with the one that it announces or a compiler's first."""
    text = f"{type(error).__name__}: {error}"
    first, *rest = (line.strip() for line in text.splitlines() if line.strip())
    more = rest if first.endswith(":") else [line for line in rest if " error: " in line]
    return " ".join([first, *more[:1]])[:600]
