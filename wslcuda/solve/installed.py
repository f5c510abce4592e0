"""What fits, stays: judge the torch that an environment already has."""

from dataclasses import replace

from wslcuda.catalog import cuda, torch
from wslcuda.machine.model import Machine
from wslcuda.settings import values
from wslcuda.settings.request import Request
from wslcuda.solve import fit, listing, wheels
from wslcuda.solve.wheels import Choice
from wslcuda.target import Json, venv_state


def kept(request: Request, series: str, machine: Machine, state: Json) -> Choice | None:
    """The installed torch with its companions, if it answers the request and runs here."""
    version, built_for = state.get("packages", {}).get("torch"), state.get("torch_cuda")
    if request.upgrade or not version or built_for not in cuda.releases():
        return None
    is_nightly = torch.is_nightly(version)
    allowed = {values.torch_series(request.torch) or series}
    allowed |= {build.cuda for build in wheels.candidates(request, series, machine)}
    relative = torch.nearest(version, built_for, machine.system.arch)
    if (
        relative is None
        or built_for not in allowed
        or not torch.matches(version, request.torch)
        or request.nightly not in (None, is_nightly)
        or fit.unserved(relative.kernels, machine)
        or not fit.driver_suffices(built_for, machine)
    ):
        return None
    is_listed = (torch.public(relative.torch), relative.cuda) == (torch.public(version), built_for)
    from_pypi = "+" not in version and (
        not is_listed or "+" in relative.torch or request.torch_mirror == "pypi"
    )
    build = wheels.as_on_pypi(relative) if from_pypi else relative
    if state["pins"].get("torch") == version:
        packages = venv_state.matched_set(state["pins"])
    elif is_listed:
        packages = build.packages(state["python"])
    else:
        packages = venv_state.matched_set(state["packages"])
    if "torchvision" not in packages or (is_listed and state["python"] not in build.pythons):
        return None
    if not is_listed:
        build = replace(build, torch=version, cuda=built_for, unconfirmed=("kernels",))
    mirror = None if request.torch_mirror == "pypi" else request.torch_mirror
    url = None if from_pypi else listing.index_url(mirror, build.variant, is_nightly)
    return Choice(build, state["python"], packages, url, is_kept=True)
