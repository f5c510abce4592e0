---
# In place of fetching NVIDIA's key, or its package cuda-keyring.
- name: Choose NVIDIA's repository, and install its signing key if the fingerprint matches
  tags: [cuda_repo, system]
  wslcuda.gpu.repository_key:
    cuda: "{{ cuda_repo_version | default(omit, true) }}"
    extra: "{{ cuda_repo_extra_versions }}"
    lenders: "{{ cuda_repo_lenders }}"
    installer: "{{ cuda_repo_installer | default(omit, true) }}"
    installer_sha256: "{{ cuda_repo_installer_sha256 | default(omit, true) }}"
    mirror: "{{ cuda_repo_mirror | default(omit, true) }}"
    fingerprint: "{{ cuda_repo_key | default(omit, true) }}"
  become: true
  register: __cuda_repo_key

# The pins come first, so that the source is never live without them.
- name: Write the pin that keeps unwanted drivers out
  tags: [cuda_repo, system]
  ansible.builtin.copy:
    src: "driver-pins/{{ __cuda_repo_key.driver_pin }}"
    dest: /etc/apt/preferences.d/wslcuda-driver
    owner: root
    mode: "0644"
  become: true
  register: __cuda_repo_driver_pin

- name: Write NVIDIA's priority pin
  tags: [cuda_repo, system]
  ansible.builtin.copy:
    src: cuda-repository-pin-600
    dest: /etc/apt/preferences.d/cuda-repository-pin-600
    owner: root
    mode: "0644"
  become: true
  register: __cuda_repo_priority_pin

- name: Write the apt source
  tags: [cuda_repo, system]
  ansible.builtin.copy:
    content: "deb [signed-by={{ item.keyring }}] {{ item.url }} /\n"
    dest: "{{ item.source }}"
    owner: root
    mode: "0644"
  loop: "{{ __cuda_repo_key.repositories }}"
  loop_control:
    label: "{{ item.source }}"
  become: true
  register: __cuda_repo_source

# Not a handler: the next role needs the list, and a rejected signature must stop the run here.
- name: Update apt's package list for that source  # noqa: no-handler
  tags: [cuda_repo, system]
  wslcuda.gpu.apt_list:
    source: "{{ item.source }}"
  loop: "{{ __cuda_repo_key.repositories }}"
  loop_control:
    label: "{{ item.source }}"
  become: true
  when: >-
    __cuda_repo_key is changed or __cuda_repo_source is changed
    or __cuda_repo_driver_pin is changed or __cuda_repo_priority_pin is changed
