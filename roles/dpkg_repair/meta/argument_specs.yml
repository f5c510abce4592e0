---
argument_specs:
  main:
    short_description: Finish what dpkg was doing when it was cut short
    description:
      - It configures or removes the packages that dpkg left half way, and installs what they lack.
    options: {}
