---
- name: Count the hosts
  ansible.builtin.import_playbook: one_host.yml

- name: Remember the host's state
  hosts: all
  gather_facts: false
  tasks:
    - name: Take a fingerprint
      ansible.builtin.import_tasks: tasks/fingerprint.yml

    - name: Keep it
      ansible.builtin.set_fact:
        state_before: "{{ state.stdout }}"

- name: Run the product's playbook
  ansible.builtin.import_playbook: ../../playbooks/site.yml

- name: Hold check mode to its word
  hosts: all
  gather_facts: false
  tasks:
    - name: Take a fingerprint
      ansible.builtin.import_tasks: tasks/fingerprint.yml

    - name: Check mode changed nothing
      ansible.builtin.assert:
        that: state.stdout == state_before
      when: ansible_check_mode
