"""Lets playbooks/site.yml solve with the wslcuda package."""

from typing import Any, Callable, Dict

DOCUMENTATION = """
name: role_variables
short_description: Solve a host's stack and give the variables of each role
description: Needs the wslcuda Python package beside Ansible on the controller.
author: wslcuda maintainers
positional: settings
options:
  _input:
    description: The evidence from wslcuda.gpu.probe.
    type: dict
    required: true
  settings:
    description: The host's wslcuda_* variables.
    type: dict
    required: true
"""


def role_variables(evidence: Dict[str, Any], settings: Dict[str, Any]) -> Dict[str, Any]:
    try:
        from wslcuda import playbook
    except ImportError as error:
        raise RuntimeError(
            "site.yml needs the wslcuda package in the Python that runs Ansible. "
            f"The roles alone do not. ({error})"
        ) from None
    return playbook.role_variables(evidence, settings)


class FilterModule:
    def filters(self) -> Dict[str, Callable[..., Any]]:
        return {"role_variables": role_variables}
