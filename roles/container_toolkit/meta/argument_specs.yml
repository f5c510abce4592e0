---
argument_specs:
  main:
    short_description: Give Docker's and Podman's containers the GPU
    description:
      - Docker is restarted only if that ends no container but those that may stop.
    options:
      container_toolkit_mirror:
        description: Replaces NVIDIA's .../libnvidia-container.
        type: str
      container_toolkit_key:
        description: The full fingerprint to expect, for a mirror that signs with its own key.
        type: str
      container_toolkit_may_stop:
        description: The short ids of the containers that a restart of Docker may end.
        type: list
        elements: str
        default: []
