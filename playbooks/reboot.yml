---
# The CLI's last step under --reboot.
- name: Reboot into the new driver
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Reboot and wait
      ansible.builtin.reboot:
        reboot_timeout: 1200
      when: __wslcuda_unit is not defined

    # The CLI goes down with its own machine, so systemd carries on for it.
    - name: Leave the checks to the next boot
      when: __wslcuda_unit is defined
      block:
        - name: Write the unit
          ansible.builtin.copy:
            dest: /etc/systemd/system/wslcuda-resume.service
            content: "{{ __wslcuda_unit }}"
            owner: root
            mode: "0644"

        - name: Enable it
          ansible.builtin.systemd_service:
            name: wslcuda-resume
            enabled: true
            daemon_reload: true

        - name: Reboot in a minute
          ansible.builtin.command: shutdown -r +1
          changed_when: true
