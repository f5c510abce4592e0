---
- name: Count the hosts
  ansible.builtin.import_playbook: ../shared/one_host.yml

- name: Verify
  hosts: all
  gather_facts: false
  tasks:
    - name: Compile against Python's headers with the environment's compiler
      ansible.builtin.command:
        argv:
          - bash
          - -lec
          - >-
            . ~/.venvs/cuda-11.7/bin/activate; echo '#include <Python.h>' | $CC -x c -fsyntax-only -
      changed_when: false

    - name: Compile with the nvcc in the home
      ansible.builtin.command:
        argv:
          - bash
          - -lec
          - . ~/.venvs/cuda-11.7/bin/activate; nvcc -o /tmp/check
      changed_when: false

    - name: Find no trace of sudo or of the system's toolkit
      ansible.builtin.command:
        argv:
          - bash
          - -lec
          - test ! -e /tmp/sudo-calls -a ! -e /usr/local/cuda
      changed_when: false
