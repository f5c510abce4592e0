"""Name libtorch's zips as PyTorch's build scripts do. No listing confirms the names."""

from wslcuda.catalog import torch
from wslcuda.catalog.torch import Build

_FIRST = (1, 2)
_FIRST_FOR_APPLE_SILICON = (2, 2)
_LAST_DEBUG = (2, 12, 0)
# From here the plain name, which had meant the old ABI, means the cxx11 ABI.
_FIRST_WITH_ONE_ABI = (2, 8)


def explain_missing(build: Build, platform: str, debug: bool) -> str | None:
    """Say why this build has no such zip, if it has none."""
    release = _get_release(build)
    if platform == "linux-aarch64":
        return "libtorch is not built for aarch64"
    if debug and not platform.startswith("windows"):
        return "only Windows has a debug libtorch"
    if debug and release > _LAST_DEBUG:
        return "the debug libtorch ended with 2.12"
    first = _FIRST_FOR_APPLE_SILICON if platform == "macos-arm64" else _FIRST
    return "no libtorch is known before {}.{}".format(*first) if release < first else None


def build_url(mirror: str, build: Build, platform: str, debug: bool, is_exact: bool) -> str:
    """Return the zip's URL, beside the whl folder. Unless `is_exact`, a nightly is `latest`."""
    is_nightly, release = torch.is_nightly(build.torch), _get_release(build)
    version = "latest" if is_nightly and not is_exact else build.torch.replace("+", "%2B")
    if platform.startswith("windows"):
        kind = "win-shared-with-deps-debug" if debug else "win-shared-with-deps"
    elif platform.startswith("macos"):
        kind = platform if release >= _FIRST_FOR_APPLE_SILICON else "macos"
    else:
        kind = "cxx11-abi-shared-with-deps" if release < _FIRST_WITH_ONE_ABI else "shared-with-deps"
    folder = f"nightly/{build.variant}" if is_nightly else build.variant
    return f"{mirror.removesuffix('/whl')}/libtorch/{folder}/libtorch-{kind}-{version}.zip"


def _get_release(build: Build) -> tuple[int, ...]:
    return (99,) if build.torch == torch.UNDATED_NIGHTLY else build.release[:3]
