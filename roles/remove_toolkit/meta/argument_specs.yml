---
argument_specs:
  main:
    short_description: Remove one CUDA toolkit that nothing uses
    description:
      - Files in its folder that no package owns stay.
    options:
      remove_toolkit_version:
        description: The CUDA version, as a quoted X.Y.
        type: str
        required: true
      remove_toolkit_approved:
        description: The packages that a plan has shown. apt may remove no others.
        type: list
        elements: str
