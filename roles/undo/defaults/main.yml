---
# Generated from meta/argument_specs.yml by ./run docs.
undo_system: true
undo_system_toolchain: false
undo_home_toolchain: false
