---
- name: Create the lab host
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Call the lab
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - -m
          - tests.lab.scenarios
          - create
          - "{{ lookup('env', 'MOLECULE_SCENARIO_NAME') }}"
          - "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
        chdir: "{{ playbook_dir | realpath }}/../.."
      changed_when: true
