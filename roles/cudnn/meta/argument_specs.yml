---
argument_specs:
  main:
    short_description: Install the cuDNN that matches a toolkit, without adding a source to the host
    description:
      - torch's wheels bring their own cuDNN. This one is for everything else, and comes with its
        headers.
    options:
      cudnn_cuda:
        description: The CUDA version.
        type: str
        required: true
      cudnn_major:
        description: 7, 8 or 9. By default the best for that series.
        type: int
      cudnn_mirror:
        description: Replaces NVIDIA's .../compute/cuda/repos.
        type: str
      cudnn_key:
        description: The full fingerprint to expect, for a mirror that signs with its own key.
        type: str
