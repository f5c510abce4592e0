"""Let playbooks/site.yml probe for the same facts as the CLI."""

from typing import Callable, Dict, Mapping

DOCUMENTATION = """
name: probe_options
short_description: Give the options of wslcuda.gpu.probe for a host's settings
description: Needs the wslcuda Python package beside Ansible on the controller.
author: wslcuda maintainers
options:
  _input:
    description: The host's wslcuda_* variables.
    type: dict
    required: true
"""


def probe_options(settings: Mapping[str, object]) -> Mapping[str, object]:
    try:
        from wslcuda import playbook
    except ImportError as error:
        raise RuntimeError(
            "site.yml needs the wslcuda package in the Python that runs Ansible. "
            f"The roles alone do not. ({error})"
        ) from None
    return playbook.probe_options(settings)


class FilterModule:
    def filters(self) -> Dict[str, Callable[..., object]]:
        return {"probe_options": probe_options}
