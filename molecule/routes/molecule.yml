---
# Two toolkits, the first from a local installer, with cuDNN, libtorch and a further package.
# The rest is in .config/molecule/config.yml.
scenario:
  name: routes
