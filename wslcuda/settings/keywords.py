# Generated from request.py by ./run docs.
"""The settings as the library's keywords, typed so that an editor completes and checks them.

Import this under TYPE_CHECKING only, and annotate with `**settings: "Unpack[Settings]"`.
None means not given.
"""

from collections.abc import Sequence
from datetime import date
from os import PathLike
from typing import Literal, TypedDict

_Path = str | PathLike[str]
# A version that could end in a zero, such as 3.10, cannot be a float.
_Version = str | int
_Series = str | int | float


class _ForEveryVerb(TypedDict, total=False):
    path: _Path | None
    python: _Path | None
    user: str | None
    torch_mirror: str | None
    pypi_mirror: str | None
    offline: bool | None
    host: str | Sequence[str] | None
    inventory: _Path | Sequence[_Path] | None
    limit: str | None
    vault_password_file: _Path | None
    accept_new_host_keys: bool | None
    timeout: int | None
    gpu: str | Sequence[str] | None
    from_: _Path | None


class _ForUseAndPick(_ForEveryVerb, total=False):
    torch: _Version | None
    nightly: bool | None
    no_system: bool | None
    toolkit: Literal["auto", "always", "never"] | None
    packages: str | Sequence[str] | None
    with_: str | Sequence[str] | None
    requirement: _Path | Sequence[_Path] | None
    extra: str | Sequence[str] | None
    entry: _Path | Sequence[_Path] | None
    as_of: str | date | None
    relax: bool | None
    build: Literal["auto", "never", "always"] | None
    libtorch_debug: bool | None
    addon_mirror: str | Sequence[str] | None
    proxy: str | None
    ca_file: _Path | None
    driver: _Version | None


class UseSettings(_ForUseAndPick, total=False):
    """The keywords of `use`, whose `cuda` is its own."""

    venv: _Path | None
    purge: Literal["conflicts", "all", "none"] | None
    no_build_deps: bool | None
    build_deps: str | Sequence[str] | None
    rootless: bool | None
    fresh: bool | None
    install_driver: bool | _Version | None
    reboot: bool | None
    locked: bool | _Path | None
    wait: bool | None
    upgrade: bool | None
    slim: bool | None
    toolkit_from: Literal["pypi", "conda-forge", "nvidia"] | None
    docker: bool | None
    restart_docker: bool | None
    cudnn: bool | _Version | None
    local_installer: bool | _Path | None
    local_installer_sha256: str | None
    prune: bool | None
    kernel: bool | None
    wheel: _Path | Sequence[_Path] | None
    installer: Literal["uv", "pip"] | None
    conda: _Path | None
    libtorch: _Path | None
    no_gpu_check: bool | None
    no_verify: bool | None
    command: str | Sequence[str] | None
    cuda_mirror: str | None
    cuda_key: str | None
    python_mirror: str | None
    conda_mirror: str | None
    container_mirror: str | None
    via_controller: bool | None
    bundle: _Path | None
    bundle_sha256: str | None
    serial: int | None
    max_fail: int | None
    forks: int | None


class Settings(UseSettings, total=False):
    """The keywords of `up`, `plan` and the other verbs."""

    cuda: _Series | Sequence[_Series] | None


class PickSettings(_ForUseAndPick, total=False):
    """The keywords of `pick`."""

    cuda: _Series | Sequence[_Series] | None
    cpu: bool | None
    refresh: bool | None
    os: Literal["wsl2", "linux", "windows", "macos", "wsl"] | None
    distro: str | None
    arch: str | None
    format: (
        Literal["pip", "uv", "conda", "requirements", "pyproject", "dockerfile", "libtorch"] | None
    )


class DoctorSettings(_ForEveryVerb, total=False):
    """The keywords of `doctor` and `verify`."""

    venv: _Path | None
    no_gpu_check: bool | None
    deep: bool | None
    extension: bool | None
    model: str | None
