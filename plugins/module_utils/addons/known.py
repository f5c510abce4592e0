"""Hold what the metadata of well-known add-ons leaves out. Any other is built with the defaults.

Switches are from each package's setup.py, and hosts from its install page and release workflow.
Only flash-attn's memory is its makers' figure, for one thread of nvcc's. The minutes are guesses.
"""

import re
from typing import Dict, List, NamedTuple, Optional, Tuple

from ..base import distributions
from ..base.system import parse_version


class Limit(NamedTuple):
    capability: str  # That of the oldest GPU that it runs on.
    instead: str
    since: str = "0"  # The first version with this limit.
    newest: Optional[int] = None  # The major of the newest GPU that it runs on.


class Addon(NamedTuple):
    hosts: Tuple[str, ...] = ()  # Those that have prebuilt wheels, its own makers first.
    # In a value, {archs} is "86;90", and {majors} is "80;90".
    variables: Optional[Dict[str, str]] = None
    build_requires: Tuple[str, ...] = ()  # Those that it does not declare.
    minutes: int = 5  # For one job and one GPU.
    gigabytes: int = 3  # For each job.
    is_parallel: bool = True
    has_kernels: bool = True  # False if it compiles them at first use.
    is_on_pypi: bool = True
    repository: str = ""  # On GitHub.
    folder: str = ""  # Its place in there.
    limits: Tuple[Limit, ...] = ()  # The earliest first.
    kernels_since: str = "0"  # Before that, this name is a package of plain Python.
    sources_since: str = "0"  # Before that, PyPI's archives lack the CUDA files.
    call_since: str = "0"  # Before that, it lacks the function that the check calls.
    last_python: Optional[str] = None  # On a later one, its setup.py fails.


_OWN_ATTENTION = "torch's own scaled_dot_product_attention runs on any GPU"
_PYG = Addon(hosts=("pyg", "astral"), variables={"FORCE_ONLY_CUDA": "1"}, is_parallel=False)

ADDONS = {
    "bitsandbytes": Addon(
        limits=(Limit("6.0", "Load the model in float16", since="0.48"),), call_since="0.39"
    ),
    "causal-conv1d": Addon(
        hosts=("github", "astral"),
        variables={"CAUSAL_CONV1D_FORCE_BUILD": "TRUE"},
        build_requires=("packaging", "wheel"),
        minutes=20,
        repository="Dao-AILab/causal-conv1d",
        limits=(Limit("7.5", "torch's own conv1d runs on any GPU", since="1.6.2"),),
        sources_since="1.5.2",
    ),
    "deepspeed": Addon(hosts=("astral",), minutes=1, has_kernels=False),
    "detectron2": Addon(
        hosts=("meta", "astral"),
        minutes=10,
        is_on_pypi=False,
        repository="facebookresearch/detectron2",
    ),
    "flash-attn": Addon(
        hosts=("github", "astral"),
        variables={
            "FLASH_ATTENTION_FORCE_BUILD": "TRUE",  # Or setup.py downloads a wheel, unchecked.
            "FLASH_ATTN_CUDA_ARCHS": "{majors}",
            "NVCC_THREADS": "1",
        },
        build_requires=("packaging", "psutil", "wheel"),
        minutes=240,
        gigabytes=5,
        repository="Dao-AILab/flash-attention",
        limits=(
            # Its own code refuses any other, so no -gencode helps.
            Limit("8.0", _OWN_ATTENTION, since="2", newest=9),
            Limit("8.0", _OWN_ATTENTION, since="2.7.3"),
        ),
        call_since="2",
    ),
    "flash-attn-3": Addon(
        hosts=("pytorch", "astral"),
        variables={"FLASH_ATTENTION_FORCE_BUILD": "TRUE", "NVCC_THREADS": "1"},
        build_requires=("packaging", "wheel"),
        minutes=600,
        gigabytes=5,
        is_on_pypi=False,
        repository="Dao-AILab/flash-attention",
        folder="hopper",
        limits=(Limit("8.0", "flash-attn 2 runs from sm_80 on, and " + _OWN_ATTENTION, newest=9),),
    ),
    "flash-attn-4": Addon(has_kernels=False, limits=(Limit("8.0", _OWN_ATTENTION),)),
    "flashinfer-python": Addon(has_kernels=False, limits=(Limit("7.5", _OWN_ATTENTION),)),
    "gsplat": Addon(minutes=20, has_kernels=False, call_since="1"),
    "llama-cpp-python": Addon(
        hosts=("llama-cpp",),
        variables={"CMAKE_ARGS": "-DGGML_CUDA=on -DCMAKE_CUDA_ARCHITECTURES={archs}"},
        minutes=45,
    ),
    "mamba-ssm": Addon(
        hosts=("github", "astral"),
        variables={"MAMBA_FORCE_BUILD": "TRUE", "MAMBA_KEEP_CUDA_BUILD": "TRUE"},
        build_requires=("packaging", "wheel"),
        minutes=45,
        repository="state-spaces/mamba",
        limits=(Limit("7.5", "transformers' own Mamba runs on any GPU", since="2.3.2"),),
        sources_since="2.2.5",
    ),
    "mmcv": Addon(
        hosts=("openmmlab", "astral"),
        build_requires=("packaging", "psutil", "setuptools<81"),
        minutes=60,
        repository="open-mmlab/mmcv",
        kernels_since="2",
        last_python="3.12",
    ),
    "mmcv-full": Addon(hosts=("openmmlab",), build_requires=("setuptools<81",), minutes=60),
    "pyg-lib": Addon(
        hosts=("pyg", "astral"), minutes=30, is_on_pypi=False, repository="pyg-team/pyg-lib"
    ),
    "pytorch3d": Addon(
        hosts=("meta", "astral"),
        minutes=40,
        is_on_pypi=False,
        repository="facebookresearch/pytorch3d",
    ),
    "sglang": Addon(has_kernels=False, limits=(Limit("7.5", "transformers runs on any GPU"),)),
    "torch-cluster": _PYG._replace(minutes=10, repository="rusty1s/pytorch_cluster"),
    "torch-scatter": _PYG._replace(minutes=9, repository="rusty1s/pytorch_scatter"),
    "torch-sparse": _PYG._replace(minutes=15, repository="rusty1s/pytorch_sparse"),
    "torch-spline-conv": _PYG._replace(repository="rusty1s/pytorch_spline_conv"),
    "vllm": Addon(
        hosts=("astral",),
        minutes=300,
        repository="vllm-project/vllm",
        limits=(Limit("7.0", "transformers and llama-cpp-python run on older GPUs"),),
    ),
    "xformers": Addon(hosts=("pytorch",), minutes=90, repository="facebookresearch/xformers"),
}


