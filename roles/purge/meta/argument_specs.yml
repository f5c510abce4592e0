---
argument_specs:
  main:
    short_description: Remove the NVIDIA packages, apt sources and keys that conflict with the wanted
      toolkit
    description:
      - Under WSL it removes Linux driver packages and the distro's nvidia-cuda-toolkit. Everywhere
        it removes stale or doubled NVIDIA sources, and the retired key 7fa2af80.
      - Packages go by exact name, with no autoremove. Each edited file is first saved under
        /var/backups/wslcuda.
      - Leaves `purge_result.packages`.
    options:
      purge_mode:
        description: With all, every toolkit but the wanted ones goes too.
        type: str
        choices:
          - conflicts
          - all
          - none
        default: conflicts
      purge_keep:
        description: 'The wanted CUDA versions. Give them when cuda_repo follows: the source that it writes
          is then spared, and every double of it goes.'
        type: list
        elements: str
        default: []
      purge_mirror:
        description: Replaces NVIDIA's .../compute/cuda/repos.
        type: str
      purge_retired_keys:
        description: Fingerprints to take out of apt's global trust, besides NVIDIA's retired 7fa2af80.
        type: list
        elements: str
        default: []
      purge_approved:
        description: The packages that a plan showed. If apt would remove any other, the role stops.
        type: list
        elements: str
      purge_local_installer:
        description: Whether the first series comes from a local installer, so that no network source is spared
          for it.
        type: bool
        default: false
