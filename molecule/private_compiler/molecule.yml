---
# A slim CUDA 11.1 on a distro that has no gcc as old as its nvcc needs.
# The rest is in .config/molecule/config.yml.
scenario:
  name: private_compiler
