"""Give Docker's and Podman's containers the GPU, and prove it."""
