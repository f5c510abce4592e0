---
# Generated from meta/argument_specs.yml by ./run docs.
conda_additions: []
conda_sources: {}
