---
# Outside WSL, with the stack left to the solver. It holds on any distro.
# The rest is in .config/molecule/config.yml.
scenario:
  name: no_flags
