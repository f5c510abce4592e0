---
argument_specs:
  main:
    short_description: Keep a user's virtual environment with torch, torchvision and torchaudio as one
      matched set
    description:
      - It works as the environment's owner, and never recreates an environment. Pins keep a later
        `pip install` from swapping torch, and activation sets CUDA_HOME, CC, CXX and
        TORCH_CUDA_ARCH_LIST.
    options:
      torch_venv:
        description: The environment's folder. ~ is the owner's home.
        type: str
        required: true
      torch_packages:
        description: The exact version of torch and of each companion. A companion that is not listed
          is removed.
        type: dict
        required: true
      torch_index_url:
        description: The index of the variant, such as https://download.pytorch.org/whl/cu117. By default
          PyPI.
        type: str
      torch_python:
        description: The Python for a new environment, as a path or a quoted X.Y. uv provides a version
          that the system lacks.
        type: str
        default: /usr/bin/python3
      torch_extras:
        description: Other packages, from PyPI, each NAME or NAME<VERSION. torch needs numpy<2 before
          2.3, and setuptools<70 before 2.2.
        type: list
        elements: str
        default:
          - pip
          - ninja
          - setuptools
          - numpy
      torch_cuda:
        description: The series of the toolkit that the environment compiles with.
        type: str
      torch_arch_list:
        description: The compute capabilities in TORCH_CUDA_ARCH_LIST.
        type: list
        elements: str
        default: []
      torch_user:
        description: Who owns the environment. By default the user that Ansible logs in as.
        type: str
      torch_pypi_mirror:
        description: Replaces PyPI's simple index.
        type: str
      torch_python_mirror:
        description: Replaces uv's JSON list of Python downloads.
        type: str
      torch_uv:
        description: A uv to use. Without a recent one on the host, a pinned one is fetched.
        type: str
      torch_wheels:
        description: As in a lock file, each package's version and sha256 hashes. Only these are then installed.
        type: dict
        default: {}
      torch_files:
        description: By package, a wheel to take it from, with its version and its source, a file on the host
          or a URL.
        type: dict
        default: {}
      torch_additions:
        description: Further packages from PyPI, as in a requirements file. They cannot replace torch.
        type: list
        elements: str
        default: []
      torch_resolution:
        description: What the further packages were resolved to, and where they come from. Its keys
          are `pins`, `origins`, `hashed`, `constraints`, `overrides`, `indexes`, `is_lenient`,
          `without_pypi`, `find_links`, `as_of`, `undated`, `no_binary`, `only_binary`, `config_settings`,
          `allows_prereleases`, `without_dependencies` and `note`.
        type: dict
        default: {}
      torch_addons:
        description: How to get the packages that are compiled against torch. Its keys are `build` (auto,
          never or always), `sources` (the version of each package that PyPI has no wheel of) and `prebuilt`
          (by package, a wheel's `host`, `url`, `version` and `sha256`). By default each is built.
        type: dict
        default: {}
      torch_variables:
        description: Further variables that the environment sets, such as TRITON_PTXAS_PATH.
        type: dict
        default: {}
      torch_image:
        description: The path of a Python whose torch the environment uses, in place of one of its own.
          That Python's packages are never changed.
        type: str
      torch_conda_prefix:
        description: The folder of the role `conda_packages`. The environment gets its programs and
          its Python packages.
        type: str
      torch_conda_channel:
        description: The URL of conda-forge, from which Python 3.6 and 3.7 come.
        type: str
      torch_installer:
        description: By default uv. pip downloads no Python.
        type: str
        choices: [uv, pip]
      torch_cuda_home:
        description: The toolkit's folder, if that is not the system's. ~ is the owner's home.
        type: str
