---
argument_specs:
  main:
    short_description: Keep the packages that only conda has in a user's home, without conda or root
    description:
      - They are conda-forge's. With `torch_conda_prefix`, an environment gets their programs and
        their Python modules.
    options:
      conda_packages_path:
        description: The folder, as ~/.local/share/wslcuda/conda- and 12 hexadecimal digits. One that is
          whole stays as it is.
        type: str
        required: true
      conda_packages_specs:
        description: The packages, as in an environment.yml.
        type: list
        elements: str
        required: true
      conda_packages_python:
        description: The environment's Python, as a quoted X.Y.
        type: str
        required: true
      conda_packages_numpy:
        description: The major version of the environment's NumPy, quoted.
        type: str
        default: ""
      conda_packages_cuda:
        description: The newest CUDA that the driver supports. Without it, no GPU build is taken.
        type: str
      conda_packages_packages:
        description: The files that a plan chose. Without them, the role asks conda-forge.
        type: list
        elements: dict
      conda_packages_pins:
        description: As in a lock file, each package's version and sha256 hashes.
        type: dict
        default: {}
      conda_packages_conda_channel:
        description: The URL of conda-forge, or of its mirror.
        type: str
        required: true
      conda_packages_user:
        description: Whose home it is. By default that of the user that Ansible logs in as.
        type: str
