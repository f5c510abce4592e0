---
argument_specs:
  main:
    short_description: Prove a toolkit and an environment by running real code, and fail if a check fails
    options:
      verify_cuda:
        description: The CUDA series.
        type: str
        required: true
      verify_toolkit:
        description: Whether there is a toolkit to check.
        type: bool
        default: true
      verify_venv:
        description: The environment to check. ~ is the owner's home.
        type: str
      verify_packages:
        description: The versions that must import from it.
        type: dict
        default: {}
      verify_capabilities:
        description: The compute capability of each GPU.
        type: list
        elements: str
        default: []
      verify_arch_list:
        description: The compute capabilities that nvcc compiles for.
        type: list
        elements: str
        default: []
      verify_gpu:
        description: Whether to run code on the GPUs. If false, those checks are not-run.
        type: bool
        default: true
      verify_devices:
        description: The GPUs to run code on, as nvidia-smi numbers them. By default all.
        type: list
        elements: int
        default: []
      verify_user:
        description: Who owns the environment. By default the user that Ansible logs in as.
        type: str
