---
# A Pascal box with no driver, whose toolkit is borrowed from another distro's repository.
# The rest is in .config/molecule/config.yml.
scenario:
  name: driver
