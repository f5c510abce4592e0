"""These causes lie in packages that use the GPU beside torch, with a CUDA of their own."""

import shlex

from wslcuda.catalog import cuda, packages
from wslcuda.diagnosis import fixes, parties
from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import RULED_OUT, Cause, Detection, LogPattern, Verdict
from wslcuda.diagnosis.log import Log
from wslcuda.target.envs.neighbours import LINKED, Neighbour

_KEEP = "# torch is not at fault, and stays as it is."
_WITH_CUDA = {
    "bitsandbytes": "python -m pip install --upgrade bitsandbytes",
    "ctranslate2": "python -m pip install --force-reinstall --no-deps ctranslate2",
    "cupy": "# Uninstall any other CuPy first.\npython -m pip install cupy-cuda{major}x",
    "jax": 'python -m pip install --upgrade "jax[cuda{major}]"',
    "llama-cpp-python": "wslcuda up --venv PATH --with llama-cpp-python --build always",
    "onnxruntime-gpu": (
        "python -m pip uninstall onnxruntime onnxruntime-gpu\npython -m pip install onnxruntime-gpu"
    ),
    "tensorflow": 'python -m pip install "tensorflow[and-cuda]"',
}
_BRINGS_ITS_OWN = ("jax", "tensorflow")
_CUDNN_VERSION = (
    r"found cudnn version \d+,? but|loaded runtime cudnn library|unable to load cudnn"
    r"|dnn library (?:initialization failed|is not found)|cudnn_status_\w*version_mismatch"
)
_CUDA_VERSION = (
    r"unable to load cu(?:blas|fft|solver|sparse|pti)\b|outdated cu\w+ installation found"
    r"|found cu(?:da|blas|fft|solver|sparse|pti) version \d+,? but"
    r"|cannot dlopen some gpu libraries|could not find cuda drivers on your machine"
    r"|failed to create cudaexecutionprovider"
    r"|(?:error 126|failed to load).{0,300}onnxruntime_providers_cuda"
    r"|cuda setup failed despite|cuda setup: .{0,40}libcudart"
    r"|failed to import cupy|cupy is not correctly installed"
)
_FOR_THE_CPU = (
    r"cuda-enabled jaxlib is not installed|no gpu/tpu found, falling back to cpu"
    r"|cudaexecutionprovider'? is not in available provider"
    r"|ctranslate2 package was not compiled with cuda"
    r"|bitsandbytes was compiled without gpu support"
    r"|(?:not compiled with|compiled without) (?:support for )?gpu offload"
    r"|no usable gpu found, --gpu-layers"
)


def _judge(log: Log, about_cudnn: bool) -> Verdict:
    library = log.library
    if library and library.is_cudnn != about_cudnn:
        return RULED_OUT
    if log.find(r"lib(?:cuda|nvrtc)\.so: cannot open"):  # cuDNN is there, and lacks these.
        return RULED_OUT
    if log.package in parties.NEIGHBOURS:
        return 0.9, f"{log.package} asks for it, and not torch." if library else ""
    # torch names cuDNN's parts only after a first library has loaded, and brings them all.
    is_bare = log.package is None and library
    return (0.2 if about_cudnn else 0, "") if is_bare else RULED_OUT


def _find_major(log: Log, about_cudnn: bool) -> int | None:
    if log.library:
        return log.library.major
    stated = log.find(
        r"require cudnn (\d)|built against version (\d)|compiled with: (\d)"
        if about_cudnn
        else r"and cuda (1\d)\.\*|cuda(1\d)"
    )
    return int(stated) if stated else None


def _advise(log: Log, about_cudnn: bool) -> str | None:
    name, major = log.package, _find_major(log, about_cudnn)
    if name not in parties.NEIGHBOURS:
        return None
    lines = [_KEEP]
    series = None if about_cudnn else major
    if name in (*_BRINGS_ITS_OWN, "cupy", "bitsandbytes", "llama-cpp-python"):
        lines.append(_WITH_CUDA[name].format(major=_find_torch_major(log) or series or 12))
    if name in _BRINGS_ITS_OWN:
        lines.insert(1, "# Beside torch, their CUDA wheels may clash: give it its own environment.")
        return "\n".join([*lines, "unset LD_LIBRARY_PATH"])
    kind = "cudnn" if about_cudnn else "cuda"
    rows = [need for need in packages.load_corrections().needs if need.name == name]
    if others := [need for need in rows if getattr(need, kind) not in (None, major)]:
        lines.append("# Take the release for torch's own CUDA and cuDNN, and import torch first:")
        lines += [
            f"#   CUDA {need.cuda}, cuDNN {need.cudnn or 'any'}: "
            f'pip install "{name}{need.versions}"'
            for need in others
        ]
    if log.os != "windows":
        path = log.interpreter.format_command() if log.interpreter else "PYTHON"
        lines += [
            "# This finds the right one, and asks first:",
            f"wslcuda doctor --fix --python {path}",
        ]
    elif others:
        lines.append(f'python -m pip install "{name}{others[-1].versions}"')
    return "\n".join(lines)


def _find_torch_major(log: Log) -> str | None:
    return log.variant[2:4] if log.variant and log.variant.startswith("cu") else None


def _list_needed(name: str, neighbour: Neighbour) -> list[str]:
    """List the libraries that it links, or else those that it is known to open."""
    from packaging.specifiers import SpecifierSet

    if neighbour["needed"]:
        return neighbour["needed"]
    for need in packages.load_corrections().needs:
        if need.name == name and SpecifierSet(need.versions).contains(neighbour["version"], True):
            cudnn = [f"libcudnn.so.{need.cudnn}"] if need.cudnn else []
            return [f"libcublas.so.{need.cuda}", *cudnn]
    return []


