"""The machine that `pick` answers for: described, or looked at."""

import os

from wslcuda.hosts.link import Link
from wslcuda.machine import described, model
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
    return model.apply_overrides(described.forget_history(observed, keeps_toolkits), request)


def _observe(link: Link, python: str | None, is_asked: bool) -> Machine:
    """Unless `is_asked`, `python` takes the place of the machine's own."""
    link.open()
    evidence = link.call(quick_facts.observe, python=python)
    found = evidence["pythons"]
    if not is_asked and any(each["origin"] == "asked" for each in found):
        ranks = {"asked": "default", "default": "system"}
        evidence["pythons"] = [
            each | {"origin": ranks.get(each["origin"], each["origin"])} for each in found
        ]
    return model.from_quick_facts(evidence)


def _find_active_python() -> str | None:
    """Of the activated environment, which is where a pasted `pip install` goes."""
    prefix = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    return layout.get_python(layout.to_slashes(prefix)) if prefix else None
