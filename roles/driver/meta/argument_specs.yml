---
argument_specs:
  main:
    short_description: Install a Linux driver, unless the one that is there will do
    description:
      - Installs the newest branch in the range that apt offers, from the distro or from NVIDIA's
        repository, with kernel headers, and with Fabric Manager where there is an NVSwitch.
      - Refuses under WSL, in a container, under running GPU jobs, over a .run file's driver, and
        where Secure Boot would reject the module.
      - Leaves `driver_result.version` and `driver_result.reboot_due`.
    options:
      driver_flavour:
        description:
          The kernel module. Blackwell needs open, and Volta and older need proprietary. auto, for
          the cards between, prefers open from branch 560.
        type: str
        choices: [auto, open, proprietary]
        required: true
      driver_oldest:
        description: The oldest branch that will do.
        type: int
        default: 390
      driver_newest:
        description: The newest branch that will do. Maxwell to Volta end at 580, Kepler at 470.
        type: int
      driver_reboot:
        description: Whether to reboot if the new driver needs that. Not for a local connection.
        type: bool
        default: false
      driver_mirror:
        description: Replaces NVIDIA's .../compute/cuda/repos.
        type: str
      driver_key:
        description: The fingerprint to expect, for a mirror that signs with its own key.
        type: str
      driver_approved:
        description: If given, the role fails rather than remove a package that is not in this list.
        type: list
        elements: str