def get(name: Optional[str], version: Optional[str] = None) -> Addon:
    """Return what holds for that version, or without one, for the newest."""
    addon = ADDONS.get(name or "", Addon())
    if _is_before(version, addon.kernels_since):
        addon = addon._replace(has_kernels=False, hosts=(), minutes=1)
    return addon._replace(is_on_pypi=False) if _is_before(version, addon.sources_since) else addon


def _is_before(version: Optional[str], first: str) -> bool:
    return bool(version and parse_version(version) < parse_version(first))


def has_call(name: str, version: str) -> bool:
    addon = get(name)
    return not (_is_before(version, addon.call_since) or _is_before(version, addon.kernels_since))


def find_by_url(url: str) -> Optional[str]:
    """Return the add-on that a repository's URL or a checkout's path is named after."""
    place, _, fragment = url.lower().partition("#")
    inner = "".join(re.findall(r"subdirectory=([\w/-]+)", fragment)).strip("/")
    path = re.sub(r"(\.git)?(@[^:]*)?/*$", "", re.sub(r"://[^/]*", "", place))
    path = distributions.normalize_name(f"{path}/{inner}".rstrip("/"))
    for name, addon in ADDONS.items():
        ending = f"/{addon.repository.partition('/')[2]}/{addon.folder}".rstrip("/")
        if addon.repository and path.endswith(distributions.normalize_name(ending)):
            return name
    return None


def find_limit(name: str, version: Optional[str]) -> Optional[Limit]:
    """Return the limit of that version, or without one, of the newest."""
    holding = (each for each in reversed(get(name).limits) if not _is_before(version, each.since))
    return next(holding, None)


def find_later_version(name: str, version: Optional[str], capabilities: List[str]) -> Optional[str]:
    """Return the first version that runs on all these GPUs, if that one is too early to."""
    later = (each.since for each in get(name).limits if _is_before(version, each.since))
    fitting = (each for each in later if list_supported(name, each, capabilities) == capabilities)
    return (
        None if list_supported(name, version, capabilities) == capabilities else next(fitting, None)
    )


def is_buildable(name: str) -> bool:
    """Tell whether PyPI has its source, with kernels to compile."""
    addon = get(name)
    return bool(addon.hosts) and addon.has_kernels and addon.is_on_pypi


def list_supported(name: str, version: Optional[str], capabilities: List[str]) -> List[str]:
    limit = find_limit(name, version) or Limit("0", "")
    return [
        each
        for each in capabilities
        if not _is_before(each, limit.capability)
        and not (limit.newest and parse_version(each)[0] > limit.newest)
    ]
