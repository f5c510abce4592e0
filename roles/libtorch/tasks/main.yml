---
- name: Find out who will own the libtorch folder
  tags: [libtorch, environment]
  wslcuda.gpu.owner_info:
    user: "{{ libtorch_user | default(omit, true) }}"
  become: false
  register: __libtorch_login

- name: Download libtorch's zip, and unpack it into the folder
  tags: [libtorch, environment]
  wslcuda.gpu.libtorch:
    path: "{{ libtorch_path }}"
    url: "{{ libtorch_url }}"
    refresh: "{{ libtorch_refresh }}"
  become: "{{ not __libtorch_login.owner.is_caller }}"
  become_user: "{{ __libtorch_login.owner.name }}"
