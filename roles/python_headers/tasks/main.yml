---
# In place of apt-get install python3-dev.
- name: Find out who will own the headers
  tags: [python_headers, environment]
  wslcuda.gpu.owner_info:
    user: "{{ python_headers_user | default(omit, true) }}"
  become: false
  register: __python_headers_login

- name: Download Python's headers from conda-forge
  tags: [python_headers, environment]
  wslcuda.gpu.python_headers:
    python: "{{ python_headers_version }}"
    packages: "{{ python_headers_packages }}"
    pins: "{{ python_headers_pins }}"
    conda_channel: "{{ python_headers_conda_channel | default(omit, true) }}"
  become: "{{ not __python_headers_login.owner.is_caller }}"
  become_user: "{{ __python_headers_login.owner.name }}"
