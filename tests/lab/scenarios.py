"""Molecule's create and destroy: python -m tests.lab.scenarios create|destroy NAME FOLDER."""

import hashlib
import json
import sys
from pathlib import Path

from tests.lab import debris, signing
from tests.lab.host import Host


def create(scenario, name, folder):
    host = Host.start(name=name)
    variables = {f"wslcuda_{key}": value for key, value in host.settings().items()}
    if scenario == "dirty_host":
        debris.scatter(host)
        variables["purge_retired_keys"] = [signing.fingerprint("retired")]
    if scenario == "like_ubuntu_24_04":
        host.withhold("libtinfo5")
        if variables:
            variables["wslcuda_torch_mirror"] += "-to-3.10"
    inventory = {"all": {"hosts": {"lab": variables | host.start_ssh(folder)}}}
    (folder / "inventory" / "lab.json").write_text(json.dumps(inventory))


def main(verb, scenario, ephemeral):
    name = "wslcuda-lab-" + hashlib.sha256(ephemeral.encode()).hexdigest()[:8]
    Host(name).stop()
    if verb == "create":
        create(scenario, name, Path(ephemeral))


if __name__ == "__main__":
    main(*sys.argv[1:])
