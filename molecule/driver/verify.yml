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
        - dpkg-query -W -f '${Version}' nvidia-kernel-dkms
        - apt-get -s dist-upgrade
        - cat /etc/modprobe.d/wslcuda-nouveau.conf
        - /usr/local/cuda/bin/nvcc --version
      changed_when: false
      register: answers

    - name: The last branch for the card is installed, and stays
      ansible.builtin.assert:
        that:
          - answers.results[0].stdout == '580.95-1'
          - answers.results[1].stdout is not search('(?m)^Inst (nvidia|libcuda|cuda-drivers)')
          - "'blacklist nouveau' in answers.results[2].stdout"
          - "'release 11.7' in answers.results[3].stdout"

    - name: Run the role alone
      ansible.builtin.include_role:
        name: wslcuda.gpu.driver
      vars:
        driver_flavour: proprietary
        driver_newest: 580

    - name: It knows that the driver is not running yet
      ansible.builtin.assert:
        that: [driver_result.version == '580.95', driver_result.reboot_due | bool]
