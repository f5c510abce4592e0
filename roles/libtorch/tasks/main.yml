---
- name: Find the owner
  wslcuda.gpu.owner_info:
    user: "{{ libtorch_user | default(omit, true) }}"
  become: false
  register: __libtorch_login

- name: Download and unpack libtorch
  wslcuda.gpu.libtorch:
    path: "{{ libtorch_path }}"
    url: "{{ libtorch_url }}"
    refresh: "{{ libtorch_refresh }}"
  become: "{{ not __libtorch_login.owner.is_caller }}"
  become_user: "{{ __libtorch_login.owner.name }}"
