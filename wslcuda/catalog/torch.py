"""torch's CUDA builds for Linux, each with the companions that match it."""

from dataclasses import dataclass
from functools import cache

from wslcuda.catalog import cuda, load
from wslcuda.target import numbers

_WORD_LISTS = ("pythons", "kernels", "no_audio", "unconfirmed")


@dataclass(frozen=True)
class Build:
    torch: str
    torchvision: str
    torchaudio: str | None
    cuda: str
    arch: str
    glibc: str
    pythons: tuple[str, ...]
    """Those that have both torch and torchvision."""
    kernels: tuple[str, ...]
    no_audio: tuple[str, ...] = ()
    """Those of `pythons` that have no torchaudio."""
    on_pypi: bool = False
    unconfirmed: tuple[str, ...] = ()

    @property
    def variant(self) -> str:
        return cuda.variant(self.cuda)

    def packages(self, python: str) -> dict[str, str]:
        audio = (
            {"torchaudio": self.torchaudio}
            if self.torchaudio and python not in self.no_audio
            else {}
        )
        return {"torch": self.torch, "torchvision": self.torchvision, **audio}


@cache
def builds(arch: str) -> tuple[Build, ...]:
    """Oldest first."""
    return tuple(
        Build(**{**row, **{key: tuple(row.get(key, "").split()) for key in _WORD_LISTS}})
        for row in load("torch")["builds"]
        if row["arch"] == arch
    )


def public(version: str) -> str:
    """`version` without its variant."""
    return version.partition("+")[0]


def is_nightly(version: str) -> bool:
    return ".dev" in version


def nearest(version: str, series: str, arch: str) -> Build | None:
    """The build whose kernels an unlisted one inherits: its variant's next, else its last."""
    same_major = [each for each in builds(arch) if cuda.major(each.cuda) == cuda.major(series)]
    family = [each for each in same_major if each.cuda == series] or same_major
    release = numbers(public(version))[:3]
    later = [each for each in family if numbers(public(each.torch)) >= release]
    return later[0] if later else family[-1] if family else None


def matches(version: str, wanted: str | None) -> bool:
    """Whether `version` is what --torch asks for: 1.13 takes any 1.13.x. Variants aside."""
    asked = public(wanted or "")
    return not asked or (public(version) + ".").startswith(asked + ".")
