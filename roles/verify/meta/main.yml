---
# Generated from meta/argument_specs.yml by ./run docs.
galaxy_info:
  author: wslcuda maintainers
  description: Prove a toolkit and an environment by running real code, and fail if a check fails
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
