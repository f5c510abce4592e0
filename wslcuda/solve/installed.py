"""What fits, stays: judge the torch that an environment already has."""

from dataclasses import replace

from wslcuda.catalog import cuda, torch
from wslcuda.solve import fit, listing
from wslcuda.solve.question import Question
from wslcuda.solve.search import Choice
from wslcuda.target import Json, venv_state


def kept(question: Question, state: Json) -> Choice | None:
    """The installed torch with its companions, if it answers the request and runs here."""
    request, machine = question.request, question.machine
    version, built_for = state.get("packages", {}).get("torch"), state.get("torch_cuda")
    if request.upgrade or not version or built_for not in cuda.releases():
        return None
    is_nightly, variant = torch.is_nightly(version), cuda.variant(built_for)
    relative = torch.nearest(version, variant, question.platform)
    if (
        relative is None
        or variant not in question.variants(question.series)
        or not torch.matches(version, question.wanted)
        or request.nightly not in (None, is_nightly)
        or fit.unserved(relative.kernels, machine)
        or not fit.driver_suffices(built_for, machine)
    ):
        return None
    is_listed = (torch.public(relative.torch), relative.variant) == (torch.public(version), variant)
    from_pypi = "+" not in version and (
        not is_listed or "+" in relative.torch or request.torch_mirror == "pypi"
    )
    build = relative.as_on_pypi() if from_pypi else relative
    is_ours = state["pins"].get("torch") == version
    if is_ours:
        packages = venv_state.matched_set(state["pins"])
    elif is_listed and state["python"] in relative.pythons:
        packages = build.packages(state["python"])
    else:
        packages = venv_state.matched_set(state["packages"])
    if "torchvision" not in packages and not is_ours and relative.torchvision:
        return None
    if not is_listed:
        build = replace(build, torch=version, variant=variant, unconfirmed=("kernels",))
    mirror = None if request.torch_mirror == "pypi" else request.torch_mirror
    url = None if from_pypi else listing.index_url(mirror, variant, is_nightly)
    return Choice(build, state["python"], packages, url, question.series, is_kept=True)
