---
# CUDA 11.6 with the nightlies of May 2022, where liburcu6 is gone.
# The rest is in .config/molecule/config.yml.
scenario:
  name: cuda_11_6_nightly
