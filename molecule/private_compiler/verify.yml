---
- name: Count the hosts
  ansible.builtin.import_playbook: ../shared/one_host.yml

- name: Verify
  hosts: all
  gather_facts: false
  tasks:
    - name: Compile with bare nvcc
      ansible.builtin.command:
        argv:
          - bash
          - -lec
          - nvcc -o /tmp/check
      changed_when: false

    - name: Find its compiler in wslcuda's folder, and the system's as it was
      ansible.builtin.command:
        argv:
          - bash
          - -lec
          - >-
            test $(readlink /usr/local/cuda/nvvm/bin/g++) = /opt/wslcuda/gcc-9/bin/g++;
            test $(gcc -dumpversion) = 12
      changed_when: false

    - name: Find no debugger
      ansible.builtin.command:
        argv:
          - bash
          - -lec
          - '! dpkg -s cuda-gdb-11-1'
      changed_when: false
