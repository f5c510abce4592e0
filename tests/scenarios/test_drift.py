"""For each kind of drift, the plan names exactly the roles that the whole playbook changes."""

import json
import re

import pytest

from tests.lab import debris
from tests.lab.host import HOME
from tests.lab.states import state
from tests.scenarios import common
from tests.scenarios.cli import VENV, ansible, roles, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

WORDS = "--cuda 11.7 --no-gpu-check --no-verify"
SITE = f"{VENV}/lib/python3.11/site-packages"
PINS = "/etc/apt/preferences.d"
SOURCE = f"{debris.SOURCES}/cuda-wsl-ubuntu-x86_64.list"
KEYRING = "/usr/share/keyrings/cuda-archive-keyring.gpg"
APT = "sudo DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends"
UNGUARDED_PIP = f"PIP_CONFIG_FILE=/dev/null {VENV}/bin/pip -q"

DRIFTS = {
    "none": ("true", []),
    "an older toolkit beside it": (f"{APT} install cuda-nvcc-11-6", []),
    "a newer toolkit, which takes the default": (f"{APT} install cuda-nvcc-11-8", ["cuda_toolkit"]),
    "a user's own packages and pip settings": (
        f"{VENV}/bin/pip -q install six; {VENV}/bin/pip config --site set global.timeout 9",
        [],
    ),
    "a doubled source": (f"sudo cp {SOURCE} {debris.SOURCES}/copy.list", ["purge"]),
    "a Linux driver": (
        f"sudo mv {PINS}/wslcuda-driver /tmp; {APT} install libcuda1; sudo mv "
        f"/tmp/wslcuda-driver {PINS}",
        ["purge"],
    ),
    "no keyring": (f"sudo rm {KEYRING}", ["cuda_repo"]),
    "a second key in the keyring": (
        f"sudo tee -a {KEYRING} < /keys/bystander.gpg > /dev/null",
        ["cuda_repo"],
    ),
    "a keyring that apt cannot read": (f"sudo chmod 600 {KEYRING}", ["cuda_repo"]),
    "an edited source": (f"sudo sed -i 's/^/# /' {SOURCE}", ["cuda_repo"]),
    "no priority pin": (f"sudo rm {PINS}/cuda-repository-pin-600", ["cuda_repo"]),
    "a pin that anyone can write": (f"sudo chmod 666 {PINS}/wslcuda-driver", ["cuda_repo"]),
    "a removed part": (f"{APT} remove libcublas-dev-11-7", ["cuda_toolkit"]),
    "one deleted file": ("sudo rm /usr/local/cuda/include/cuda_runtime.h", ["cuda_toolkit"]),
    "no gcc for nvcc": (f"{APT} remove g++-11", ["cuda_toolkit"]),
    "no compiler link": ("sudo rm /usr/local/cuda/nvvm/bin/gcc", ["cuda_toolkit"]),
    "another default toolkit": (
        f"{APT} install cuda-nvcc-11-8; sudo update-alternatives --set cuda /usr/local/cuda-11.8",
        ["cuda_toolkit"],
    ),
    "a folder in place of the link": (
        "sudo rm /usr/local/cuda; sudo mkdir -p /usr/local/cuda/mine",
        ["cuda_toolkit"],
    ),
    "rm -rf of every toolkit": (
        f"{APT} install cuda-nvcc-11-6 cuda-nvcc-11-8; sudo rm -rf /usr/local/cuda*",
        ["cuda_toolkit"],
    ),
    "no profile": ("sudo rm /etc/profile.d/wslcuda.sh", ["cuda_toolkit"]),
    "a removed header": (f"{APT} remove gdal-bin", ["build_deps"]),
    "a swapped torch": (
        f"{UNGUARDED_PIP} install --no-deps --index-url @URL@/torch/whl/cu124 torch==2.6.0",
        ["torch"],
    ),
    "a removed companion": (f"{VENV}/bin/pip -q uninstall -y torchaudio", ["torch"]),
    "torch's files deleted": (f"rm -r {SITE}/torch", ["torch"]),
    "NumPy 2": (f"{UNGUARDED_PIP} install 'numpy>=2'", ["torch"]),
    "no guard": (f"rm {VENV}/pip.conf", ["torch"]),
    "no start-up hook": (f"rm {SITE}/_wslcuda_environment.pth", ["torch"]),
    "another GPU": (
        "echo '596.21, 0x1E8410DE, NVIDIA GeForce RTX 2070, 7.5' | sudo tee /etc/lab-gpus",
        ["torch"],
    ),
    "no environment": (f"rm -r {VENV}", ["torch"]),
}


@state(common.installed)
def converged(host):
    settings = host.settings() | {"cuda": "11.7", "no_gpu_check": True, "no_verify": True}
    # Laid over the example inventory, so that this tests the example too.
    variables = {f"wslcuda_{name}": value for name, value in settings.items()}
    host.write(f"{HOME}/lab.json", json.dumps(variables), "dev")
    wslcuda(host, f"up --yes {WORDS}")


def roles_changed_by_playbook(host):
    output = host.run(ansible("ansible-playbook -i /src/inventory -e @lab.json wslcuda.gpu.site"))
    tasks = re.findall(r"(?ms)^TASK \[wslcuda\.gpu\.(\w+) :(.*?)(?=^TASK|^PLAY RECAP)", output)
    assert {role for role, _ in tasks} == {
        "purge",
        "cuda_repo",
        "cuda_toolkit",
        "build_deps",
        "torch",
    }
    return list(dict.fromkeys(role for role, text in tasks if "\nchanged:" in text))


@pytest.mark.parametrize("kind", DRIFTS)
def test_plan_and_playbook_agree(start, kind):
    host = start(converged)
    script, expected = DRIFTS[kind]
    host.run(script.replace("@URL@", host.url))
    planned = roles(wslcuda(host, f"plan {WORDS}"))
    assert (planned, roles_changed_by_playbook(host)) == (expected, expected)
    assert wslcuda(host, f"plan --check {WORDS}")["steps"] == []
