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
        expected_python: "3.11"
        expected_packages: [torch==2.0.1+cu117, torchvision==0.15.2+cu117, torchaudio==2.0.2+cu117]

    - name: Look at what the purge left
      ansible.builtin.command:
        argv: [sh, -ec, "{{ item }}"]
      loop:
        - ls /etc/apt/sources.list.d | grep -v '~$'
        - cat /etc/apt/sources.list /etc/apt/sources.list.d/vendor.sources
        - find /var/backups/wslcuda -type f -printf '%f\n'
        - cmp /etc/apt/trusted.gpg /keys/bystander.gpg; cat /etc/gpu-monitor.conf
      become: true
      changed_when: false
      register: left

    - name: The conflicts are gone and saved, and the rest is untouched
      ansible.builtin.assert:
        that:
          - seen.packages.split() | intersect(conflicts) == []
          - "['nvidia-container-toolkit', 'libnvidia-container1'] is subset(seen.packages.split())"
          - left.results[0].stdout_lines == ['cuda-wsl-ubuntu-x86_64.list', 'vendor.sources']
          - "'nvidia' not in left.results[1].stdout"
          - "'bookworm main' in left.results[1].stdout and '# Kept for later.' in left.results[1].stdout"
          - "['cuda.list', 'sources.list', 'vendor.sources', 'trusted.gpg'] is subset(left.results[2].stdout_lines)"
          - left.results[3].stdout == 'mine'
      vars:
        conflicts: [libcuda1, libnvidia-ml1, libnvidia-ptxjitcompiler1, nvidia-smi, nvidia-cuda-toolkit, gpu-monitor]
