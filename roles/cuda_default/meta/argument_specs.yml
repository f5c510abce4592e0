---
argument_specs:
  main:
    short_description: Make an installed toolkit the default
    description:
      - It points /usr/local/cuda at that toolkit. Each environment keeps its own.
    options:
      cuda_default_version:
        description: The CUDA version.
        type: str
        required: true
