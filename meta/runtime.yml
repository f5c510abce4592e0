---
requires_ansible: ">=2.17.0"
action_groups:
  # The modules that take `network`. ./run docs writes this list.
  downloading:
    - apt_list
    - conda
    - conda_packages
    - container_toolkit
    - cudnn
    - dpkg_repair
    - driver
    - driver_info
    - environment
    - home_toolkit
    - host_compiler
    - libtorch
    - packages
    - python_headers
    - repository_key
    - toolkit
    - undo_system
