---
# Generated from meta/argument_specs.yml by ./run docs.
build_deps_packages:
  - gdal-bin
  - libfreetype-dev
  - libgdal-dev
  - libjpeg-dev
  - pkg-config
  - python3-dev
  - zlib1g-dev
build_deps_extra_packages: []
build_deps_versions: {}
