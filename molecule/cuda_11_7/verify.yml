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

    - name: Use the headers and tools
      ansible.builtin.command:
        argv: [sh, -ec, "pkg-config --exists libjpeg zlib freetype2 gdal python3; gdalinfo --version"]
      changed_when: false

    - name: The toolkit is whole, and the roles needed no python3-apt
      ansible.builtin.assert:
        that:
          - "'cuda-11-7' in seen.packages.split() or lookup('env', 'LAB_IMAGE') != ''"
          - "'python3-apt' not in seen.packages.split()"
