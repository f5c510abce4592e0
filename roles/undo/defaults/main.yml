---
# Generated from meta/argument_specs.yml by ./run docs.
undo_system: true
