---
- name: Give the system's nvcc a gcc that it can compile with
  tags: [host_compiler, system]
  wslcuda.gpu.host_compiler:
    cuda: "{{ item }}"
    packages: "{{ host_compiler_packages[item] | default([]) }}"
    pins: "{{ host_compiler_pins[item] | default({}) }}"
    conda_channel: "{{ host_compiler_conda_channel | default(omit, true) }}"
  loop: "{{ host_compiler_versions }}"
  become: true
  when: not host_compiler_in_home | bool

- name: Give the nvcc in a home a gcc that it can compile with
  tags: [host_compiler, environment]
  when: host_compiler_in_home | bool
  block:
    - name: Find out who owns the toolkit
      wslcuda.gpu.owner_info:
        user: "{{ host_compiler_user | default(omit, true) }}"
      become: false
      register: __host_compiler_login

    - name: Link the distro's gcc, or unpack conda-forge's beside the toolkit
      wslcuda.gpu.host_compiler:
        cuda: "{{ item }}"
        in_home: true
        packages: "{{ host_compiler_packages[item] | default([]) }}"
        pins: "{{ host_compiler_pins[item] | default({}) }}"
        conda_channel: "{{ host_compiler_conda_channel | default(omit, true) }}"
      loop: "{{ host_compiler_versions }}"
      become: "{{ not __host_compiler_login.owner.is_caller }}"
      become_user: "{{ __host_compiler_login.owner.name }}"
