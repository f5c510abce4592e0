"""Let playbooks/site.yml solve with the wslcuda package."""

from typing import TYPE_CHECKING, Callable, Dict, Mapping, Optional

if TYPE_CHECKING:
    from wslcuda.target.facts.probe import Facts
    from wslcuda.target.installers.index_config import IndexConfig
    from wslcuda.target.nvidia.driver import DriverPlan

DOCUMENTATION = """
name: role_variables
short_description: Solve a host's stack and give the variables of each role
description: Needs the wslcuda Python package beside Ansible on the controller.
author: wslcuda maintainers
positional: settings, driver_info, indexes
options:
  _input:
    description: The facts from wslcuda.gpu.probe.
    type: dict
    required: true
  settings:
    description: The host's wslcuda_* variables.
    type: dict
    required: true
  driver_info:
    description: The result of wslcuda.gpu.driver_info. Without it, the answer is what to ask that.
    type: dict
  indexes:
    description: The result of wslcuda.gpu.index_info.
    type: dict
"""


def role_variables(
    facts: "Facts",
    settings: Mapping[str, object],
    driver_info: "Optional[DriverPlan]" = None,
    indexes: "Optional[IndexConfig]" = None,
) -> Mapping[str, object]:
    try:
        from wslcuda import playbook
    except ImportError as error:
        raise RuntimeError(
            "site.yml needs the wslcuda package in the Python that runs Ansible. "
            f"The roles alone do not. ({error})"
        ) from None
    if driver_info is None:
        return playbook.driver_variables(facts, settings)
    return playbook.role_variables(facts, settings, driver_info, indexes)


class FilterModule:
    def filters(self) -> Dict[str, Callable[..., object]]:
        return {"role_variables": role_variables}
