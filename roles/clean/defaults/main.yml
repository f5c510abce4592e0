---
# Generated from meta/argument_specs.yml by ./run docs.
clean_runs: []
