---
# Generated from meta/argument_specs.yml by ./run docs.
driver_oldest: 390
driver_reboot: false
