"""What following the guides leaves on a WSL host."""

from tests.lab import cache, cuda_repository
from tests.lab.cuda_packages import Package

NVIDIA = "https://developer.download.nvidia.com/compute"
SOURCES = "/etc/apt/sources.list.d"
_STAND_INS = [
    Package("nvidia-cuda-toolkit", "11.8.89-5", ["libcuda1"], {"usr/bin/nvcc": "#!/bin/sh\n"}),
    Package(
        "gpu-monitor",
        "1.0",
        ["libnvidia-ml1"],
        {"etc/gpu-monitor.conf": "mine\n", "DEBIAN/conffiles": "/etc/gpu-monitor.conf\n"},
    ),
    Package("libnvidia-container1", "1.20.2-1"),
    Package("nvidia-container-toolkit", "1.20.2-1", ["libnvidia-container1"]),
]
BYSTANDER_STANZA = (
    "# Kept for later.\nTypes: deb\nURIs: http://127.0.0.1/other\nSuites: ./\nEnabled: no\n"
)


def packages_folder():
    def build(folder):
        for package in _STAND_INS:
            cuda_repository.build_deb(package, folder)
        (folder / "Packages").write_text(cache.run("apt-ftparchive", "packages", ".", cwd=folder))

    return cache.cached("debris", build, __file__)


def offer_again(host):
    """Make a source of the stand-ins, which `scatter` installed from files."""
    host.write(f"{SOURCES}/mine.list", "deb [trusted=yes] file:/tmp/debris ./\n")


def scatter(host):
    """Debian's real driver libraries, a distro toolkit, and sources that stop apt from starting."""
    host.apt_install("libcuda1 nvidia-smi")
    cache.run("podman", "cp", f"{packages_folder()}/.", f"{host.name}:/tmp/debris")
    host.root("dpkg --install /tmp/debris/*.deb")
    wsl = f"{NVIDIA}/cuda/repos/wsl-ubuntu/x86_64/"
    sources = {
        # Nothing ever installs this keyring.
        "cuda-wsl-ubuntu-x86_64.list": "deb "
        f"[signed-by=/usr/share/keyrings/cuda-archive-keyring.gpg] {wsl} /\n",
        "vendor.sources": f"{BYSTANDER_STANZA}\nTypes: deb\nURIs: {wsl}\nSuites: "
        "/\nSigned-By: /keys/sha1.gpg\n",
        "archive_uri-https_developer_download_nvidia_com-jammy.list": f"deb {wsl} /\n",
        "cuda.list": f"deb {NVIDIA}/cuda/repos/ubuntu1804/x86_64 /\n",
        "cuda-wsl-ubuntu-11-6-local.list": "deb file:///var/cuda-repo-wsl-ubuntu-11-6-local /\n",
    }
    for name, text in sources.items():
        host.write(f"{SOURCES}/{name}", text)
    host.root(f"""
        echo 'deb {NVIDIA}/machine-learning/repos/ubuntu1804/x86_64 /' >> /etc/apt/sources.list
        cat /keys/retired.gpg /keys/bystander.gpg > /etc/apt/trusted.gpg
    """)
    assert (
        "Conflicting values set for option Signed-By"
        in host.attempt("apt-get check", "root").stderr
    )
