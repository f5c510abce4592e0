---
argument_specs:
  main:
    short_description: Give each nvcc a gcc that it can compile with, from conda-forge if the distro has none
    description:
      - The distro's gcc is taken where it serves. Elsewhere conda-forge's goes into `/opt/wslcuda`,
        or into the home, with the headers of an older glibc. The system's gcc and NVIDIA's
        headers stay as they are.
    options:
      host_compiler_versions:
        description: The CUDA version of each toolkit.
        type: list
        elements: str
        required: true
      host_compiler_in_home:
        description: Whether those are `home_toolkit`'s toolkits, and not the system's.
        type: bool
        default: false
      host_compiler_packages:
        description: By series, the files that a plan chose. Without them, the role asks conda-forge.
        type: dict
        default: {}
      host_compiler_pins:
        description: By series, each package's version and sha256 hashes, as in a lock file.
        type: dict
        default: {}
      host_compiler_conda_channel:
        description: The URL of conda-forge, or of its mirror. Needed for whatever comes from there.
        type: str
      host_compiler_user:
        description: Whose home it is. By default that of the user that Ansible logs in as.
        type: str
