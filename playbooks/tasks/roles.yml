---
# Generated from wslcuda/components/registry.py by ./run docs.
- name: Finishing dpkg's earlier work
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.dpkg_repair
  when: "'dpkg_repair' in __wslcuda_roles"

- name: Taking the run back
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.undo
  when: "'undo' in __wslcuda_roles"

- name: Removing the toolkit
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.remove_toolkit
  when: "'remove_toolkit' in __wslcuda_roles"

- name: Cleaning the system's folders
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.clean
  when: "'clean' in __wslcuda_roles"

- name: Removing conflicts
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.purge
  when: "'purge' in __wslcuda_roles"

- name: Adding NVIDIA's repository
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.cuda_repo
  when: "'cuda_repo' in __wslcuda_roles"

- name: Installing the driver
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.driver
  when: "'driver' in __wslcuda_roles"

- name: Installing the toolkit
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.cuda_toolkit
  when: "'cuda_toolkit' in __wslcuda_roles"

- name: Switching the default toolkit
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.cuda_default
  when: "'cuda_default' in __wslcuda_roles"

- name: Installing cuDNN
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.cudnn
  when: "'cudnn' in __wslcuda_roles"

- name: Installing build dependencies
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.build_deps
  when: "'build_deps' in __wslcuda_roles"

- name: Giving containers the GPU
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.container_toolkit
  when: "'container_toolkit' in __wslcuda_roles"

- name: Installing the toolkit into the home
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.home_toolkit
  when: "'home_toolkit' in __wslcuda_roles"

- name: Setting up nvcc's compiler
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.host_compiler
  when: "'host_compiler' in __wslcuda_roles"

- name: Installing Python's headers
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.python_headers
  when: "'python_headers' in __wslcuda_roles"

- name: Installing conda's packages
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.conda_packages
  when: "'conda_packages' in __wslcuda_roles"

- name: Installing torch
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.torch
  when: "'torch' in __wslcuda_roles"

- name: Registering the kernel
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.jupyter_kernel
  when: "'jupyter_kernel' in __wslcuda_roles"

- name: Installing torch with conda
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.conda
  when: "'conda' in __wslcuda_roles"

- name: Unpacking libtorch
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.libtorch
  when: "'libtorch' in __wslcuda_roles"

- name: Running the checks
  tags: always
  ansible.builtin.include_role:
    name: wslcuda.gpu.verify
  when: "'verify' in __wslcuda_roles"
