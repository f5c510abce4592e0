"""List the faults of a stack that nothing on the machine can mend, each with its sources."""

from typing import NamedTuple, Optional, Tuple


class Limit(NamedTuple):
    code: str  # Its cause, as doctor names it.
    cuda: Tuple[str, ...]  # The series that torch was built for.
    capabilities: Tuple[str, ...]
    error: str  # What the failure says.
    what_fails: str
    mended_in: str  # The first series without it.
    sources: Tuple[str, ...]


LIMITS = (
    Limit(
        code="cufft-fails-on-ada",
        cuda=("11.6", "11.7"),
        capabilities=("8.9",),  # The reports name the RTX 4090 and the L4.
        error="CUFFT_INTERNAL_ERROR",
        what_fails="torch.fft, torch.stft and torchaudio's spectrograms",
        mended_in="11.8",
        sources=("pytorch/pytorch#88038", "pytorch/pytorch#89556", "HazyResearch/hyena-dna#75"),
    ),
)


def find(cuda: Optional[str], capability: Optional[str]) -> Optional[Limit]:
    """Return the limit of a torch that is built for `cuda`, on a GPU of that capability."""
    matching = (
        limit for limit in LIMITS if cuda in limit.cuda and capability in limit.capabilities
    )
    return next(matching, None)
