---
# CUDA 11.7 on a host with Debian's real driver packages and sources that stop apt.
# The rest is in .config/molecule/config.yml.
scenario:
  name: dirty_host
