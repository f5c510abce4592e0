---
argument_specs:
  main:
    short_description: Add NVIDIA's apt repository, with a pinned key and a pin that guards the driver
    options:
      cuda_repo_version:
        description: The CUDA series that the repository must have. Empty for the distro's own.
        type: str
        required: true
      cuda_repo_mirror:
        description: Stands for NVIDIA's .../compute/cuda/repos.
        type: str
      cuda_repo_key:
        description: The full fingerprint to expect, for a mirror that signs with its own key.
        type: str
