---
# Generated from meta/argument_specs.yml by ./run docs.
host_compiler_in_home: false
host_compiler_packages: {}
host_compiler_pins: {}
