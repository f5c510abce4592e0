"""What fits, stays: judge the torch that an environment already has."""

from dataclasses import replace

from wslcuda.catalog import cuda, torch
from wslcuda.solve import fit, listing, sieves
from wslcuda.solve.question import Question
from wslcuda.solve.search import Choice
from wslcuda.target import Json, venv_state


def kept(question: Question, state: Json) -> Choice | None:
    """The installed torch with its companions, if it answers the request and runs here."""
    request, machine = question.request, question.machine
    version, built_for = state.get("packages", {}).get("torch"), state.get("torch_cuda")
    is_of_kind = not built_for if request.cpu else built_for in cuda.releases()
    if request.upgrade or not version or not is_of_kind or "torch" in request.steering.files:
        return None
    is_nightly = torch.is_nightly(version)
    variant = cuda.variant(built_for) if built_for else torch.CPU
    relative = torch.nearest(version, variant, question.platform)
    if (
        relative is None
        or variant not in question.variants(question.series)
        or not torch.matches(version, question.wanted)
        or request.nightly not in (None, is_nightly)
        or (built_for and fit.unserved(relative.kernels, machine))
        or (built_for and not fit.driver_suffices(built_for, machine))
    ):
        return None
    is_listed = (torch.public(relative.torch), relative.variant) == (torch.public(version), variant)
    from_pypi = "+" not in version and (
        not is_listed or "+" in relative.torch or request.torch_mirror == "pypi"
    )
    build = relative.as_on_pypi() if from_pypi else relative
    known = (
        build.packages(state["python"]) if is_listed and state["python"] in relative.pythons else {}
    )
    packages = _with_companions(question, state, known, needs_vision=bool(relative.torchvision))
    if packages is None:
        return None
    if not is_listed:
        build = replace(build, torch=version, variant=variant, unconfirmed=("kernels",))
    mirror = None if request.torch_mirror == "pypi" else request.torch_mirror
    url = None if from_pypi else listing.index_url(mirror, variant, is_nightly)
    return Choice(build, state["python"], packages, url, question.series, is_kept=True)


def _with_companions(
    question: Question, state: Json, known: dict[str, str], needs_vision: bool
) -> dict[str, str] | None:
    """`known` is the catalog's set for that torch. None if one that is needed cannot be named."""
    request = question.request
    is_ours = state["pins"].get("torch") == state["packages"]["torch"]
    packages = venv_state.matched_set(state["pins"] if is_ours else known or state["packages"])
    asked = {*request.packages, *request.steering.limits}
    packages = question.chosen(
        {name: each for name, each in known.items() if name in asked} | packages
    )
    needed = request.packages if not known else ()
    if not (is_ours or request.packages) and needs_vision:
        needed = ("torchvision",)
    return (
        None if set(needed) - set(packages) or sieves.unmet_limit(packages, request) else packages
    )
