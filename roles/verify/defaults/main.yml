---
# Generated from meta/argument_specs.yml by ./run docs.
verify_toolkit: true
verify_packages: {}
verify_imports: []
verify_containers: []
verify_capabilities: []
verify_arch_list: []
verify_gpu: true
verify_devices: []
verify_accepts_limits: true
verify_extra_toolkits: {}
verify_mps: false
