"""Name each build as conda's pytorch channel did, until that ended with 2.5.1."""

from wslcuda.catalog import torch
from wslcuda.solve.solver import Solution
from wslcuda.target.base.system import parse_version

_FIRST, _LAST = (1, 4, 0), (2, 5, 1)
_FIRST_WITH_PYTORCH_CUDA = (1, 13)
_FIRST_WITH_AUDIO = (1, 7)
_LAST_PYTHON = (3, 12)
# For each series, the further channel that has its cudatoolkit.
_CUDATOOLKIT = {
    **dict.fromkeys(("9.2", "10.1", "10.2", "11.0", "11.3"), ()),
    **dict.fromkeys(("11.1", "11.6"), ("-c", "conda-forge")),
}


def list_channel_arguments(solution: Solution) -> list[str] | None:
    """Return the arguments for `conda create`, or None where pip has to do the job."""
    assert solution.choice is not None
    assert solution.query is not None
    build, platform = solution.choice.build, solution.query.platform
    if (
        not _FIRST <= build.release <= _LAST
        or torch.is_nightly(build.torch)
        or solution.constraints.torch_mirror
        or platform == "linux-aarch64"
        or parse_version(solution.choice.python) > _LAST_PYTHON
    ):
        return None
    words = [
        f"{'pytorch' if name == 'torch' else name}=={torch.strip_variant(version)}"
        for name, version in solution.stack.packages.items()
        if name != "torchaudio" or build.release >= _FIRST_WITH_AUDIO
    ]
    words += torch.list_caps(build.torch, platform)
    if platform == "linux-x86_64":  # MKL 2024.1 dropped a symbol that these link to.
        words.append("mkl<2024.1")
    if not build.cuda:
        if not platform.startswith("macos"):
            words.append("cpuonly")
        return [*words, "-c", "pytorch"]
    if build.release >= _FIRST_WITH_PYTORCH_CUDA:
        return [*words, f"pytorch-cuda={build.cuda}", "-c", "pytorch", "-c", "nvidia"]
    if build.cuda not in _CUDATOOLKIT:
        return None
    return [*words, f"cudatoolkit={build.cuda}", "-c", "pytorch", *_CUDATOOLKIT[build.cuda]]
