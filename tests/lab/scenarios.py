"""Molecule's create and destroy: python -m tests.lab.scenarios create|destroy NAME FOLDER."""

import hashlib
import json
import sys
from pathlib import Path

from tests.lab import debris, hardware, overlay, signing, states
from tests.lab.host import GTX_1060, IMAGE, REAL_SERVERS, RTX_4070, Host

# The others start from states.wsl.
_STATES = {
    "consumer": states.bare_linux,
    "cuda_11_7": states.bare_wsl,
    "driver": states.linux,
    "no_flags": states.linux,
    "rootless": states.without_sudo,
}


def start(scenario, name):
    state = _STATES.get(scenario, states.wsl)
    gpu = None if scenario in ("consumer", "driver") else RTX_4070
    if IMAGE or REAL_SERVERS or not overlay.find_run_folder():
        return Host.start(name=name, wsl=state.collect_traits().get("wsl", False), gpu=gpu)
    return state.start(name=name).set_gpu(gpu)


def create(scenario, name, folder):
    host = start(scenario, name)
    mirrors = host.settings(url=host.outside_url)  # Ansible runs on this machine.
    variables = {f"wslcuda_{key}": value for key, value in mirrors.items()}
    if scenario == "driver":
        hardware.plug_in(host, GTX_1060)
    if scenario == "consumer" and variables:
        variables = {
            "cuda_repo_mirror": mirrors["cuda_mirror"],
            "cuda_repo_key": mirrors["cuda_key"],
            "torch_mirror": mirrors["torch_mirror"],
        }
    if scenario == "rootless":  # Only the scenario's own look at the host needs root.
        variables["ansible_become_method"] = "su"
        host.root("sed -i '1i auth sufficient pam_permit.so' /etc/pam.d/su")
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
