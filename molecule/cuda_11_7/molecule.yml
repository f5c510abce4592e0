---
# CUDA 11.7 on a bare host, with everything.
# The rest is in .config/molecule/config.yml.
scenario:
  name: cuda_11_7
