---
argument_specs:
  main:
    short_description: Register an environment as a Jupyter kernel, with its toolkit's variables
    description:
      - The environment needs ipykernel, which `torch_additions` can bring.
    options:
      jupyter_kernel_venv:
        description: An environment that the role `torch` has set up.
        type: str
        required: true
      jupyter_kernel_user:
        description: Its owner. By default the user who logs in.
        type: str
