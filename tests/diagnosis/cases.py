"""Build a healthy made-up machine, or the same with one thing changed."""

import msgspec

from tests import evidence
from wslcuda.diagnosis import doctor
from wslcuda.diagnosis.case import Case
from wslcuda.machine import model
from wslcuda.machine.examined import Diagnostics
from wslcuda.settings import sources

VENV = "/home/dev/paper/env"
SITE = VENV + "/lib/python3.10/site-packages"
SET = {"torch": "2.0.1+cu117", "torchvision": "0.15.2+cu117", "torchaudio": "2.0.2+cu117"}


def nvcc(series="11.7", gcc=11, path=None):
    home = f"/usr/local/cuda-{series}"
    return {"path": path or home + "/bin/nvcc", "home": home, "series": series, "gcc": gcc}


def case(host=None, python=None, wheels=None, smi=None, dpkg=None, system=None, **facts):
    """`wheels` are laid over the environment's; None takes one out."""
    packages = SET | {"numpy": "1.26.4", "pip": "25.0", "pillow": "11.0"} | (wheels or {})
    packages = {name: version for name, version in packages.items() if version}
    settings = facts.pop("settings", {})
    found = evidence.host(**{"gpus": ["3080"], "toolkits": ["11.7"]} | (host or {}))
    found["nvidia_smi"] |= smi or {}
    found["dpkg"] |= dpkg or {}
    found["system"] |= system or {}
    found["is_busy"] = facts.pop("is_busy", False)
    found["driver"] |= facts.pop("driver", {})
    interpreter = {
        "path": VENV + "/bin/python",
        "prefix": VENV,
        "kind": "venv",
        "version": "3.10",
        "packages": packages,
        "needs_torch": {"torchvision": "==2.0.1", "torchaudio": "==2.0.1"},
        "built_for": {name: "11.7" for name in SET if name in packages},
    } | (python or {})
    usual = {"python": interpreter, "cu_init": 0, "nvcc": nvcc(), "nvcc_on_path": nvcc()}
    examination = msgspec.convert(usual | facts, Diagnostics)
    return Case(sources.gather(settings, verb="doctor"), model.from_facts(found), examination)


def findings(**changes):
    return doctor.diagnose(case(**changes))


def codes(**changes):
    return [finding.code for root in findings(**changes) for finding in (root, *root.symptoms)]
