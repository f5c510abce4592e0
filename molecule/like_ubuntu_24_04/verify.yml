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
        expected_cuda: "11.7"
        expected_python: "3.10"
        expected_packages: [torch==2.0.1+cu117, torchvision==0.15.2+cu117, torchaudio==2.0.2+cu117]

    - name: Only what needs libtinfo5 is left out
      ansible.builtin.assert:
        that:
          - wanted is subset(seen.packages.split())
          - seen.packages.split() | intersect(['cuda-11-7', 'cuda-nsight-systems-11-7', 'libtinfo5']) == []
      vars:
        wanted: [cuda-compiler-11-7, cuda-libraries-dev-11-7, cuda-command-line-tools-11-7, gds-tools-11-7]
