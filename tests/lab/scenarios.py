"""Molecule's create and destroy: python -m tests.lab.scenarios create|destroy NAME FOLDER."""

import hashlib
import json
import sys
from pathlib import Path

from tests.lab import debris, hardware, signing
from tests.lab.host import GTX_1060, RTX_4070, Host


def create(scenario, name, folder):
    gpu = None if scenario in ("consumer", "driver") else RTX_4070
    host = Host.start(name=name, wsl=scenario not in ("consumer", "driver", "no_flags"), gpu=gpu)
    variables = {f"wslcuda_{key}": value for key, value in host.settings().items()}
    if scenario == "driver":
        hardware.plug_in(host, GTX_1060)
    if scenario == "consumer" and variables:
        own = host.settings()
        variables = {
            "cuda_repo_mirror": own["cuda_mirror"],
            "cuda_repo_key": own["cuda_key"],
            "torch_mirror": own["torch_mirror"],
        }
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
