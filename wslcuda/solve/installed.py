"""Judge the torch that an environment already has. One that fits stays."""

from dataclasses import replace

from wslcuda.catalog import cuda, torch
from wslcuda.solve import filters, fit, listing
from wslcuda.solve.queries import Query
from wslcuda.solve.search import Choice
from wslcuda.target.envs import venv_state
from wslcuda.target.envs.states import VenvState


def keep_if_fitting(query: Query, state: VenvState) -> Choice | None:
    """Return the installed torch with its companions, if it answers the query and runs here."""
    constraints, machine = query.constraints, query.machine
    version, built_for = state.get("packages", {}).get("torch"), state.get("torch_cuda")
    is_right_kind = not built_for if constraints.cpu else built_for in cuda.load_releases()
    is_replaced = query.request.upgrade or "torch" in constraints.wheel_files
    if is_replaced or not version or not is_right_kind:
        return None
    is_nightly = torch.is_nightly(version)
    variant = cuda.format_variant(built_for) if built_for else torch.CPU
    nearest = torch.find_nearest(version, variant, query.platform)
    if (
        nearest is None
        or variant not in query.list_variants(query.series)
        or not torch.is_match(version, query.version)
        or not constraints.allows(version, variant)
        or constraints.nightly not in (None, is_nightly)
        or (built_for and fit.find_unsupported_gpu(nearest.kernels, machine))
        or (built_for and not fit.is_driver_enough(built_for, machine))
    ):
        return None
    is_listed = nearest.is_build_of(version, variant)
    is_from_pypi = "+" not in version and (
        not is_listed or "+" in nearest.torch or constraints.torch_mirror == "pypi"
    )
    build, python = nearest.to_pypi_build() if is_from_pypi else nearest, state["python"]
    known = build.list_packages(python) if is_listed and python in nearest.pythons else {}
    packages = _add_companions(query, state, known, needs_vision=bool(nearest.torchvision))
    if packages is None or not all(
        torch.is_match(packages.get(name, ""), pinned)
        for name, pinned in constraints.companions.items()
    ):
        return None
    if not is_listed:
        build = replace(build, torch=version, variant=variant, unconfirmed=("kernels",))
    url = None
    if not is_from_pypi:
        url = listing.build_index_url(constraints.index_mirror, variant, is_nightly)
    return Choice(build, python, packages, url, query.series, is_kept=True)


def _add_companions(
    query: Query, state: VenvState, known: dict[str, str], needs_vision: bool
) -> dict[str, str] | None:
    """Return the installed torch's set, or None if a companion that is needed cannot be named.

    `known` is the catalog's set for that torch.
    """
    constraints = query.constraints
    is_ours = state["pins"].get("torch") == state["packages"]["torch"]
    kept = venv_state.select_matched_set(state["pins"] if is_ours else known or state["packages"])
    asked = {*constraints.packages, *constraints.limits}
    added = {name: version for name, version in known.items() if name in asked}
    packages = query.select_packages(added | kept)
    needed = () if known else constraints.packages
    if not (is_ours or constraints.packages) and needs_vision:
        needed = ("torchvision",)
    if set(needed) - set(packages) or filters.find_unmet_constraint(packages, constraints):
        return None
    return packages
