"""Build the facts of made-up hosts, for the pure parts."""

from wslcuda.target.apt import apt_sources, package_names

from wslcuda.machine import model

HOME = "/home/dev"
GPUS = {
    "K80": "0x102D10DE, Tesla K80, 3.7",
    "1060": "0x1C0310DE, NVIDIA GeForce GTX 1060 6GB, 6.1",
    "3080": "0x220610DE, NVIDIA GeForce RTX 3080, 8.6",
    "4070": "0x278610DE, NVIDIA GeForce RTX 4070, 8.9",
    "H100": "0x233010DE, NVIDIA H100 80GB HBM3, 9.0",
    "5090": "0x2B8510DE, NVIDIA GeForce RTX 5090, 12.0",
    "GB10": "0x2E1210DE, NVIDIA GB10, 12.1",
}
# glibc and Python.
DISTROS = {
    "ubuntu:20.04": ("2.31", "3.8"),
    "ubuntu:22.04": ("2.35", "3.10"),
    "ubuntu:24.04": ("2.39", "3.12"),
    "ubuntu:26.04": ("2.43", "3.14"),
    "debian:12": ("2.36", "3.11"),
    "debian:13": ("2.41", "3.13"),
}


def host(
    distro="ubuntu:22.04",
    wsl=2,
    gpus=("4070",),
    driver="596.21",
    packages=(),
    sources=None,
    keyrings=None,
    trusted=None,
    toolkits=(),
    environments=(),
    record=None,
    pci_ids=(),
):
    """`packages` are names, or (name, source, depends). `sources` is text by path."""
    glibc, python = DISTROS[distro]
    described = [
        (package, package, []) if isinstance(package, str) else package for package in packages
    ]
    entries = [
        entry for path, text in (sources or {}).items() for entry in apt_sources.parse(path, text)
    ]
    homes = {series: f"/usr/local/cuda-{series}" for series in toolkits}
    return {
        "system": {
            "os": "linux",
            "arch": "x86_64",
            "kernel": "5.15",
            "wsl": wsl,
            "container": False,
            "distro": distro.partition(":")[0],
            "distro_version": distro.partition(":")[2],
            "distro_name": distro,
            "glibc": glibc,
            "apt": True,
            "apt_rejects_sha1": distro == "debian:13",
        },
        "dpkg": {
            "installed": {name: "1" for name, _, _ in described},
            "nvidia": {
                name: {"source": source, "depends": depends, "damaged": False}
                for name, source, depends in described
                if package_names.is_nvidia_package(name, source)
            },
            "interrupted": False,
            "unfinished": {},
        },
        "sources": {
            "entries": [entry | {"folder_is_gone": "gone" in entry["uri"]} for entry in entries],
            "trusted": trusted or {},
            "keyrings": keyrings or {},
        },
        "driver": {"pci_ids": list(pci_ids), "has_nvswitch": False, "awaits_reboot": False},
        "repository_files": {},
        "toolkits": {
            "found": [
                {
                    "series": series,
                    "path": path,
                    "real_path": path,
                    "nvcc": True,
                    "compiler_links": {},
                }
                for series, path in homes.items()
            ],
            "default": next(iter(homes.values()), None),
            "selections": {},
            "profile": None,
        },
        "owner": {
            "name": "dev",
            "gid": 1000,
            "uid": 1000,
            "home": HOME,
            "is_caller": True,
            "caller_is_root": False,
        },
        "record": record or {},
        "pythons": [{"path": f"/usr/bin/python{python}", "version": python, "origin": "default"}],
        "environments": list(environments),
        "nvidia_smi": {
            "path": "nvidia-smi",
            "status": 0,
            "banner": "",
            "query": "".join(f"{driver}, {GPUS[gpu]}\n" for gpu in gpus),
        },
    }


def machine(**traits):
    return model.from_facts(host(**traits))


def environment(
    cuda="11.7", python="3.10", path=f"{HOME}/.venvs/cuda-11.7", pinned=False, **packages
):
    return {
        "path": path,
        "state": "venv",
        "uid": 1000,
        "writable": True,
        "python": python,
        "packages": packages,
        "torch_cuda": cuda,
        "pins": packages if pinned else {},
    }
