---
- name: Count the hosts
  ansible.builtin.import_playbook: ../shared/one_host.yml

- name: Verify
  hosts: all
  gather_facts: false
  tasks:
    - name: Ask the host
      ansible.builtin.command:
        argv: [sh, -ec, "{{ item }}"]
      loop:
        - /usr/local/cuda/bin/nvcc --version
        - ~/.venvs/cuda-*/bin/python -c 'import torch, torchvision; print(torch.version.cuda)'
        - dpkg-query -W -f '${db:Status-Abbrev}${Package}\n'
      changed_when: false
      register: answers

    - name: The toolkit and torch are of CUDA 13, which the driver allows, and no driver came along
      ansible.builtin.assert:
        that:
          - "'release 13.' in answers.results[0].stdout"
          - answers.results[1].stdout is match('13[.]')
          - answers.results[2].stdout is not search('(?m)^ii (libcuda1|libnvidia-compute|cuda-drivers)')
