---
# Generated from meta/argument_specs.yml by ./run docs.
container_toolkit_may_stop: []