def _list_held(case: Case, name: str) -> set[str]:
    facts = case.facts
    on_path = {library for names in facts.library_folders.values() for library in names}
    wheels = set(case.python.libraries)
    if name in LINKED and facts.neighbours[name]["lacks_links"]:
        # It gets a wheel's cuBLAS only where torch has loaded that very one.
        own = f"libcublas.so.{cuda.parse_major(case.torch_cuda or '0')}"
        wheels = {each for each in wheels if each == own or not each.startswith("libcublas.")}
    return {*wheels, *on_path, *facts.system_libraries}


def _detect(case: Case, about_cudnn: bool) -> Detection | None:
    lacking = {}
    for name, neighbour in case.facts.neighbours.items():
        held = _list_held(case, name)
        files = [file for file in _list_needed(name, neighbour) if file not in held]
        if files and about_cudnn == all("cudnn" in file for file in files):
            lacking[name] = files
    if not lacking:
        return None
    evidence = [
        f"{name} {case.facts.neighbours[name]['version']} needs {', '.join(files)}, "
        "which it will not find here."
        for name, files in lacking.items()
    ]
    evidence += [f"torch is for CUDA {case.torch_cuda}, and stays."] if case.torch_cuda else []
    specs = {name: _choose_spec(case, name, files) for name, files in lacking.items()}
    if not (chosen := list(filter(None, specs.values()))):
        fix = "\n".join(_suggest(case, name) for name in lacking)
    elif fixes.can_up_repair(case) and case.torch_cuda:
        fix = fixes.suggest_packages(case, *chosen)
    else:
        fix = fixes.format_pip(case, "install", *chosen)
    return Detection(" ".join(evidence), fix)


def _choose_spec(case: Case, name: str, lacking: list[str]) -> str | None:
    """Return its release for this torch, or else the one wheel that it lacks."""
    major = cuda.parse_major(case.torch_cuda) if case.torch_cuda else None
    fitting = [
        name + need.versions
        for need in packages.load_corrections().needs
        if (need.name, need.cuda) == (name, major)
        and (not need.cudnn or f"libcudnn.so.{need.cudnn}" in case.python.libraries)
    ]
    if name in LINKED and len(lacking) == 1 and lacking[0].startswith("libcublas."):
        return "nvidia-cublas-cu" + lacking[0].rpartition(".")[2]
    return fitting[-1] if fitting else None


def _suggest(case: Case, name: str) -> str:
    major = cuda.parse_major(case.torch_cuda) if case.torch_cuda else None
    if name in LINKED:  # Its newest needs only cuBLAS.
        return fixes.format_pip(case, "install", "--upgrade", name)
    family = name.partition("-cuda")[0]
    if family == "cupy" and major:
        install = fixes.format_pip(case, "install", f"cupy-cuda{major}x")
        return f"{fixes.format_pip(case, 'uninstall', '-y', name)}\n{install}"
    line = _WITH_CUDA.get(family, "").format(major=major or 12).replace("python -m", "-m")
    if family in _BRINGS_ITS_OWN:
        note = "# Beside torch, their CUDA wheels may clash: better give it its own environment."
        return f"{note}\n{shlex.quote(case.python.path)} {line}"
    return "# Install a build of it for this environment's CUDA, or give it its own environment."


@Cause(
    "neighbour-needs-other-cuda",
    "A package beside torch needs another CUDA than the environment has",
    tell="import torch works, and the message comes from onnxruntime, JAX or the like.",
    remedy=f"{_KEEP} This names the package, and fixes it:\nwslcuda doctor --fix --venv PATH",
    patterns=[LogPattern(parties.MISSING_LIBRARY, 0.6), LogPattern(_CUDA_VERSION, 0.3)],
    judge=lambda log: _judge(log, about_cudnn=False),
    advise=lambda log: _advise(log, about_cudnn=False),
)
def neighbour_needs_other_cuda(case: Case) -> Detection | None:
    return _detect(case, about_cudnn=False)


@Cause(
    "neighbour-needs-other-cudnn",
    "A package beside torch needs another cuDNN than the environment has",
    tell="torch's convolutions work, and torch.backends.cudnn.version() has another major.",
    remedy=f"{_KEEP} This names the package, and fixes it:\nwslcuda doctor --fix --venv PATH",
    patterns=[LogPattern(parties.MISSING_LIBRARY, 0.6), LogPattern(_CUDNN_VERSION, 0.4)],
    judge=lambda log: _judge(log, about_cudnn=True),
    advise=lambda log: _advise(log, about_cudnn=True),
)
def neighbour_needs_other_cudnn(case: Case) -> Detection | None:
    return _detect(case, about_cudnn=True)


def _advise_on_cpu_build(log: Log) -> str | None:
    name = "llama-cpp-python" if log.find("gpu offload|--gpu-layers") else log.package
    name = name or ("jax" if log.find("gpu/tpu") else None)
    line = _WITH_CUDA.get(name or "")
    return f"{_KEEP}\n{line.format(major=_find_torch_major(log) or 12)}" if line else None


neighbour_built_for_cpu = Cause(
    "neighbour-built-for-cpu",
    "A package beside torch is installed in its build for the CPU",
    tell="torch sees the GPU, and this package falls back to the CPU.",
    remedy=f"{_KEEP}\n# Install that package's build for CUDA.",
    patterns=[_FOR_THE_CPU],
    advise=_advise_on_cpu_build,
)
