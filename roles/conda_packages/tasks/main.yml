---
# In place of conda env create, for what PyPI lacks.
- name: Find out who will own the packages
  tags: [conda_packages, environment]
  wslcuda.gpu.owner_info:
    user: "{{ conda_packages_user | default(omit, true) }}"
  become: false
  register: __conda_packages_login

- name: Download the packages from conda-forge
  tags: [conda_packages, environment]
  wslcuda.gpu.conda_packages:
    path: "{{ conda_packages_path }}"
    specs: "{{ conda_packages_specs }}"
    python: "{{ conda_packages_python }}"
    numpy: "{{ conda_packages_numpy }}"
    cuda: "{{ conda_packages_cuda | default(omit, true) }}"
    packages: "{{ conda_packages_packages | default([]) }}"
    is_resolved: "{{ conda_packages_packages is defined }}"
    pins: "{{ conda_packages_pins }}"
    conda_channel: "{{ conda_packages_conda_channel | default(omit, true) }}"
  become: "{{ not __conda_packages_login.owner.is_caller }}"
  become_user: "{{ __conda_packages_login.owner.name }}"
