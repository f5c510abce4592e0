#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base import system
from ..module_utils.base.problem import Json
from ..module_utils.net import network
from ..module_utils.nvidia import repository, repository_key, system_facts
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: repository_key
short_description: Choose NVIDIA's repository for a CUDA series and install its pinned key
description: It serves the role cuda_repo.
author: wslcuda maintainers
options:
  cuda:
    description: The CUDA series that the repository must have. Empty for the distro's
      own.
    type: str
  extra:
    description: The series of further toolkits, which may need other repositories.
    type: list
    elements: str
    default: []
  lenders:
    description: For each series that its own repository lacks, the one to borrow
      it from, such as ubuntu2204.
    type: dict
    default: {}
  installer:
    description: A cuda-repo-...-local package to take the first series from, as a
      file on the host or a URL.
    type: str
  installer_sha256:
    description: Its checksum.
    type: str
  mirror:
    description: Stands for NVIDIA's .../compute/cuda/repos.
    type: str
  fingerprint:
    description: The full fingerprint to expect, for a mirror that signs with its
      own key.
    type: str
  network:
    description: The proxies, certificates and logins, as the CLI encodes them.
    type: str
"""

OPTIONS = {
    "cuda": {"type": "str"},
    "extra": {"type": "list", "elements": "str", "default": []},
    "lenders": {"type": "dict", "default": {}},
    "installer": {"type": "str"},
    "installer_sha256": {"type": "str"},
    "mirror": {"type": "str"},
    "fingerprint": {"type": "str"},
}


def work(options: Json, check: bool) -> Json:
    evidence = system_facts.observe()
    series = [each and system.require_series(each) for each in [options["cuda"], *options["extra"]]]
    source, sha256 = options["installer"], options["installer_sha256"]
    every = repository.resolve_all(
        evidence,
        series,
        options["mirror"],
        options["fingerprint"],
        bool(source),
        options["lenders"],
    )
    installer = {"source": source, "sha256": sha256} if source else None
    return repository_key.converge(evidence, every, installer, check)


if __name__ == "__main__":
    dispatch.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), work
    )
