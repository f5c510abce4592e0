---
- name: Add the distro's own NVIDIA repository
  tags: [driver, system]
  ansible.builtin.include_role:
    name: wslcuda.gpu.cuda_repo
    apply:
      tags: [driver]
  vars:
    cuda_repo_version: ""
    cuda_repo_mirror: "{{ driver_mirror | default('') }}"
    cuda_repo_key: "{{ driver_key | default('') }}"
  when: __driver_info.repository is not none

- name: Install the driver's packages and kernel headers, and pin apt to that branch
  tags: [driver, system]
  wslcuda.gpu.driver:
    choice: "{{ __driver_info.choice }}"
    approved: "{{ driver_approved | default(omit) }}"
  become: true
  register: __driver_install

- name: Create /etc/modprobe.d
  tags: [driver, system]
  ansible.builtin.file:
    path: /etc/modprobe.d
    state: directory
    mode: "0755"
  become: true

- name: Blacklist the nouveau driver
  tags: [driver, system]
  ansible.builtin.copy:
    src: wslcuda-nouveau.conf
    dest: /etc/modprobe.d/wslcuda-nouveau.conf
    owner: root
    mode: "0644"
  become: true
  register: __driver_nouveau

# Not a handler: a reboot may follow before the play ends.
- name: Rebuild the initramfs without nouveau  # noqa: no-handler
  tags: [driver, system]
  ansible.builtin.command:
    cmd: /usr/sbin/update-initramfs -u
    removes: /usr/sbin/update-initramfs
  become: true
  when: __driver_nouveau is changed

- name: Enable Fabric Manager for the NVSwitch
  tags: [driver, system]
  ansible.builtin.systemd_service:
    name: nvidia-fabricmanager
    enabled: true
    state: "{{ omit if __driver_install.reboot_due else 'started' }}"
  become: true
  when:
    - not ansible_check_mode
    - __driver_info.choice.packages | select('search', 'fabricmanager') | length > 0
