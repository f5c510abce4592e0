"""Say where each host keeps its prebuilt wheels for a torch, a CUDA and a Python."""

from typing import List, NamedTuple

from ..base.system import parse_version
from . import known, labels
from .addon_options import Platform


class Host(NamedTuple):
    title: str
    url: str  # What a mirror stands for. Empty where the user or the stack names it.


HOSTS = {
    "pytorch": Host("PyTorch's index", ""),
    "github": Host("its makers' GitHub releases", "https://github.com"),
    "pyg": Host("PyG", "https://data.pyg.org/whl"),
    "openmmlab": Host("OpenMMLab", "https://download.openmmlab.com/mmcv/dist"),
    "meta": Host("Meta", "https://dl.fbaipublicfiles.com"),
    "llama-cpp": Host("llama-cpp-python's index", "https://abetlen.github.io/llama-cpp-python/whl"),
    "astral": Host("Astral", "https://wheels.astral.sh/simple"),
    "extra": Host("the index that you named", ""),
}
PROJECT = "project"  # An index that a project's files name.
_CHANNELS = {
    "astral": ("11.8", "12.1", "12.4", "12.6", "12.8", "12.9", "13.0", "13.2"),
    "llama-cpp": ("11.8", "12.1", "12.2", "12.3", "12.4", "12.5", "13.0", "13.2"),
}


def list_pages(host: str, root: str, name: str, platform: Platform) -> List[str]:
    """List the pages that may link to a wheel that fits. GitHub has none."""
    variant, torch = _format_variant(platform["cuda"]), labels.strip_label(platform["torch"])
    minor = ".".join(torch.split(".")[:2])
    if host in _CHANNELS:
        return [f"{root}/{channel}/{name}/" for channel in _list_channels(host, platform["cuda"])]
    if host == "pyg":  # It publishes for a minor release's first version, and seldom for others.
        return [f"{root}/torch-{minor}.0%2B{variant}.html"]
    if host == "openmmlab":
        return [f"{root}/{variant}/torch{minor}.0/index.html"]
    if host == "meta" and name == "detectron2":
        return [f"{root}/detectron2/wheels/{variant}/torch{minor}/index.html"]
    if host == "meta":
        folder = f"py{platform['python']}_{variant}_pyt{torch}".replace(".", "")
        return [f"{root}/{name}/packaging/wheels/{folder}/download.html"]
    return [] if host == "github" else [f"{root}/{name}/"]


def list_release_files(root: str, name: str, version: str, platform: Platform) -> List[str]:
    """List the URLs that the release workflow of flash-attn and its kin would have given it."""
    cuda = platform["cuda"].partition(".")[0]
    torch = ".".join(labels.strip_label(platform["torch"]).split(".")[:2])
    python = "cp" + platform["python"].replace(".", "")
    rest = f"torch{torch}cxx11abi{str(platform['is_cxx11']).upper()}"
    rest += f"-{python.rstrip('t')}-{python}-linux_{platform['arch']}.whl"
    start = f"{root}/{known.get(name).repository}/releases/download/v{version}/"
    # Earlier releases name one series for the whole major.
    series = {"11": ("11", "118"), "12": ("12", "123", "122", "121")}.get(cuda, (cuda,))
    return [f"{start}{name.replace('-', '_')}-{version}%2Bcu{each}{rest}" for each in series]


def _format_variant(series: str) -> str:
    return "cu" + series.replace(".", "")


def _list_channels(host: str, series: str) -> List[str]:
    """List those of this major up to this series: a later one may need a newer runtime."""
    ours = parse_version(series)
    usable = (each for each in _CHANNELS[host] if ours[:1] <= parse_version(each) <= ours)
    return [_format_variant(each) for each in sorted(usable, key=parse_version, reverse=True)]
