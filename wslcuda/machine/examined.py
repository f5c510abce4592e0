"""Hold the facts that `doctor` gathers beyond the probe. A default stands for an unknown one."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from wslcuda.target.addons.inspection import Report
from wslcuda.target.base.windows import Drive
from wslcuda.target.envs.neighbours import Neighbour

_Version = Annotated[str, Meta(pattern=r"\A[0-9]{1,4}\.[0-9]{1,3}t?\Z")]


class Interpreter(Struct, frozen=True, kw_only=True):
    path: str
    doing: str | None = None
    """The step in which it crashed or hung."""
    status: int = 0
    said: str = ""
    version: _Version | None = None
    bits: int = 64
    os: Literal["linux", "windows", "macos"] = "linux"
    is_emulated: bool = False
    prefix: str = ""
    kind: Literal["venv", "conda", "system", "standalone"] = "standalone"
    is_managed: bool = False
    has_headers: bool = True
    packages: dict[str, str] = {}
    conda: dict[str, str] = {}
    needs_torch: dict[str, str] = {}
    built_for: dict[str, _Version | None] = {}
    """The CUDA version of each package."""
    libraries: dict[str, str] = {}
    """The path of each shared library that a wheel has brought."""
    loaded: list[str] = []
    kernels: list[_Version] = []
    import_errors: dict[str, str] = {}
    cuda_error: str | None = None
    was_brief: bool = False
    """Whether torch's libraries were loaded, in place of an import."""


class Nvcc(Struct, frozen=True):
    path: str
    home: str
    series: _Version | None
    gcc: int | None
    """The major version of the gcc that it would call."""
    has_own_sysroot: bool = False
    """Whether that gcc brings glibc's headers, as conda-forge's does."""


class WindowsSide(Struct, frozen=True, kw_only=True):
    drive: Drive | None = None
    """The one that holds the distro's disk."""
    memory_bytes: int | None = None
    vm_memory_bytes: int = 1 << 40
    config_memory_bytes: int | None = None
    config_error: str | None = None
    is_config_newer: bool = False
    gpu_off_in: str | None = None
    on_drives: list[str] = []
    """Those of the environment and the build tools that lie on a Windows drive."""


class Diagnostics(Struct, frozen=True, kw_only=True):
    python: Interpreter | None = None
    variables: dict[str, str] = {}
    """The environment variables, as that Python sees them."""
    set_in: dict[str, str] = {}
    is_activated: bool = True
    uv_project: str | None = None
    index_variants: list[str] = []
    addons: dict[str, Report] = {}
    """What the libraries of each compiled add-on are built for."""
    neighbours: dict[str, Neighbour] = {}
    system_libraries: list[str] = []
    """CUDA's libraries that the loader finds by itself. They are listed only for neighbours."""

    cu_init: int | None = None
    """What the driver's cuInit returns."""
    loads_libcuda_so: bool = True
    library_folders: dict[str, list[str]] = {}
    """NVIDIA's libraries in each folder of LD_LIBRARY_PATH, in its order."""
    has_smi_on_path: bool = True
    wsl_libcuda: Literal["link", "copy"] | None = None
    driver_models: list[str] = []
    windows: WindowsSide = WindowsSide()

    modules: list[str] = []
    has_kernel_headers: bool = True
    kernel_without_driver: str | None = None
    rejects_own_modules: bool = False
    runs_fabric_manager: bool = False

    nvcc: Nvcc | None = None
    """The nvcc that torch would use."""
    nvcc_on_path: Nvcc | None = None
    missing_headers: list[str] = []

    memory_bytes: int = 1 << 40
    processors: Annotated[int, Meta(ge=1)] = 1
    temporary: str = "/tmp"
    temporary_free_bytes: int = 1 << 40
    now: Annotated[int, Meta(ge=0, lt=1 << 36)] = 0
    newest_stamp: Annotated[int, Meta(ge=0, lt=1 << 36)] = 0
