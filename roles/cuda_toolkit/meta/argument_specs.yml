---
argument_specs:
  main:
    short_description: Install or repair a CUDA toolkit, without a driver and with a gcc that its nvcc accepts
    description:
      - It installs cuda-X-Y if apt can do so without a driver and without removing anything, and
        else every part that apt can. Run `cuda_repo` first.
      - Leaves `cuda_toolkit_result.left_out`.
    options:
      cuda_toolkit_version:
        description: The CUDA version.
        type: str
        required: true
      cuda_toolkit_avoid:
        description: Packages that must not be installed, such as those that a purge has just removed.
        type: list
        elements: str
        default: []
      cuda_toolkit_selection:
        description: The packages that a plan chose. Without it, the role asks apt.
        type: dict
      cuda_toolkit_versions:
        description: Packages to install in exactly these versions, as in a lock file. None is downgraded.
        type: dict
        default: {}
      cuda_toolkit_extra_versions:
        description: The series of further toolkits. They do not become the default.
        type: list
        elements: str
        default: []
      cuda_toolkit_extra_selections:
        description: By series, the packages that a plan chose for those.
        type: dict
        default: {}
      cuda_toolkit_slim:
        description: Whether a new toolkit does without profilers, debuggers, documents and samples.
        type: bool
        default: false
      cuda_toolkit_private_compiler:
        description: Whether to go on where the distro has no gcc for it, as the role host_compiler
          follows.
        type: bool
        default: false
