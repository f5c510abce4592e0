---
- name: Add the distro's own NVIDIA repository
  ansible.builtin.include_role:
    name: wslcuda.gpu.cuda_repo
  vars:
    cuda_repo_version: ""
    cuda_repo_mirror: "{{ driver_mirror | default('') }}"
    cuda_repo_key: "{{ driver_key | default('') }}"
  when: __driver_info.repository is not none

- name: Install the packages
  wslcuda.gpu.driver:
    choice: "{{ __driver_info.choice }}"
    approved: "{{ driver_approved | default(omit) }}"
  become: true
  register: __driver_install

- name: Make sure of modprobe's folder
  ansible.builtin.file:
    path: /etc/modprobe.d
    state: directory
    mode: "0755"
  become: true

- name: Keep nouveau from loading
  ansible.builtin.copy:
    dest: "{{ __driver_install.nouveau.path }}"
    content: "{{ __driver_install.nouveau.text }}"
    owner: root
    mode: "0644"
  become: true
  register: __driver_nouveau

# Not a handler: a reboot may follow before the play ends.
- name: Put that into the initramfs  # noqa: no-handler
  ansible.builtin.command:
    cmd: /usr/sbin/update-initramfs -u
    removes: /usr/sbin/update-initramfs
  become: true
  when: __driver_nouveau is changed

- name: Run Fabric Manager
  ansible.builtin.systemd_service:
    name: nvidia-fabricmanager
    enabled: true
    state: "{{ omit if __driver_install.reboot_due else 'started' }}"
  become: true
  when:
    - not ansible_check_mode
    - __driver_info.choice.packages | select('search', 'fabricmanager') | length > 0
