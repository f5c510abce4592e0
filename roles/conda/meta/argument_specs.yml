---
argument_specs:
  main:
    short_description: Keep a conda environment with a CUDA build of torch from conda-forge
    description:
      - It runs the owner's own conda, mamba or micromamba, and pins torch in conda-meta/pinned.
    options:
      conda_prefix:
        description: The environment's name or prefix. ~ is the owner's home.
        type: str
        required: true
      conda_specs:
        description: Each NAME, NAME=VERSION or NAME=VERSION=BUILD, such as pytorch=2.5.1=cuda*.
        type: list
        elements: str
        required: true
      conda_cuda:
        description: The CUDA that conda is to take the driver for.
        type: str
        required: true
      conda_approved:
        description: The packages that a plan showed. If conda would replace any other, the role stops.
        type: list
        elements: str
      conda_additions:
        description: Further packages for pip, as in a requirements file.
        type: list
        elements: str
        default: []
      conda_sources:
        description: Where those come from, with the keys of torch_resolution.
        type: dict
        default: {}
      conda_pypi_mirror:
        description: Replaces PyPI's simple index.
        type: str
      conda_user:
        description: Who owns it. By default the user that Ansible logs in as.
        type: str
