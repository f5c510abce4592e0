---
# Generated from meta/argument_specs.yml by ./run docs.
cuda_repo_extra_versions: []
cuda_repo_lenders: {}
