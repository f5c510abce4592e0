---
- name: Find out who will own the toolkit
  tags: [home_toolkit, environment]
  wslcuda.gpu.owner_info:
    user: "{{ home_toolkit_user | default(omit, true) }}"
  become: false
  register: __home_toolkit_login

- name: Download nvcc and CUDA's libraries, and lay them out as a CUDA_HOME
  tags: [home_toolkit, environment]
  wslcuda.gpu.home_toolkit:
    cuda: "{{ home_toolkit_version }}"
    source: "{{ home_toolkit_source | default(omit, true) }}"
    libraries: "{{ home_toolkit_libraries }}"
    packages: "{{ home_toolkit_packages }}"
    pins: "{{ home_toolkit_pins }}"
    conda_channel: "{{ home_toolkit_conda_channel | default(omit, true) }}"
    cuda_mirror: "{{ home_toolkit_cuda_mirror | default(omit, true) }}"
    pypi_mirror: "{{ home_toolkit_pypi_mirror | default(omit, true) }}"
    uv: "{{ home_toolkit_uv | default(omit, true) }}"
  become: "{{ not __home_toolkit_login.owner.is_caller }}"
  become_user: "{{ __home_toolkit_login.owner.name }}"
