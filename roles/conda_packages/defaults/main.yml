---
# Generated from meta/argument_specs.yml by ./run docs.
conda_packages_numpy: ''
conda_packages_pins: {}
