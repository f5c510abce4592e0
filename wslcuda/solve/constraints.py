"""The constraints on a stack, from flags, requirements, wheel files, a project and a lock."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from msgspec import Struct

from wslcuda.inputs.declared import Declared
from wslcuda.settings.request import Request, format_flag
from wslcuda.target.installers.installer_options import WheelFile

_PINNED = ("cuda", "torch", "python")
# The settings that more than the flag can decide. Read them from Constraints, not from a Request.
SETTLED = (
    *_PINNED,
    "nightly",
    "cpu",
    "packages",
    "wheel",
    "torch_mirror",
    "venv",
    "no_system",
    "no_build_deps",
)


class Constraint(Struct, frozen=True):
    name: str
    specifier: str | None
    """None lifts what an earlier source asked for."""
    source: str
    """A flag, a file with its line, or another place that the user can look at."""

    def __str__(self) -> str:
        return self.name + (self.specifier or "")


@dataclass(frozen=True)
class Constraints:
    """A field or property with the name of a setting holds that setting's settled value."""

    pins: tuple[Constraint, ...] = ()
    """On cuda, torch and python, spelled as their flags take them. The last of a name holds."""
    limits: dict[str, Constraint] = field(default_factory=dict)
    """On torch and its companions, as pip's specifiers. A package with an empty one is wanted."""
    limited_torch: str | None = None
    """The value of `torch` with which `limits` hold. A suggested --torch overrides them."""

    nightly: bool | None = None
    cpu: bool = False
    packages: tuple[str, ...] = ()
    wheel: tuple[str, ...] = ()
    torch_mirror: str | None = None
    venv: str | None = None
    no_system: bool = False
    """Whether apt is left alone. That holds for `rootless` too."""
    rootless: bool = False
    no_build_deps: bool = False
    on_demand: bool = False
    """Whether the project's needs decide on a toolkit, a compiler and apt. It has `no_system`."""

    declared: Declared = field(default_factory=Declared)
    allowed_builds: frozenset[tuple[str, str]] | None = None
    """Each version and variant of torch that the further packages can go with, if they limit it."""
    companions: dict[str, str] = field(default_factory=dict)
    """The versions that those packages pin, in place of the ones that came out with that torch."""
    additions: tuple[str, ...] = ()
    """The requirements other than torch and its companions."""
    wheel_files: dict[str, WheelFile] = field(default_factory=dict)
    """The files of `wheel`, by package."""
    python_tags: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The interpreter and ABI tags of those files, by file name."""
    uv_project: str | None = None
    """The folder of the uv project whose environment the stack is for."""
    sync_command: str | None = None
    """The command that installs that project, if its own torch fits."""
    warnings: tuple[str, ...] = ()

    @classmethod
    def from_request(cls, request: Request) -> "Constraints":
        """Return the constraints of the settings alone, without reading any file."""
        return cls(
            pins=tuple(
                Constraint(name, getattr(request, name), format_flag(name))
                for name in _PINNED
                if getattr(request, name)
            ),
            nightly=request.nightly,
            cpu=request.cpu,
            packages=request.packages,
            wheel=request.wheel,
            torch_mirror=request.torch_mirror,
            venv=request.venv,
            no_system=request.no_system or bool(request.rootless),
            rootless=bool(request.rootless),
            no_build_deps=request.no_build_deps,
        )

    @cached_property
    def cuda(self) -> str | None:
        return self._get_specifier("cuda")

    @cached_property
    def torch(self) -> str | None:
        return self._get_specifier("torch")

    @cached_property
    def python(self) -> str | None:
        return self._get_specifier("python")

    @property
    def torch_version(self) -> str | None:
        """`torch`, or None if any version will do."""
        return None if self.torch == "any" else self.torch

    @property
    def index_mirror(self) -> str | None:
        """`torch_mirror`, if it is a mirror of PyTorch's index and not PyPI."""
        return None if self.torch_mirror == "pypi" else self.torch_mirror

    def get_pin(self, name: str) -> Constraint | None:
        """Return the pin that holds for cuda, torch or python."""
        return next((pin for pin in reversed(self.pins) if pin.name == name), None)

    def pin(self, name: str, specifier: str | None, source: str) -> "Constraints":
        """Return a copy with a pin that outranks the earlier ones, if it differs from them."""
        if specifier == self._get_specifier(name):
            return self
        return replace(self, pins=(*self.pins, Constraint(name, specifier, source)))

    def allows(self, version: str, variant: str) -> bool:
        allowed = self.allowed_builds
        return allowed is None or (version.partition("+")[0], variant) in allowed

    def add_warning(self, warning: str) -> "Constraints":
        return replace(self, warnings=(*self.warnings, warning))

    def needs_venv(self, request: Request) -> bool:
        """Tell whether the stack goes into a virtual environment of ours."""
        is_elsewhere = request.libtorch or self.uv_project
        return request.verb == "up" and bool(self.venv or not is_elsewhere)

    def format_command(self, request: Request, **changes: object) -> str:
        """Return the request's command line, with the settled value of each flag that it has."""
        settled = {name: getattr(self, name) for name in request.typed if name in SETTLED}
        return request.format_command(**settled | changes)

    def _get_specifier(self, name: str) -> str | None:
        pin = self.get_pin(name)
        return pin.specifier if pin else None
