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
      tags: always
      ansible.builtin.include_tasks:
        file: tasks/solve.yml
        apply:
          tags: always
      when: __wslcuda_from_cli is not defined

    - name: Run the roles that the stack calls for
      vars:
        cuda_toolkit_avoid: "{{ purge_result.packages | default([]) }}"
      block:
        - name: Run them in order
          ansible.builtin.import_tasks: tasks/roles.yml
      always:
        - name: End the journal's run
          tags: always
          wslcuda.gpu.journal:
            plan: "{{ __wslcuda_plan }}"
            end: "{{ __wslcuda_journal.run }}"
          become: "{{ wslcuda_user is defined }}"
          when: __wslcuda_from_cli is not defined
