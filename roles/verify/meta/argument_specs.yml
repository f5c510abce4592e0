---
argument_specs:
  main:
    short_description: Prove a toolkit and an environment by running real code, and fail if a check fails
    description:
      - It works as the environment's owner. Each check is passed, failed or not-run.
      - Leaves `verify_result.checks`.
    options:
      verify_cuda:
        description: The CUDA version. Needed unless the GPU is Apple's.
        type: str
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
      verify_imports:
        description: Further packages, each of which must import, and have what it requires.
        type: list
        elements: str
        default: []
      verify_project:
        description: What a project's scripts import, as `wslcuda up PATH` has read it, and a command to run.
        type: dict
      verify_containers:
        description: The engines, of docker and podman, in whose container cuInit is called.
        type: list
        elements: str
        default: []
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
      verify_proof:
        description: A text that differs with the driver and the GPUs. With it and `verify_project`, the
          checks are not run again where another environment has passed them with the very same files.
        type: str
      verify_accepts_limits:
        description: Whether a check that meets a known limit of this CUDA is not-run. Else it fails.
        type: bool
        default: true
      verify_user:
        description: Who owns the environment. By default the user that Ansible logs in as.
        type: str
      verify_extra_toolkits:
        description: Further series, each with the compute capabilities that its nvcc compiles for.
        type: dict
        default: {}
      verify_cudnn:
        description: The major version of a cuDNN to check.
        type: int
      verify_libtorch:
        description: The folder of a libtorch to check.
        type: str
      verify_conda:
        description: The prefix of a conda environment to check, in place of a venv.
        type: str
      verify_mps:
        description: Whether the GPU is Apple's.
        type: bool
        default: false
      verify_cuda_home:
        description: The toolkit's folder, if that is not the system's. ~ is the owner's home.
        type: str
