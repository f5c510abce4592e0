---
argument_specs:
  main:
    short_description: Make an installed toolkit the default
    options:
      cuda_default_version:
        description: The CUDA series.
        type: str
        required: true
