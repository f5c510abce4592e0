---
# Generated from meta/argument_specs.yml by ./run docs.
python_headers_packages: []
python_headers_pins: {}
