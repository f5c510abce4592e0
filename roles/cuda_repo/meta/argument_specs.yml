---
argument_specs:
  main:
    short_description: Add NVIDIA's apt repository, with a pinned key and a pin that guards the driver
    description:
      - It takes wsl-ubuntu under WSL and the distro's own repository elsewhere, or borrows another
        that has the series. It can unpack a local installer instead.
      - Under WSL the pin bars Linux drivers. Elsewhere it keeps an upgrade from replacing the
        distro's driver with NVIDIA's.
    options:
      cuda_repo_version:
        description: The CUDA version that the repository must have. Empty for the distro's own.
        type: str
        required: true
      cuda_repo_mirror:
        description: Replaces NVIDIA's .../compute/cuda/repos.
        type: str
      cuda_repo_key:
        description: The full fingerprint to expect, for a mirror that signs with its own key.
        type: str
      cuda_repo_extra_versions:
        description: The series of further toolkits, which may need other repositories.
        type: list
        elements: str
        default: []
      cuda_repo_lenders:
        description: For each series that its own repository lacks, the one to borrow it from, such as
          ubuntu2204.
        type: dict
        default: {}
      cuda_repo_installer:
        description: A cuda-repo-...-local package to take the first series from, as a file on the host or a
          URL.
        type: str
      cuda_repo_installer_sha256:
        description: Its checksum.
        type: str
