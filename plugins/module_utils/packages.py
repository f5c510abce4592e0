"""Install plain packages of the distro, and refresh the list of one source."""

from typing import Sequence

from . import dpkg
from .apt import Apt, checked
from .expansion import Resolver
from .problem import Json, Problem


def install(names: Sequence[str], check: bool) -> Json:
    installed = dpkg.observe()["installed"]
    missing = [name for name in checked(names) if name not in installed]
    if check or not missing:
        return {"added": missing}
    apt = Apt()
    resolver = Resolver(apt, installed, complaints=apt.update())
    resolver.require(missing)
    return {"added": missing, "log": apt.install(missing)}


def refresh(apt: Apt, source: str) -> None:
    """Fetch the list of the one repository in `source`, and insist that apt accepts it."""
    complaints = apt.reading_only(source).update()
    if not complaints:
        return
    text = " ".join(complaints)
    if "SHA1 is not considered secure" in text:
        raise Problem(
            "apt-rejects-key",
            "this apt rejects the repository's key, whose self-signature uses SHA-1",
            complaints[-1:],
        )
    if "is not valid yet" in text:
        hint = "Set the clock; under WSL check Windows' clock, then run wsl --shutdown."
        raise Problem("clock-skew", "this machine's clock is behind", complaints[:1], hint)
    if "signature" in text.lower() or "not signed" in text:
        raise Problem("apt-no-pubkey", "apt cannot verify the CUDA repository", complaints[:3])
    raise Problem("mirror-unreachable", "apt cannot read the CUDA repository", complaints[:3])
