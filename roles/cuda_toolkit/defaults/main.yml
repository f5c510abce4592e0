---
# Generated from meta/argument_specs.yml by ./run docs.
cuda_toolkit_avoid: []
cuda_toolkit_versions: {}
cuda_toolkit_extra_versions: []
cuda_toolkit_extra_selections: {}
cuda_toolkit_slim: false
cuda_toolkit_private_compiler: false
