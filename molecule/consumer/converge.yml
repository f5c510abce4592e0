---
- name: Prepare a training host
  hosts: all
  gather_facts: false
  roles:
    - role: wslcuda.gpu.purge
      purge_keep: ["{{ gpu_cuda }}"]
    - role: wslcuda.gpu.cuda_repo
      cuda_repo_version: "{{ gpu_cuda }}"
    - role: wslcuda.gpu.cuda_toolkit
      cuda_toolkit_version: "{{ gpu_cuda }}"
    - role: wslcuda.gpu.torch
      torch_venv: "{{ gpu_venv }}"
      torch_python: "3.11"
      torch_cuda: "{{ gpu_cuda }}"
      torch_arch_list: ["8.0"]
      torch_index_url: "{{ gpu_index }}"
      torch_packages: "{{ gpu_packages }}"
      torch_extras: [pip, ninja, numpy, setuptools]
