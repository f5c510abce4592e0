---
# Generated from meta/argument_specs.yml by ./run docs.
libtorch_refresh: false
