---
# Takes wslcuda_* variables, as in inventory/. The CLI solves beforehand, and passes the roles'
# variables and __wslcuda_roles, the roles that have a step.
- name: Install CUDA and PyTorch
  hosts: all
  gather_facts: false
  environment: "{{ __wslcuda_environment | default({}) }}"
  # Not in the environment, which Ansible puts on a command line.
  module_defaults:
    group/wslcuda.gpu.downloading:
      network: "{{ __wslcuda_network | default('') }}"
  tasks:
    - name: Choose the stack
      ansible.builtin.include_tasks: tasks/solve.yml
      when: __wslcuda_from_cli is not defined

    - name: Finish dpkg's earlier work
      ansible.builtin.include_role:
        name: wslcuda.gpu.dpkg_repair
      when: "'dpkg_repair' in __wslcuda_roles"

    - name: Take back a run
      ansible.builtin.include_role:
        name: wslcuda.gpu.undo
      when: "'undo' in __wslcuda_roles"

    - name: Purge what conflicts
      ansible.builtin.include_role:
        name: wslcuda.gpu.purge
      when: "'purge' in __wslcuda_roles"

    - name: Add NVIDIA's repository
      ansible.builtin.include_role:
        name: wslcuda.gpu.cuda_repo
      when: "'cuda_repo' in __wslcuda_roles"

    - name: Install the driver
      ansible.builtin.include_role:
        name: wslcuda.gpu.driver
      when: "'driver' in __wslcuda_roles"

    - name: Install the toolkit
      ansible.builtin.include_role:
        name: wslcuda.gpu.cuda_toolkit
      vars:
        cuda_toolkit_avoid: "{{ purge_result.packages | default([]) }}"
      when: "'cuda_toolkit' in __wslcuda_roles"

    - name: Choose the default toolkit
      ansible.builtin.include_role:
        name: wslcuda.gpu.cuda_default
      when: "'cuda_default' in __wslcuda_roles"

    - name: Install cuDNN
      ansible.builtin.include_role:
        name: wslcuda.gpu.cudnn
      when: "'cudnn' in __wslcuda_roles"

    - name: Install the build dependencies
      ansible.builtin.include_role:
        name: wslcuda.gpu.build_deps
      when: "'build_deps' in __wslcuda_roles"

    - name: Install torch
      ansible.builtin.include_role:
        name: wslcuda.gpu.torch
      when: "'torch' in __wslcuda_roles"

    - name: Install torch with conda
      ansible.builtin.include_role:
        name: wslcuda.gpu.conda
      when: "'conda' in __wslcuda_roles"

    - name: Unpack libtorch
      ansible.builtin.include_role:
        name: wslcuda.gpu.libtorch
      when: "'libtorch' in __wslcuda_roles"

    - name: Verify the result
      ansible.builtin.include_role:
        name: wslcuda.gpu.verify
      when: "'verify' in __wslcuda_roles"
