---
verify_toolkit: true
verify_packages: {}
verify_capabilities: []
verify_arch_list: []
verify_gpu: true
verify_devices: []
verify_extra_toolkits: {}
verify_mps: false
