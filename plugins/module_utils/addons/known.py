"""Hold what the metadata of well-known add-ons leaves out. Any other is built with the defaults.

Switches are from each package's setup.py, and hosts from its install page and release workflow.
Only flash-attn's memory is its makers' figure, and only torch-scatter's minutes were measured.
"""

import re
from typing import Dict, List, NamedTuple, Optional, Tuple

from ..base import distributions
from ..base.system import parse_version


class Limit(NamedTuple):
    capability: str  # That of the oldest GPU that it runs on.
    instead: str
    since: str = "0"  # The first version with this limit.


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
    limit: Optional[Limit] = None


_OWN_ATTENTION = "torch's own scaled_dot_product_attention runs on any GPU"
_PYG = Addon(hosts=("pyg", "astral"), variables={"FORCE_ONLY_CUDA": "1"}, is_parallel=False)

ADDONS = {
    "bitsandbytes": Addon(limit=Limit("6.0", "Load the model in float16", since="0.48")),
    "causal-conv1d": Addon(
        hosts=("github", "astral"),
        variables={"CAUSAL_CONV1D_FORCE_BUILD": "TRUE"},
        build_requires=("packaging", "wheel"),
        minutes=20,
        repository="Dao-AILab/causal-conv1d",
        limit=Limit("7.5", "torch's own conv1d runs on any GPU", since="1.6"),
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
        gigabytes=9,
        repository="Dao-AILab/flash-attention",
        limit=Limit("8.0", _OWN_ATTENTION, since="2"),
    ),
    "flash-attn-3": Addon(
        hosts=("pytorch", "astral"),
        variables={"FLASH_ATTENTION_FORCE_BUILD": "TRUE", "NVCC_THREADS": "1"},
        build_requires=("packaging", "wheel"),
        minutes=600,
        gigabytes=9,
        is_on_pypi=False,
        repository="Dao-AILab/flash-attention",
        folder="hopper",
        limit=Limit("9.0", "flash-attn 2 runs from sm_80, and " + _OWN_ATTENTION),
    ),
    "flash-attn-4": Addon(has_kernels=False, limit=Limit("8.0", _OWN_ATTENTION)),
    "flashinfer-python": Addon(has_kernels=False, limit=Limit("7.5", _OWN_ATTENTION)),
    "gsplat": Addon(minutes=20, has_kernels=False),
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
        limit=Limit("7.5", "transformers' own Mamba runs on any GPU", since="2.3"),
    ),
    "mmcv": Addon(
        hosts=("openmmlab", "astral"),
        build_requires=("packaging", "psutil", "setuptools<81"),
        minutes=60,
        repository="open-mmlab/mmcv",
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
    "sglang": Addon(has_kernels=False, limit=Limit("7.5", "transformers runs on any GPU")),
    "torch-cluster": _PYG._replace(minutes=10, repository="rusty1s/pytorch_cluster"),
    "torch-scatter": _PYG._replace(minutes=9, repository="rusty1s/pytorch_scatter"),
    "torch-sparse": _PYG._replace(minutes=15, repository="rusty1s/pytorch_sparse"),
    "torch-spline-conv": _PYG._replace(repository="rusty1s/pytorch_spline_conv"),
    "vllm": Addon(
        hosts=("astral",),
        minutes=300,
        repository="vllm-project/vllm",
        limit=Limit("7.0", "transformers and llama-cpp-python run on older GPUs"),
    ),
    "xformers": Addon(hosts=("pytorch",), minutes=90, repository="facebookresearch/xformers"),
}


def get(name: Optional[str]) -> Addon:
    return ADDONS.get(name or "", Addon())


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
    limit = get(name).limit
    is_earlier = limit and version and parse_version(version) < parse_version(limit.since)
    return None if is_earlier else limit


def is_buildable(name: str) -> bool:
    """Tell whether PyPI has its source, with kernels to compile."""
    addon = get(name)
    return bool(addon.hosts) and addon.has_kernels and addon.is_on_pypi


def list_supported(name: str, version: Optional[str], capabilities: List[str]) -> List[str]:
    limit = find_limit(name, version)
    oldest = parse_version(limit.capability) if limit else ()
    return [capability for capability in capabilities if parse_version(capability) >= oldest]
