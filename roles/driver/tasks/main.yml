---
- name: Choose the driver's packages, unless the installed driver will do
  tags: [driver, system]
  wslcuda.gpu.driver_info:
    oldest: "{{ driver_oldest }}"
    newest: "{{ driver_newest | default(omit, true) }}"
    flavour: "{{ driver_flavour }}"
    mirror: "{{ driver_mirror | default(omit, true) }}"
    fingerprint: "{{ driver_key | default(omit, true) }}"
  become: true
  register: __driver_info

- name: Install the chosen driver
  tags: [driver, system]
  ansible.builtin.include_tasks: install.yml
  when: __driver_info.choice is not none

- name: Find out whether a reboot is due
  tags: [driver, system]
  ansible.builtin.set_fact:
    __driver_is_due: "{{ (__driver_install if __driver_info.choice else __driver_info).reboot_due }}"

- name: Reboot into the new driver
  tags: [driver, system]
  ansible.builtin.reboot:
  become: true
  when: driver_reboot | bool and __driver_is_due | bool

- name: Set driver_result for later tasks
  tags: [driver, system]
  ansible.builtin.set_fact:
    driver_result:
      version: "{{ __driver_info.version }}"
      reboot_due: "{{ __driver_is_due | bool and not driver_reboot | bool }}"
