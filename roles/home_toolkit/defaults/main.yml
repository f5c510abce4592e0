---
# Generated from meta/argument_specs.yml by ./run docs.
home_toolkit_libraries: true
home_toolkit_packages: []
home_toolkit_pins: {}
