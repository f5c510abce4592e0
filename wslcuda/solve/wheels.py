"""Choose the matched set and its Python, for a request whose series is settled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from wslcuda.catalog import cuda, torch
from wslcuda.catalog.torch import Build
from wslcuda.machine.model import Machine
from wslcuda.settings import values
from wslcuda.settings.request import Request
from wslcuda.solve import fit, listing, nightlies
from wslcuda.solve.listing import Index
from wslcuda.target import Problem, numbers

_OLDEST_UV_PYTHON = (3, 8)


@dataclass(frozen=True)
class Choice:
    build: Build
    python: str
    packages: dict[str, str]
    index_url: str | None
    """None for PyPI."""
    is_kept: bool = False


def candidates(request: Request, series: str, machine: Machine) -> list[Build]:
    """The releases that may go with `series`, best first.

    Another variant of the same major is one only where the series has no build of its own.
    """
    named = values.torch_series(request.torch)
    family = [
        build
        for build in torch.builds(machine.system.arch)
        if cuda.major(build.cuda) == cuda.major(series)
        and torch.matches(build.torch, request.torch)
    ]
    own = [build for build in family if build.cuda == (named or series)]
    is_certain = named or any("existence" not in build.unconfirmed for build in own)

    def rank(build: Build) -> tuple[object, ...]:
        distance = abs(numbers(build.cuda)[1] - numbers(series)[1])
        release = numbers(torch.public(build.torch))
        return build.cuda == series, release, fit.within_ceiling(build.cuda, machine), -distance

    return sorted(own if is_certain else family, key=rank, reverse=True)


def choose(
    request: Request, series: str, machine: Machine, python: str | None, index: Index | None
) -> Choice:
    """`python` is the version that is fixed, if one is."""
    if request.nightly:
        return _nightly(request, series, machine, python, index)
    try:
        return _release(request, series, machine, python, index)
    except Problem as no_release:
        may_fall_back = (
            request.nightly is None and not request.torch and request.torch_mirror != "pypi"
        )
        if not (
            may_fall_back
            and index
            and no_release.code in ("no-such-cuda-build", "no-wheel-for-python")
        ):
            raise
        try:
            return _nightly(request, series, machine, python, index)
        except Problem:
            raise no_release from None


def _release(
    request: Request, series: str, machine: Machine, python: str | None, index: Index | None
) -> Choice:
    builds = candidates(request, series, machine)
    what = f"torch {request.torch}" if request.torch else "torch"
    missing = f"there is no CUDA {series} build of {what}"
    if not builds:
        raise Problem("no-such-cuda-build", missing, _known_variants(request, machine))
    builds = fit.runnable(builds, series, machine)
    if request.torch_mirror == "pypi":
        builds = [as_on_pypi(build) for build in builds if build.on_pypi]
        if not builds:
            raise Problem("no-such-cuda-build", missing + " on PyPI")
        build, python = _with_python(builds, series, machine, python, index)
        return Choice(build, python, build.packages(python), None)

    def url(build: Build) -> str:
        return listing.index_url(request.torch_mirror, build.variant, nightly=False)

    if index:
        listed = [listing.as_listed(build, index, url(build)) for build in builds]
        if not any(build.pythons for build in listed):
            evidence = (
                f"{url(builds[0])} lists no torch with its torchvision, such as {builds[0].torch}."
            )
            hint = "Check --torch-mirror: it stands for .../whl." if request.torch_mirror else None
            raise Problem("no-such-cuda-build", missing + " on the index", [evidence], hint)
        builds = [build for build in listed if build.pythons]
    build, python = _with_python(builds, series, machine, python, index)
    return Choice(build, python, build.packages(python), url(build))


def _nightly(
    request: Request, series: str, machine: Machine, python: str | None, index: Index | None
) -> Choice:
    if index is None or request.torch_mirror == "pypi":
        raise Problem(
            "no-such-cuda-build",
            "nightlies are known only to PyTorch's index, which --offline and "
            "--torch-mirror pypi leave out",
        )
    wheel_series = values.torch_series(request.torch) or series
    url = listing.index_url(request.torch_mirror, cuda.variant(wheel_series), nightly=True)
    builds = nightlies.builds(index, url, wheel_series, machine.system.arch, request.torch)
    if not builds:
        what = f"torch {request.torch}" if request.torch else "torch"
        raise Problem(
            "expired-nightly",
            f"the index has no nightly of {what} for CUDA {series}",
            [
                f"{url} lists none with its torchvision. The public index keeps nightlies "
                "for 60 days."
            ],
        )
    build, python = _with_python(
        fit.runnable(builds, series, machine), series, machine, python, index
    )
    return Choice(build, python, build.packages(python), url)


def as_on_pypi(build: Build) -> Build:
    return replace(
        build,
        torch=torch.public(build.torch),
        torchvision=torch.public(build.torchvision),
        torchaudio=build.torchaudio and torch.public(build.torchaudio),
    )


def _with_python(
    builds: Sequence[Build], series: str, machine: Machine, fixed: str | None, index: Index | None
) -> tuple[Build, str]:
    pairs = (
        ((build, fixed) for build in builds if fixed in build.pythons)
        if fixed
        else _pairs(builds, machine, index)
    )
    for build, python in pairs:
        return build, python
    have = (
        f"torch {builds[0].torch} and its torchvision have wheels for "
        f"{', '.join(builds[0].pythons)}."
    )
    which = f"Python {fixed}" if fixed else "a Python that is here or can be downloaded"
    raise Problem("no-wheel-for-python", f"no CUDA {series} build of torch fits {which}", [have])


def _pairs(
    builds: Sequence[Build], machine: Machine, index: Index | None
) -> Iterator[tuple[Build, str]]:
    """The system's Python if any build has it; else the best build, by preference on one here."""
    default = [each.version for each in machine.pythons if each.origin == "default"]
    yield from (
        (build, python) for build in builds for python in default if python in build.pythons
    )
    here = {each.version for each in machine.pythons}
    for build in builds:
        usual = [each for each in build.pythons if not each.endswith("t")]
        newest_first = sorted(
            usual, key=lambda each: (each not in build.no_audio, numbers(each)), reverse=True
        )
        yield from ((build, python) for python in newest_first if python in here)
        offered = index.python_downloads() if index else None
        for python in newest_first:
            if numbers(python) >= _OLDEST_UV_PYTHON and (offered is None or python in offered):
                yield build, python


def _known_variants(request: Request, machine: Machine) -> list[str]:
    if not request.torch:
        return []
    same = [
        each
        for each in torch.builds(machine.system.arch)
        if torch.matches(each.torch, request.torch)
    ]
    series = ", ".join(sorted({each.cuda for each in same}, key=numbers))
    return [f"It was built for CUDA {series}." if same else "The catalog has no such release."]
