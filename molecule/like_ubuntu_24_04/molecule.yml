---
# CUDA 11.7 where libtinfo5 is gone and the system's Python has no wheel.
# The rest is in .config/molecule/config.yml.
scenario:
  name: like_ubuntu_24_04
