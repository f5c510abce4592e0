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
        expected_python: 3[.]1[01]
        expected_packages: [torch==2.0.1+cu117, torchvision==0.15.2+cu117, torchaudio==2.0.2+cu117]

    - name: Find libtorch
      ansible.builtin.command:
        argv: [sh, -ec, "grep -x 2.0.1+cu117 ~/libtorch/build-version"]
      changed_when: false

    - name: The rest is there too
      ansible.builtin.assert:
        that:
          - "['cuda-11-8', 'libcudnn8-dev'] is subset(seen.packages.split())"
          - "'file:/var/cuda-repo-wslcuda-11-7-local' in seen.policy"
          - "'six==1.16.0' in seen.freeze"
