---
# In place of conda create -c conda-forge with a CUDA build of pytorch.
- name: Find out who will own the conda environment
  tags: [conda, environment]
  wslcuda.gpu.owner_info:
    user: "{{ conda_user | default(omit, true) }}"
  become: false
  register: __conda_login

- name: Install torch and the toolkit from conda-forge, and pin them
  tags: [conda, environment]
  wslcuda.gpu.conda:
    prefix: "{{ conda_prefix }}"
    specs: "{{ conda_specs }}"
    cuda: "{{ conda_cuda }}"
    approved: "{{ conda_approved | default(omit) }}"
    additions: "{{ conda_additions }}"
    sources: "{{ conda_sources }}"
    pypi_mirror: "{{ conda_pypi_mirror | default(omit, true) }}"
  become: "{{ not __conda_login.owner.is_caller }}"
  become_user: "{{ __conda_login.owner.name }}"
