---
argument_specs:
  main:
    short_description: Install the headers and tools that Pillow, GDAL's bindings and torch extensions
      build with
    description:
      - It removes nothing, and installs no recommended packages and no driver.
    options:
      build_deps_packages:
        description: The packages to install.
        type: list
        elements: str
        default:
          - gdal-bin
          - libfreetype-dev
          - libgdal-dev
          - libjpeg-dev
          - pkg-config
          - python3-dev
          - zlib1g-dev
      build_deps_extra_packages:
        description: More packages, such as the headers of another Python.
        type: list
        elements: str
        default: []
      build_deps_versions:
        description: The exact versions of some of those packages, as in a lock file. None is downgraded.
        type: dict
        default: {}
