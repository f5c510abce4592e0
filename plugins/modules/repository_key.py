#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, network, probe, repository, repository_key, system
from ..module_utils.problem import Json

DOCUMENTATION = """
module: repository_key
short_description: Choose NVIDIA's repository for a CUDA series and install its pinned key
description: For the role cuda_repo, whose README describes what it takes.
author: wslcuda maintainers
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
    evidence = probe.observe_system()
    series = [each and system.checked_series(each) for each in [options["cuda"], *options["extra"]]]
    source, sha256 = options["installer"], options["installer_sha256"]
    every = repository.all_wanted(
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
    entry.run_module(AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), work)
