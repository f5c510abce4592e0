---
# Generated from meta/argument_specs.yml by ./run docs.
galaxy_info:
  author: wslcuda maintainers
  description: Install or repair a CUDA toolkit, without a driver and with a gcc that its nvcc accepts
  license: Apache-2.0
  min_ansible_version: 2.17.0
  platforms:
    - name: Debian
      versions:
        - bullseye
        - bookworm
        - trixie
    - name: Ubuntu
      versions:
        - all
dependencies: []
