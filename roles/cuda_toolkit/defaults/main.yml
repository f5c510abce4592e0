---
# Generated from meta/argument_specs.yml by ./run docs.
cuda_toolkit_avoid: []
cuda_toolkit_versions: {}
cuda_toolkit_extra_versions: []
cuda_toolkit_extra_selections: {}
