---
# A toolkit, a compiler and Python's headers in the home of a user without sudo.
# The rest is in .config/molecule/config.yml.
scenario:
  name: rootless
