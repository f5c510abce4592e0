---
- name: Count the hosts
  ansible.builtin.import_playbook: ../shared/one_host.yml

- name: Verify
  hosts: all
  gather_facts: false
  tasks:
    - name: Check the stack
      ansible.builtin.import_tasks: ../shared/tasks/stack.yml
      vars:
        expected_cuda: "11.6"
        expected_python: "3.10"
        expected_packages: [torch==1.13.0.dev20220524+cu116, torchvision==0.13.0.dev20220524+cu116]

    - name: Only what needs liburcu6 is left out
      ansible.builtin.assert:
        that:
          - wanted is subset(seen.packages.split())
          - seen.packages.split() | intersect(['cuda-11-6', 'libcufile-11-6', 'gds-tools-11-6']) == []
      vars:
        wanted: [cuda-nvcc-11-6, libcublas-dev-11-6, cuda-gdb-11-6, cuda-nsight-systems-11-6, libgdal-dev]
