"""What fits, stays: judge the torch that an environment already has."""

from dataclasses import replace

from wslcuda.catalog import cuda, torch
from wslcuda.solve import filters, fit, listing
from wslcuda.solve.queries import Query
from wslcuda.solve.search import Choice
from wslcuda.target import Json
from wslcuda.target.envs import venv_state


def keep_if_fitting(question: Query, state: Json) -> Choice | None:
    """The installed torch with its companions, if it answers the request and runs here."""
    request, machine = question.request, question.machine
    version, built_for = state.get("packages", {}).get("torch"), state.get("torch_cuda")
    is_of_kind = not built_for if request.cpu else built_for in cuda.load_releases()
    if request.upgrade or not version or not is_of_kind or "torch" in request.steering.files:
        return None
    is_nightly = torch.is_nightly(version)
    variant = cuda.format_variant(built_for) if built_for else torch.CPU
    relative = torch.find_nearest(version, variant, question.platform)
    if (
        relative is None
        or variant not in question.list_variants(question.series)
        or not torch.is_match(version, question.wanted)
        or request.nightly not in (None, is_nightly)
        or (built_for and fit.find_unsupported_gpu(relative.kernels, machine))
        or (built_for and not fit.is_driver_enough(built_for, machine))
    ):
        return None
    is_listed = (torch.strip_variant(relative.torch), relative.variant) == (
        torch.strip_variant(version),
        variant,
    )
    from_pypi = "+" not in version and (
        not is_listed or "+" in relative.torch or request.torch_mirror == "pypi"
    )
    build = relative.to_pypi_build() if from_pypi else relative
    known = (
        build.packages(state["python"]) if is_listed and state["python"] in relative.pythons else {}
    )
    packages = _add_companions(question, state, known, needs_vision=bool(relative.torchvision))
    if packages is None:
        return None
    if not is_listed:
        build = replace(build, torch=version, variant=variant, unconfirmed=("kernels",))
    mirror = None if request.torch_mirror == "pypi" else request.torch_mirror
    url = None if from_pypi else listing.build_index_url(mirror, variant, is_nightly)
    return Choice(build, state["python"], packages, url, question.series, is_kept=True)


def _add_companions(
    question: Query, state: Json, known: dict[str, str], needs_vision: bool
) -> dict[str, str] | None:
    """`known` is the catalog's set for that torch. None if one that is needed cannot be named."""
    request = question.request
    is_ours = state["pins"].get("torch") == state["packages"]["torch"]
    packages = venv_state.select_matched_set(
        state["pins"] if is_ours else known or state["packages"]
    )
    asked = {*request.packages, *request.steering.limits}
    packages = question.select_packages(
        {name: each for name, each in known.items() if name in asked} | packages
    )
    needed = request.packages if not known else ()
    if not (is_ours or request.packages) and needs_vision:
        needed = ("torchvision",)
    return (
        None
        if set(needed) - set(packages) or filters.find_unmet_constraint(packages, request)
        else packages
    )
