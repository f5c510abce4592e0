#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import conflicts, entry, probe, purge, repository, system
from ..module_utils.problem import Json

DOCUMENTATION = """
module: purge
short_description: Remove conflicting NVIDIA packages, sources and keys
description: Remove conflicting NVIDIA packages, sources and keys.
author: wslcuda maintainers
options:
  mode:
    description: How much to remove.
    type: str
    default: conflicts
    choices: ["conflicts", "all", "none"]
  keep:
    description: The wanted CUDA series. The first decides the wanted repository.
    type: list
    elements: str
    default: []
  mirror:
    description: Stands for NVIDIA's .../compute/cuda/repos.
    type: str
  retired_keys:
    description: More fingerprints to take out of apt's global trust.
    type: list
    elements: str
    default: []
  approved:
    description: If given, stop rather than remove any other package.
    type: list
    elements: str
"""

OPTIONS = {
    "mode": {"type": "str", "default": "conflicts", "choices": ["conflicts", "all", "none"]},
    "keep": {"type": "list", "elements": "str", "default": []},
    "mirror": {"type": "str"},
    "retired_keys": {"type": "list", "elements": "str", "default": []},
    "approved": {"type": "list", "elements": "str"},
}


def work(options: Json, check: bool) -> Json:
    evidence = probe.observe_system()
    keep = [system.checked_series(series) for series in options["keep"]]
    wanted = repository.wanted(evidence, keep[0], options["mirror"]) if keep else None
    retired = [
        *repository.RETIRED_KEYS,
        *map(repository.checked_fingerprint, options["retired_keys"]),
    ]
    found = conflicts.find(evidence, options["mode"], keep, wanted, retired)
    return purge.converge(evidence, found, options["approved"], check)


if __name__ == "__main__":
    entry.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), work)
