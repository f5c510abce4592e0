---
# Generated from meta/argument_specs.yml by ./run docs.
purge_mode: conflicts
purge_keep: []
purge_retired_keys: []
purge_local_installer: false
