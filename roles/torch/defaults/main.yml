---
# Generated from meta/argument_specs.yml by ./run docs.
torch_python: /usr/bin/python3
torch_extras:
  - pip
  - ninja
  - setuptools
  - numpy
torch_arch_list: []
torch_wheels: {}
torch_files: {}
torch_additions: []
torch_resolution: {}
torch_addons: {}
torch_variables: {}
