"""Find the machine that `pick` answers for, which is either described or observed."""

import os

from wslcuda.hosts.link import Link
from wslcuda.machine import cluster, described, model
from wslcuda.machine.model import Machine
from wslcuda.results import UsageError
from wslcuda.settings.request import Request
from wslcuda.target.base import layout
from wslcuda.target.facts import quick_facts


def find_machine(request: Request, link: Link) -> Machine:
    path = request.python if request.python and "/" in request.python else None
    if described.is_elsewhere(request):
        if path:
            raise UsageError("a described machine takes --python as a version, not as a path")
        return model.apply_overrides(described.build_machine(request), request)
    active = _find_active_python() if link.is_local else None
    observed = _observe(link, path or active, is_asked=bool(path))
    keeps_toolkits = not (request.gpu or request.driver)
    machine = model.apply_overrides(described.forget_history(observed, keeps_toolkits), request)
    return cluster.assume_gpus(machine)


def _observe(link: Link, python: str | None, is_asked: bool) -> Machine:
    """Observe the host. Unless `is_asked`, `python` takes the place of its default Python."""
    link.open()
    facts = link.call(quick_facts.observe, python=python)
    if not is_asked and any(entry["origin"] == "asked" for entry in facts["pythons"]):
        for entry in facts["pythons"]:
            if entry["origin"] == "default":
                entry["origin"] = "system"
            elif entry["origin"] == "asked":
                entry["origin"] = "default"
    return model.from_quick_facts(facts)


def _find_active_python() -> str | None:
    """Return the activated environment's Python, which is where a pasted `pip install` goes."""
    prefix = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    return layout.get_python(layout.to_slashes(prefix)) if prefix else None
