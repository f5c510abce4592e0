---
argument_specs:
  main:
    short_description: Keep a CUDA toolkit in a user's home, without root
    description:
      - It becomes `~/.local/share/wslcuda/cuda-X.Y`, an ordinary CUDA_HOME that all of the user's
        environments share. Run `host_compiler` afterwards.
    options:
      home_toolkit_version:
        description: The CUDA version.
        type: str
        required: true
      home_toolkit_source:
        description: Where it comes from. By default PyPI for CUDA 13, conda-forge for 12, and
          NVIDIA's archives for 11.
        type: str
        choices: [pypi, conda-forge, nvidia]
      home_toolkit_libraries:
        description: Whether it needs the libraries that torch's headers include. Only PyPI's toolkit
          can do without.
        type: bool
        default: true
      home_toolkit_packages:
        description: The files that a plan chose. Without them, the role asks their source.
        type: list
        elements: dict
        default: []
      home_toolkit_pins:
        description: As in a lock file, each package's version and sha256 hashes.
        type: dict
        default: {}
      home_toolkit_conda_channel:
        description: The URL of conda-forge, or of its mirror. Needed for whatever comes from there.
        type: str
      home_toolkit_cuda_mirror:
        description: Replaces NVIDIA's .../compute/cuda/repos. The archives lie beside it, in
          redist.
        type: str
      home_toolkit_pypi_mirror:
        description: Replaces PyPI's simple index.
        type: str
      home_toolkit_uv:
        description: A uv to use. Without a recent one on the host, a pinned one is fetched.
        type: str
      home_toolkit_user:
        description: Whose home it is. By default that of the user that Ansible logs in as.
        type: str
