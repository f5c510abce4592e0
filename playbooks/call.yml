---
# How the CLI calls the target's code on a host whose connection is not SSH.
- name: Call the target's code
  hosts: all
  gather_facts: false
  tasks:
    - name: Run it
      ansible.builtin.command:
        argv: "{{ __wslcuda_argv }}"
        stdin: "{{ __wslcuda_input }}"
        expand_argument_vars: false
      become: "{{ __wslcuda_as_root }}"
      changed_when: false
